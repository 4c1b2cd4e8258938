package api

import (
	"context"
	"time"
)

// HasCome reports whether an end has come. The zero time never does.
func HasCome(end, now time.Time) bool { return !end.IsZero() && !now.Before(end) }

// Sleep reports whether ctx is still live after the span. It returns early if not.
func Sleep(ctx context.Context, span time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(span):
		return true
	}
}

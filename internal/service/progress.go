package service

import (
	"context"
	"time"

	"ibeji/internal/api"
)

const progressEvery = 100 * time.Millisecond

// every calls tick at a pace, until ctx ends or it is stopped.
func every(ctx context.Context, pace time.Duration, tick func()) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for api.Sleep(ctx, pace) {
			tick()
		}
	}()
	return func() {
		cancel()
		<-stopped
	}
}

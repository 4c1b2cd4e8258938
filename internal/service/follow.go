package service

import (
	"bytes"
	"context"
	"encoding/json"
	"time"

	"ibeji/internal/api"
	"ibeji/internal/op"
)

// lookEvery is how often a list is read while someone follows it. No system tells of a port that opens.
const lookEvery = 500 * time.Millisecond

// follow sends a list as an event whenever it has changed, until the caller leaves.
func follow[List any](ctx context.Context, call op.Call, read func() (List, error)) (none api.None, err error) {
	for told := []byte(nil); ; {
		list, err := read()
		if err != nil {
			return none, err
		}
		if encoded, _ := json.Marshal(list); !bytes.Equal(encoded, told) {
			if told = encoded; call.Event(encoded) != nil {
				<-ctx.Done()
			}
		}
		if !api.Sleep(ctx, lookEvery) {
			return none, unlessLeft(ctx)
		}
	}
}

// unlessLeft is why a call has ended that lasts as long as its caller wants, if that is a failure.
func unlessLeft(ctx context.Context) error {
	if why := context.Cause(ctx); !api.Is(why, api.Abandoned) {
		return why
	}
	return nil
}

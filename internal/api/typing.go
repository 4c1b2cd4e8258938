package api

import (
	"context"
	"time"
)

// typing is what one read of a followed job's input gave.
type typing struct {
	keys []byte
	err  error
}

// keyboard is one call's share of what is typed. Without it, a call that was cut off
// would still be reading, and would swallow the next keys.
type keyboard struct {
	*follower
	ctx  context.Context
	rest typing
}

// offer waits for a call to take keys, unless the link is lost. The end of input waits for the next call.
func (f *follower) offer(next typing) {
	for next.err != nil || !f.offline.Load() {
		select {
		case f.typed <- next:
			return
		case <-time.After(reconnectPause):
		}
	}
}

func (k *keyboard) Read(buf []byte) (int, error) {
	k.reading.Do(func() {
		// Nothing waits for this: it may be stuck reading a silent terminal.
		go func() {
			for next := (typing{}); next.err == nil; {
				keys := make([]byte, 4096)
				n, err := k.streams.Input.Read(keys)
				next = typing{keys[:n], err}
				k.offer(next)
			}
		}()
	})
	if len(k.rest.keys) == 0 && k.rest.err == nil {
		select {
		case k.rest = <-k.typed:
		case <-k.ctx.Done():
			return 0, context.Cause(k.ctx)
		}
	}
	n := copy(buf, k.rest.keys)
	if k.rest.keys = k.rest.keys[n:]; n > 0 {
		return n, nil
	}
	return 0, k.rest.err
}

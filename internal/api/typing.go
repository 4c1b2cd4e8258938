package api

import (
	"context"
	"runtime"
	"time"
)

// keyboard is one call's share of what is typed. Without it, a call that was cut off
// would still be reading, and would swallow the next keys.
type keyboard struct {
	*follower
	ctx  context.Context
	rest []byte
}

// readKeys gives the end of input to every call, since it may be lost with one.
func (f *follower) readKeys() {
	defer close(f.typed)
	for f.typedEnd == nil {
		var n int
		keys := make([]byte, 4096)
		n, f.typedEnd = f.streams.Input.Read(keys)
		f.offer(keys[:n])
	}
}

// offer waits for a call to take keys, unless the link is lost.
func (f *follower) offer(keys []byte) {
	for len(keys) > 0 && !f.offline.Load() {
		select {
		case f.typed <- keys:
			// Otherwise they would wait until the runtime takes the processor from the next read.
			runtime.Gosched()
			return
		case <-time.After(reconnectPause):
		}
	}
}

func (k *keyboard) Read(buf []byte) (int, error) {
	// Nothing waits for this: it may be stuck reading a silent terminal.
	k.reading.Do(func() { go k.readKeys() })
	if len(k.rest) == 0 {
		select {
		case k.rest = <-k.typed:
		case <-k.ctx.Done():
			return 0, context.Cause(k.ctx)
		}
	}
	if len(k.rest) == 0 {
		return 0, k.typedEnd
	}
	n := copy(buf, k.rest)
	k.rest = k.rest[n:]
	return n, nil
}

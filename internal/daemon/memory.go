package daemon

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// headroom is how much garbage may gather between collections. The SSH library
	// allocates for every packet, so a small heap would be collected without pause.
	headroom = 24 << 20
	// The daemon is idle when it allocates less than idleBytes in an idleSpan.
	idleSpan  = 4 * time.Second
	idleBytes = 256 << 10
	// worthReturning is how much must have been allocated since the last return.
	worthReturning = 2 << 20
)

// tendHeap lets the heap grow during work, and returns it to the system afterwards.
func tendHeap(ctx context.Context) {
	// This counts as live, but is never touched and so takes up no memory.
	ballast := make([]byte, headroom)
	defer runtime.KeepAlive(ballast)

	allocated := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	var before, atReturn uint64
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(idleSpan):
		}
		metrics.Read(allocated)
		now := allocated[0].Value.Uint64()
		if now-before < idleBytes && now-atReturn > worthReturning {
			// The first collection only sets pooled buffers aside.
			runtime.GC()
			debug.FreeOSMemory()
			atReturn = now
		}
		before = now
	}
}

package daemon

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// Between collections, garbage may gather to what is live and headroom more, but the second is at most
	// mostGrowth times the first. The SSH library allocates for every packet, so a small heap would be collected without pause.
	headroom, mostGrowth = 32 << 20, 4
	// The daemon is idle when it allocates less than idleBytes in an idleSpan.
	idleSpan  = 4 * time.Second
	idleBytes = 256 << 10
	// worthReturning is how much must have been allocated since the last return.
	worthReturning = 2 << 20
)

func heapFigure(name string) uint64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// leaveHeadroom sets the collector's pace from what is live, now and after each collection.
func leaveHeadroom(ctx context.Context) {
	if ctx.Err() == nil {
		debug.SetGCPercent(int(100 + min(100*mostGrowth, 100*headroom/(heapFigure("/gc/heap/live:bytes")+1))))
		runtime.AddCleanup(new(*int), leaveHeadroom, ctx)
	}
}

// tendHeap lets the heap grow during work, and returns it to the system afterwards.
func tendHeap(ctx context.Context) {
	leaveHeadroom(ctx)
	var before, atReturn uint64
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(idleSpan):
		}
		now := heapFigure("/gc/heap/allocs:bytes")
		if now-before < idleBytes && now-atReturn > worthReturning {
			// The first collection only sets pooled buffers aside.
			runtime.GC()
			debug.FreeOSMemory()
			atReturn = now
		}
		before = now
	}
}

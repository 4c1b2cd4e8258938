// Package heap paces the collector: a daemon's heap may grow during work, and is given back afterwards.
package heap

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"ibeji/internal/api"
)

const (
	// Between collections, garbage may gather to half of what is live and headroom more, but to at most mostGrowth
	// times what is live. The SSH library allocates for every packet, so a small heap would be collected without pause.
	headroom, mostGrowth = 36 << 20, 5
	// The daemon is idle when it allocates less than idleBytes in an idleSpan.
	idleSpan  = 4 * time.Second
	idleBytes = 256 << 10
	// worthReturning is how much must have been allocated since the last return.
	worthReturning = 2 << 20
)

func figure(name string) uint64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// Live returns how many bytes the last collection kept.
func Live() uint64 { return figure("/gc/heap/live:bytes") }

// leaveHeadroom sets the collector's pace from what is live, now and after each collection.
func leaveHeadroom(ctx context.Context) {
	if ctx.Err() == nil {
		debug.SetGCPercent(int(min(100*mostGrowth, 50+100*headroom/(Live()+1))))
		runtime.AddCleanup(new(*int), leaveHeadroom, ctx)
	}
}

// Tend looks after the heap until ctx ends.
func Tend(ctx context.Context) {
	leaveHeadroom(ctx)
	var before, atReturn uint64
	for api.Sleep(ctx, idleSpan) {
		now := figure("/gc/heap/allocs:bytes")
		if now-before < idleBytes && now-atReturn > worthReturning {
			// The first collection only sets pooled buffers aside.
			runtime.GC()
			debug.FreeOSMemory()
			atReturn = now
		}
		before = now
	}
}

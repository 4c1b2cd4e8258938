// Package heap paces the collector: a daemon's heap may grow during work, and is given back afterwards.
package heap

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
	"time"

	"ibeji/internal/api"
)

const (
	// Between collections, garbage may gather to half of what is live and headroom more, but to at most mostGrowth
	// times the busiest figure. The SSH library allocates for every packet, so a small heap would be collected without pause.
	headroom, mostGrowth = 36 << 20, 5
	// leastBase is what the runtime applies the pace to when less than this is live.
	leastBase = 4 << 20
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

// busiest is the most that has been live since the daemon was last idle. Were the pace to follow
// each swing, the runtime would keep giving pages back that it needs a moment later.
var busiest atomic.Uint64

// leaveHeadroom sets the collector's pace, now and after each collection.
func leaveHeadroom(ctx context.Context) {
	if ctx.Err() == nil {
		live := Live() + 1
		busiest.Store(max(busiest.Load(), live))
		debug.SetGCPercent(int(min(100*mostGrowth*busiest.Load()/live, 100*(live/2+headroom)/max(live, leastBase))))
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
			busiest.Store(0)
			debug.FreeOSMemory()
			atReturn = now
		}
		before = now
	}
}

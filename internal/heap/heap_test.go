package heap

import (
	"context"
	"runtime"
	"runtime/debug"
	"testing"
)

func TestGarbageIsBoundedAfterABurst(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(100))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	runtime.GC()
	busiest.Store(100 << 20)
	leaveHeadroom(ctx)
	if goal := figure("/gc/heap/goal:bytes"); goal < headroom*9/10 || goal > 2*Live()+headroom {
		t.Errorf("with %d KiB live, the heap may grow to %d KiB", Live()>>10, goal>>10)
	}
}

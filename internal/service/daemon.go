package service

import (
	"cmp"
	"context"
	"runtime"
	"time"

	"ibeji/internal/api"
	"ibeji/internal/event"
	"ibeji/internal/heap"
	"ibeji/internal/op"
	"ibeji/internal/trace"
)

// Daemon is the daemon's own operations: its status, its events, its trace, its end.
type Daemon struct {
	// Self is its status, but for what changes.
	Self      api.Daemon
	Addresses func() []string
	Events    *event.Hub
	Trace     *trace.Log
	Stop      func()
	// HandOver has it make way for an executable, or with none end, once it is idle.
	HandOver func(ctx context.Context, executable string) error
}

// Register adds the operations to a table.
func (d Daemon) Register(table *op.Table) {
	table.Query(api.Status, d.status)
	table.Query(api.Events, d.events)
	table.Query(api.Trace, d.trace)
	// The twin would shut itself out of a machine that nobody sits at.
	table.Change(api.Stop, func(api.None) string { return "stop this machine's daemon" }, func(context.Context, op.Call, api.None) (api.None, error) {
		d.Stop()
		return api.None{}, nil
	})
	table.Change(api.HandOver, func(request api.HandOverRequest) string {
		return "replace this machine's daemon with " + cmp.Or(request.Executable, "another")
	},
		func(ctx context.Context, _ op.Call, request api.HandOverRequest) (api.None, error) {
			return api.None{}, d.HandOver(ctx, request.Executable)
		})
}

func (d Daemon) status(context.Context, op.Call, api.None) (api.Daemon, error) {
	d.Self.Addresses, d.Self.Goroutines, d.Self.HeapBytes = d.Addresses(), runtime.NumGoroutine(), heap.Live()
	return d.Self, nil
}

func (d Daemon) events(ctx context.Context, call op.Call, _ api.None) (api.None, error) {
	listener := d.Events.Listen()
	defer listener.Close()
	if err := call.Emit(api.Event{Kind: api.Ready}); err != nil {
		return api.None{}, err
	}
	return api.None{}, listener.Each(ctx, func(event api.Event) error { return call.Emit(event) })
}

func (d Daemon) trace(ctx context.Context, call op.Call, request api.TraceRequest) (api.None, error) {
	// Listening starts first, so that nothing falls between the past and what follows.
	listener := d.Events.Listen()
	defer listener.Close()
	past, err := d.Trace.Read(request)
	if err != nil {
		return api.None{}, err
	}
	var sent time.Time
	for _, entry := range past {
		if err := call.Emit(entry); err != nil {
			return api.None{}, err
		}
		sent = entry.Time
	}
	if !request.Follow {
		return api.None{}, nil
	}
	caughtUp := time.Now()
	return api.None{}, listener.Each(ctx, func(event api.Event) error {
		if event.Kind != api.Traced || !trace.Wants(request, *event.Entry) {
			return nil
		}
		if at := event.Entry.Time; at.Before(caughtUp) && !at.After(sent) {
			return nil
		}
		return call.Emit(event.Entry)
	})
}

package service

import (
	"context"
	"sync"
	"time"

	"ibeji/internal/api"
	"ibeji/internal/gate"
	"ibeji/internal/op"
)

const longestHook = 24 * time.Hour

// Hooks turns what local coding agents ask their person into prompts.
type Hooks struct {
	Publish func(api.Event)

	mu      sync.Mutex
	waiting map[*api.AgentCall]context.CancelCauseFunc
}

// Register adds the operations to a table.
func (h *Hooks) Register(table *op.Table) {
	h.waiting = map[*api.AgentCall]context.CancelCauseFunc{}
	table.Change(api.AskPermission, nil, h.ask)
	// It comes after each of an agent's tools, and would swamp the trace.
	table.Query(api.ReportAgent, h.report)
}

func (h *Hooks) ask(ctx context.Context, call op.Call, request api.PermissionRequest) (none api.None, err error) {
	if call.Agent == "" || request.For == 0 || len(request.Details) > 50 {
		return none, api.Errorf(api.Usage, "this needs an agent, a time to wait and at most 50 details").Hintf("see docs/api.md")
	}
	ctx, withdraw := context.WithCancelCause(ctx)
	defer withdraw(nil)
	h.mu.Lock()
	h.waiting[&request.AgentCall] = withdraw
	h.mu.Unlock()
	defer func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.waiting, &request.AgentCall)
	}()
	return none, call.Ask(ctx, gate.Action{
		Summary: request.Action, Details: request.Details, Diff: request.Diff, Judge: request.Command, Lasts: min(time.Duration(request.For), longestHook),
	})
}

func (h *Hooks) report(_ context.Context, call op.Call, report api.AgentReport) (api.None, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for asked, withdraw := range h.waiting {
		if asked.Session == report.Session && (report.Call == "" || report.Call == asked.Call) {
			withdraw(api.Errorf(api.Abandoned, "it was answered at the agent's own keyboard").Hintf("there is nothing to do"))
		}
	}
	if report.State != "" {
		h.Publish(api.Event{Kind: api.AgentStopped, Agent: &api.AgentNews{Who: call.Caller, State: report.State}})
	}
	return api.None{}, nil
}

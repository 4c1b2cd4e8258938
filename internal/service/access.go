package service

import (
	"context"
	"fmt"
	"strings"
	"time"

	"ibeji/internal/api"
	"ibeji/internal/event"
	"ibeji/internal/gate"
	"ibeji/internal/op"
)

// Access lets this machine's person see and steer the gate.
type Access struct {
	Gate *gate.Gate
	// Changed is called after each edit.
	Changed func()
	Events  *event.Hub
}

// Register adds the operations to a table.
func (a Access) Register(table *op.Table) {
	table.Query(api.GetAccess, func(context.Context, op.Call, api.None) (api.Access, error) { return a.access(), nil })
	table.Query(api.Approvals, func(context.Context, op.Call, api.None) ([]api.Approval, error) { return a.Gate.Approvals(), nil })
	table.Query(api.FollowApprovals, a.followApprovals)
	table.Query(api.Rules, func(context.Context, op.Call, api.None) ([]api.Rule, error) {
		return append([]api.Rule{}, a.Gate.Policy().Rules...), nil
	})

	a.addEdit(table, api.SetMode, "set this machine's mode to", gate.SetMode)
	a.addEdit(table, api.SetAccess, "set access:", gate.SetGrant)
	a.addEdit(table, api.RemoveAccess, "remove the limits on", gate.RemoveAccess)
	a.addEdit(table, api.RevokeRule, "revoke rule", gate.Revoke)
	a.addEdit(table, api.Pause, "pause agents", func(api.None) gate.Edit { return gate.SetPaused(true) })
	a.addEdit(table, api.Resume, "resume agents", func(api.None) gate.Edit { return gate.SetPaused(false) })

	table.Change(api.AnswerPrompt, a.describeAnswer, func(_ context.Context, call op.Call, answer api.AnswerRequest) (api.Approval, error) {
		return a.Gate.Answer(answer, call.Caller)
	})
}

func (a Access) followApprovals(ctx context.Context, call op.Call, _ api.None) (api.None, error) {
	listener := a.Events.Listen()
	defer listener.Close()
	if err := call.Emit(a.Gate.Approvals()); err != nil {
		return api.None{}, err
	}
	return api.None{}, listener.Each(ctx, func(event api.Event) error {
		if event.Approval == nil {
			return nil
		}
		return call.Emit(a.Gate.Approvals())
	})
}

func (a Access) access() api.Access { return a.Gate.Policy().Access(time.Now()) }

// addEdit adds an operation that edits the policy. wants starts its prompt.
func (a Access) addEdit[Request any](table *op.Table, operation api.Op[Request, api.Access], wants string, edit func(Request) gate.Edit) {
	guard := func(request Request) string {
		if !a.Gate.Widens(edit(request)) {
			return ""
		}
		if describer, ok := any(request).(api.Describer); ok {
			return wants + " " + describer.Describe()
		}
		return wants
	}
	table.Change(operation, guard, func(_ context.Context, _ op.Call, request Request) (api.Access, error) {
		err := a.Gate.Change(edit(request))
		a.Changed()
		return a.access(), err
	})
}

// describeAnswer repeats the prompt being answered, since that is what is granted.
func (a Access) describeAnswer(answer api.AnswerRequest) string {
	summary := "answer prompt " + answer.Describe()
	for _, approval := range a.Gate.Approvals() {
		if approval.ID == answer.ID {
			var details []string
			for _, detail := range approval.Details {
				details = append(details, "; "+detail.Label+" "+detail.Text)
			}
			summary += fmt.Sprintf(", in which %s wants to %s%s", approval.Who, approval.Action, strings.Join(details, ""))
		}
	}
	return summary
}

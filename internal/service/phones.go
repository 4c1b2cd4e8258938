package service

import (
	"context"

	"ibeji/internal/api"
	"ibeji/internal/cockpit"
	"ibeji/internal/op"
	"ibeji/internal/push"
)

// Phones is the cockpit's operations, and the trial of its notifications.
type Phones struct {
	Cockpit *cockpit.Cockpit
	Pusher  *push.Pusher
}

// Register adds the operations to a table.
func (p Phones) Register(table *op.Table) {
	table.Change(api.InvitePhone, func(api.None) string { return "pair a phone, which can then answer prompts and open shells here" },
		func(context.Context, op.Call, api.None) (api.Invitation, error) { return p.Cockpit.Invite() })
	table.Change(api.ShareShell, func(request api.ShareRequest) string {
		return "make a link that shows the shell " + request.Job + " to whoever has it"
	},
		func(ctx context.Context, call op.Call, request api.ShareRequest) (api.Visitor, error) {
			return p.Cockpit.Share(ctx, call.Caller, request)
		})
	table.Query(api.Visitors, func(context.Context, op.Call, api.None) ([]api.Visitor, error) { return p.Cockpit.Visitors(), nil })
	table.Change(api.RevokeVisitor, nil, func(_ context.Context, _ op.Call, request api.RevokeRequest) (api.Visitor, error) {
		return p.Cockpit.Revoke(request.ID)
	})
	table.Change(api.CockpitOff, nil, func(context.Context, op.Call, api.None) (api.None, error) { return api.None{}, p.Cockpit.TurnOff() })
	table.Change(api.TestPush, nil, func(ctx context.Context, _ op.Call, _ api.None) (api.None, error) {
		return api.None{}, p.Pusher.Test(ctx)
	})
}

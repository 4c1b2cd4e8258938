package op

import (
	"context"
	"encoding/json"
	"strings"

	"ibeji/internal/api"
	"ibeji/internal/gate"
)

// forPhones is all that a phone can reach, and what each needs where it has no plan of its own
// at this machine's gate: on the twin, or as a local operation.
var forPhones = map[string][]api.Capability{
	api.Devices.Name:         {api.CanRead},
	api.FollowApprovals.Name: {api.CanWatch},
	api.AnswerPrompt.Name:    {api.CanControl},
	api.FollowJobs.Name:      {api.CanWatch},
	api.Attach.Name:          {api.CanWatch, api.CanControl},
	api.Interrupt.Name:       {api.CanControl},
	api.Kill.Name:            {api.CanControl},
	api.Run.Name:             {api.CanRun},
	api.ShareShell.Name:      {api.CanWatch, api.CanControl},
}

// Phone returns the handler of calls that a phone, whose token has been verified, aims at device.
// The twin takes them for this machine's person's.
func (t *Table) Phone(who api.Asker, device string) api.Handler {
	return func(ctx context.Context, header api.Header, streams api.Streams) (json.RawMessage, error) {
		header.Via, header.Agent, header.OnScreen = "phone", "", true
		c := t.newCall(who, t.Machine, header, streams)
		needs, listed := forPhones[header.Op]
		c.quiet = listed && t.operations[header.Op].kind == query
		return c.finish(c.guarded(func() (any, error) {
			if !listed {
				return nil, api.Errorf(api.Denied, "%s is not offered to phones", c.entry.Op).Hintf("do it on %s itself", t.Machine)
			} else if err := c.read(); err != nil {
				return nil, err
			}
			isGated, action := c.operation.kind == gated, gate.Action{Needs: needs, Summary: "use " + header.Op}
			if isGated && strings.EqualFold(device, t.Machine) {
				return c.perform(ctx, func(gate.Action) api.Asker { return who })
			} else if isGated {
				action.Summary += " on the twin"
			}
			action.AddDetail("request", string(header.Request))
			ctx, pass, err := c.admit(ctx, action)
			if err != nil {
				return nil, err
			}
			defer pass.Release()
			if isGated {
				return c.relay(ctx, device)
			}
			return c.perform(ctx, func(gate.Action) api.Asker { return "" })
		}))
	}
}

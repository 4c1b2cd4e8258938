package op

import (
	"context"
	"encoding/json"
	"strings"

	"ibeji/internal/api"
	"ibeji/internal/gate"
	"ibeji/internal/quota"
)

var heavyCalls = quota.Limit{Of: "listings, searches, edits, copies and SFTP sessions", Twin: 256, Guest: 8}

// Remote returns the handler of calls from another machine, whose key has been
// verified. It is the only way in.
func (t *Table) Remote(machine string) api.Handler {
	return func(ctx context.Context, header api.Header, streams api.Streams) (json.RawMessage, error) {
		who := api.NewAsker(header.Agent, machine)
		c := t.newCall(who, t.Machine, header, streams)
		return c.finish(c.guarded(func() (any, error) {
			if err := c.read(); err != nil {
				return nil, err
			}
			if c.operation.kind != gated {
				return nil, api.Errorf(api.Denied, "%s is not offered to other machines", header.Op).Hintf("run it on %s itself", t.Machine)
			}
			if c.operation.twinOnly && who.Guest() != "" {
				return nil, errNotForGuests(header.Op)
			}
			if c.operation.heavy {
				release, err := t.held.Take(heavyCalls, machine, 1)
				if err != nil {
					return nil, err
				}
				defer release()
			}
			return c.perform(ctx, func(gate.Action) api.Asker { return who })
		}))
	}
}

// Local returns the handler of calls that the local process pid aims at device.
func (t *Table) Local(pid int, device string) api.Handler {
	return func(ctx context.Context, header api.Header, streams api.Streams) (json.RawMessage, error) {
		c := t.newCall(api.NewAsker(header.Agent, t.Machine), t.Machine, header, streams)
		c.quiet = t.operations[header.Op].kind == query
		return c.finish(c.guarded(func() (any, error) {
			if err := c.read(); err != nil {
				return nil, err
			}
			if header.Agent != "" && c.operation.kind != query {
				// A pause holds for this machine's own agents too.
				admitted, pass, err := t.Gate.Admit(ctx, gate.Request{Who: c.entry.Who, Action: gate.Action{Own: true}})
				if err != nil {
					return nil, err
				}
				defer pass.Release()
				ctx = admitted
			}
			elsewhere := c.operation.kind == gated && !strings.EqualFold(device, t.Machine)
			// These would be taken for this machine's person's, here and on the twin.
			if elsewhere || c.operation.twinOnly || c.operation.kind != gated && header.Op != api.Status.Name {
				if guest := t.guestBehind(pid); guest != "" {
					c.entry.Who = guest
					if elsewhere {
						return nil, errNotForGuests(header.Op + " on another machine")
					}
					return nil, errNotForGuests(header.Op)
				}
			}
			if elsewhere {
				return c.relay(ctx, device)
			}
			return c.perform(ctx, func(action gate.Action) (who api.Asker) {
				// What ibeji started for another machine is still that machine asking.
				if c.operation.kind == gated || action.InPerson {
					who, _ = t.StartedFor(pid)
				}
				return who
			})
		}))
	}
}

func errNotForGuests(op string) error {
	return api.Errorf(api.Denied, "%s is not offered to guests, nor to what they start", op).Hintf("ask the host's person to do it")
}

// guestBehind returns the guest that a process was started for. It costs nothing while there are none.
func (t *Table) guestBehind(pid int) api.Asker {
	if !t.Gate.HasGuests() {
		return ""
	}
	who, _ := t.StartedFor(pid)
	return who.Guest()
}

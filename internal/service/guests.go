package service

import (
	"context"
	"log/slog"
	"slices"
	"strings"

	"ibeji/client"
	"ibeji/internal/api"
	"ibeji/internal/event"
	"ibeji/internal/gate"
	"ibeji/internal/job"
	"ibeji/internal/op"
	"ibeji/pair"
)

// Guests lends this machine to others, and makes it a guest of theirs.
type Guests struct {
	Invites *pair.Invites
	Pairing *Pairing
	Jobs    *job.Keeper
	// Addresses returns where this machine can be reached.
	Addresses func() []string
}

// Register adds the operations to a table.
func (g Guests) Register(table *op.Table) {
	changed := func() { g.Pairing.Publish(api.Event{Kind: api.InvitesChanged}) }
	table.Query(api.Invites, func(context.Context, op.Call, api.None) ([]api.Invite, error) { return g.Invites.List(), nil })
	table.Change(api.MakeInvite, func(request api.InviteRequest) string { return "invite a guest at the level " + request.Describe() },
		func(_ context.Context, _ op.Call, request api.InviteRequest) (api.Invite, error) {
			defer changed()
			invite, err := g.Invites.Make(request)
			invite.Addresses = g.Addresses()
			return invite, err
		})
	table.Change(api.RevokeInvite, nil, func(_ context.Context, _ op.Call, request api.RevokeRequest) (api.Invite, error) {
		defer changed()
		return g.Invites.Revoke(request.ID)
	})
	table.Change(api.Join, nil, g.join)
	table.Change(api.Leave, nil, func(_ context.Context, _ op.Call, request api.LeaveRequest) (api.None, error) {
		if err := g.Pairing.Links.Remove(request.Host); err != nil {
			return api.None{}, err
		}
		return api.None{}, g.Pairing.devicesChanged()
	})
}

func (g Guests) join(ctx context.Context, _ op.Call, request api.JoinRequest) (device api.Device, err error) {
	addresses, err := pair.Resolve(ctx, request.Target)
	if err != nil {
		return device, api.AsError(err).Hintf("%s", strings.ReplaceAll(api.AsError(err).Hint, "ibeji pair", "ibeji invite"))
	}
	host, err := pair.Join(ctx, g.Pairing.Pairer.Identity, g.Pairing.Pairer.Hello(), addresses, request.Code)
	if err != nil {
		return device, err
	}
	link, err := g.Pairing.Links.Add(host)
	if err != nil {
		return device, err
	}
	device, _ = link.Device(ctx)
	return device, g.Pairing.devicesChanged()
}

// HoldToAccess ends what is left of an invite with it, at both ends, until ctx ends.
func (g Guests) HoldToAccess(ctx context.Context, events *event.Hub) (run func()) {
	return events.Follow(ctx, func(event api.Event) {
		links := g.Pairing.Links
		switch {
		case (event.Kind == api.AccessChanged || event.Kind == api.Ready) && g.Invites.Hears():
			g.Invites.Review()
			g.Jobs.KillStrays(ctx, func(who api.Asker) bool { return who.Guest() != "" && !g.Invites.Grantor.Granted(who.Guest()) })
		case event.Kind == api.DevicesChanged && slices.ContainsFunc(links.Hosts(), func(host *client.Link) bool { return links.Lost(host.Name()) }):
			if err := g.Pairing.Tunnels.Prune(); err != nil {
				slog.Warn("closing the tunnels to a former host", "error", err)
			}
		}
	})
}

// Grantor is the gate, as invites see it.
type Grantor struct {
	Gate    *gate.Gate
	Publish func(api.Event)
}

// Grant implements pair.Grantor.
func (g Grantor) Grant(invite api.Invite) error {
	err := g.Gate.Change(gate.AddGuest(gate.Guest{Who: invite.Guest, Level: invite.Level, Until: invite.Ends}))
	g.Publish(api.Event{Kind: api.InvitesChanged})
	g.Publish(api.Event{Kind: api.Announced, News: &api.News{
		Title: string(invite.Guest) + " has joined", Text: "Its level is " + string(invite.Level) + ". To end that: ibeji invite revoke " + invite.ID,
	}})
	return err
}

// Withdraw implements pair.Grantor.
func (g Grantor) Withdraw(who api.Asker) error { return g.Gate.Change(gate.RemoveGuest(who)) }

// Granted implements pair.Grantor.
func (g Grantor) Granted(who api.Asker) bool {
	return slices.ContainsFunc(g.Gate.Policy().Guests, func(guest gate.Guest) bool { return guest.Who == who })
}

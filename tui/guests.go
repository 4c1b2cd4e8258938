package tui

import (
	"cmp"
	"context"
	"slices"
	"time"

	"ibeji/internal/api"
	"ibeji/internal/text"
)

// guestsView is this machine's invites, and the machines that it is a guest of.
type guestsView struct {
	*model
	list list[api.Invite]
}

func newGuestsView(m *model) *guestsView {
	return &guestsView{model: m, list: list[api.Invite]{key: func(invite api.Invite) string { return invite.ID }}}
}

func (v *guestsView) title() string         { return "Guests" }
func (v *guestsView) enter(context.Context) {}

func (v *guestsView) refresh() {
	newestFirst := slices.Clone(v.invites)
	slices.Reverse(newestFirst)
	v.list.set(newestFirst)
}

func (v *guestsView) keys() (keys []binding) {
	v.refresh()
	if invite, some := v.list.picked(); some {
		if keys = v.list.keys(); !invite.Over(time.Now()) {
			keys = append(keys, key("x", "revoke", func() {
				v.confirm("Revoke "+invite.Describe()+"?", "Its code stops working, and its guest's connections and jobs end at once.", "revoke", func() {
					v.act("", api.RevokeInvite, api.RevokeRequest{ID: invite.ID}, nil)
				})
			}))
		}
	}
	return append(keys, key("+", "invite for an hour", v.invite))
}

func (v *guestsView) invite() {
	d := &dialog{title: "Invite a guest for an hour", answers: []binding{key("esc q", "cancel", nil)}, body: func(width int) (lines []line) {
		for _, level := range api.GuestLevels {
			lines = append(lines, v.field(string(level), plain(level.Meaning()), width)...)
		}
		return lines
	}}
	for _, level := range api.GuestLevels {
		d.grants = append(d.grants, key(string(level[:1]), string(level), func() {
			v.act("", api.MakeInvite, api.InviteRequest{Level: level, For: api.Duration(time.Hour)}, func(made api.Invite) {
				v.open(&dialog{
					title: "On their machine", lasting: true,
					body:    saying(made.JoinCommand(), "", "It works once, and is not shown again."),
					answers: []binding{key("esc enter", "close", nil)},
				})
			})
		}))
	}
	v.open(d)
}

func (v *guestsView) draw(width, height int) []string {
	v.refresh()
	var hosts []line
	for _, host := range v.hosts {
		hosts = append(hosts, line{{host.Name, v.bold}, plain(string(host.Status)), plain(string(host.Hosting.Level)), plain(text.Ending(host.Hosting.Ends))})
	}
	var lower []string
	if len(hosts) > 0 {
		lower = v.box(panel{title: "This machine is a guest of", lines: v.columns("HOST\tSTATUS\tLEVEL\tENDS", hosts, 28)}, width, min(len(hosts)+3, height/2))
	}
	p := panel{title: "Invites", lines: v.prose(width, "Nobody is invited. Press + to let a colleague watch or drive a shell here, for a while.")}
	if height -= len(lower); len(v.list.items) > 0 {
		p = table(v.theme, &v.list.cursor, v.list.items, p.title, "ID\tGUEST\tLEVEL\tSTATE\tENDS", height, func(invite api.Invite) line {
			state := span{invite.State(time.Now()), v.warn}
			if invite.Over(time.Now()) {
				state.style = v.dim
			}
			return line{{invite.ID, v.dim}, {cmp.Or(string(invite.Guest), "-"), v.bold}, plain(string(invite.Level)), state, plain(text.Ending(invite.Ends))}
		})
	}
	return append(v.box(p, width, height), lower...)
}

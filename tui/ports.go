package tui

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"ibeji/internal/api"
)

// port is one of the twin's that is listened on, or has a tunnel, or both.
type port struct {
	api.Listener
	tunnel *api.Tunnel
}

// portsView is the twin's ports, and the tunnels to them.
type portsView struct {
	*model
	list      list[port]
	listeners []api.Listener
	unseen    error
}

func newPortsView(m *model) *portsView {
	return &portsView{model: m, list: list[port]{key: func(each port) string { return fmt.Sprint(each.Port) }}}
}

func (v *portsView) title() string { return "Ports" }

func (v *portsView) enter(ctx context.Context) {
	v.listeners, v.unseen = nil, nil
	v.follow(ctx, "", api.FollowPorts, api.None{}, func(listeners []api.Listener) { v.listeners = listeners }, func(err error) { v.listeners, v.unseen = nil, err })
}

func (v *portsView) refresh() {
	v.list.set(joinPorts(v.listeners, slices.DeleteFunc(slices.Clone(v.tunnels), func(tunnel api.Tunnel) bool { return tunnel.Device != v.twin.Name })))
}

func joinPorts(listeners []api.Listener, tunnels []api.Tunnel) (ports []port) {
	for _, each := range listeners {
		ports = append(ports, port{Listener: each})
	}
	for _, tunnel := range tunnels {
		if i := slices.IndexFunc(ports, func(each port) bool { return each.Port == tunnel.Port }); i >= 0 {
			ports[i].tunnel = &tunnel
		} else {
			ports = append(ports, port{api.Listener{Port: tunnel.Port}, &tunnel})
		}
	}
	slices.SortStableFunc(ports, func(a, b port) int { return cmp.Compare(a.Port, b.Port) })
	return ports
}

func (v *portsView) openTunnel(number uint16) {
	v.act("", api.OpenTunnel, api.TunnelRequest{Port: number}, func(tunnel api.Tunnel) { v.tell(tunnel.Describe()) })
}

func (v *portsView) keys() (keys []binding) {
	v.refresh()
	if picked, some := v.list.picked(); some && picked.tunnel != nil && picked.tunnel.Kept {
		keys = append(v.list.keys(), key("enter space", "close its tunnel", func() {
			v.act("", api.CloseTunnel, api.TunnelRequest{Port: picked.Port}, func(tunnel api.Tunnel) { v.tell("closed " + tunnel.Describe()) })
		}))
	} else if some {
		keys = append(v.list.keys(), key("enter space", "open a tunnel", func() { v.openTunnel(picked.Port) }))
	}
	return append(keys, key("+", "another port", func() {
		v.askFor("Open a tunnel", "Type a port of "+v.twin.Name+". Nothing has to listen on it yet.", "", func(typed string) {
			number, err := strconv.ParseUint(typed, 10, 16)
			if err != nil {
				number = 0
			}
			v.openTunnel(uint16(number))
		})
	}))
}

func (v *portsView) draw(width, height int) []string {
	v.refresh()
	p := panel{title: "Ports on " + v.twin.Name}
	if len(v.list.items) == 0 && v.unseen == nil {
		p.lines = v.prose(width, "Nothing listens there. Start a server, and it appears here.")
	} else if len(v.list.items) > 0 {
		p = table(v.theme, &v.list.cursor, v.list.items, p.title, "PORT\tPROGRAM\tTUNNEL\tLISTENS ON", height, func(each port) line {
			tunnel, last := span{"-", v.dim}, span{cmp.Or(strings.Join(each.Addresses, ", "), "nothing"), v.dim}
			if each.tunnel != nil {
				if tunnel = (span{fmt.Sprint("http://localhost:", each.tunnel.LocalPort), v.good}); each.tunnel.Problem != nil {
					last = span{each.tunnel.Problem.Message, v.bad}
				}
			}
			return line{{fmt.Sprint(each.Port), v.bold}, plain(cmp.Or(each.Program, "-")), tunnel, last}
		})
	}
	if v.unseen != nil {
		p.lines = append(append(p.lines, nil), wrap(span{"Its ports cannot be listed: " + explain(v.unseen), v.bad}, width-margin)...)
	}
	return v.box(p, width, height)
}

package service

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	"ibeji/internal/api"
	"ibeji/internal/gate"
	"ibeji/internal/host"
	"ibeji/internal/op"
	"ibeji/internal/ports"
	"ibeji/internal/tunnel"
)

const dialTime = 10 * time.Second

// Ports lists this machine's ports, and connects to them for the twin.
type Ports struct {
	Machine string
	Lister  *ports.Lister
	Tunnels *tunnel.Manager
}

// Register adds the operations to a table.
func (p Ports) Register(table *op.Table) {
	listing := gate.Action{Needs: []api.Capability{api.CanRead}, Summary: "see which programs listen on which ports"}
	table.Gated(api.Ports, func(api.None) (op.Plan[[]api.Listener], error) {
		return op.Plan[[]api.Listener]{Action: listing, Do: func(ctx context.Context, _ op.Call) ([]api.Listener, error) { return p.Lister.All(ctx) }}, nil
	})
	table.Gated(api.FollowPorts, func(api.None) (op.Plan[api.None], error) {
		return op.Plan[api.None]{Action: listing, Do: func(ctx context.Context, call op.Call) (api.None, error) {
			return follow(ctx, call, func() ([]api.Listener, error) { return p.Lister.All(ctx) })
		}}, nil
	})
	table.Gated(api.Forward, p.planForward)
	table.Gated(api.Reach, p.planReach)
	table.Gated(api.Check, p.planCheck)
}

// kindOf says why a listener needs `run` too, if it does.
func kindOf(listener api.Listener) string {
	return ports.KindOf(listener.Port, listener.Program, host.Arguments(listener.PID))
}

// connecting says all that a connection to a port of this machine's grants.
func (p Ports) connecting(port uint16) (action gate.Action, listens bool, err error) {
	listeners, err := p.Lister.Recent(context.Background(), func(each api.Listener) bool { return each.Port == port })
	action = gate.Action{Needs: []api.Capability{api.CanTunnel}, Summary: fmt.Sprint("connect to port ", port, " here")}
	kind := ports.KindOf(port, "", "")
	for _, each := range listeners {
		if each.PID == os.Getpid() {
			return action, true, api.Errorf(api.Denied, "port %d on %s is ibeji's own", port, p.Machine).Hintf("`ibeji ports` lists the others")
		}
		kind = cmp.Or(kind, kindOf(each))
		action.AddDetail("program", cmp.Or(each.Program, "another user's"))
	}
	if kind != "" {
		action.Needs = append(action.Needs, api.CanRun)
		action.AddDetail("why", "this is taken for "+kind+", through which a connection can do as much as a command")
	}
	action.Topic = fmt.Sprint(port, action.Details)
	action.AddDetail("grants", fmt.Sprintf("every connection to it, until there has been none for %.0f minutes", gate.TopicTime.Minutes()))
	return action, len(listeners) > 0, err
}

func (p Ports) planReach(request api.PortRequest) (op.Plan[api.Reached], error) {
	action, listens, err := p.connecting(request.Port)
	reached := api.Reached{Listens: listens}
	for _, each := range p.Tunnels.List() {
		if each.LocalPort == request.Port {
			reached.Back, err = each.Port, nil
		}
	}
	return op.Plan[api.Reached]{Action: action, Do: func(context.Context, op.Call) (api.Reached, error) { return reached, nil }}, err
}

func (p Ports) planForward(request api.PortRequest) (op.Plan[api.None], error) {
	addresses := ports.Loopback(request.Host)
	if addresses == nil {
		return op.Plan[api.None]{}, api.Errorf(api.Denied, "%s is not on the loopback of %s, and ibeji is no bridge to other hosts", request.Host, p.Machine).Hintf("forward to localhost")
	}
	action, _, err := p.connecting(request.Port)
	action.Unattended = true
	return op.Plan[api.None]{Action: action, Do: func(ctx context.Context, call op.Call) (none api.None, err error) {
		dialling, cancel := context.WithTimeout(ctx, dialTime)
		socket, err := ports.Dial(dialling, addresses, request.Port)
		if cancel(); ctx.Err() != nil && err != nil {
			return none, context.Cause(ctx)
		} else if err != nil {
			return none, api.Errorf(api.NotFound, "nothing on %s answers at %s", p.Machine, request.Describe()).Hintf("start the server; `ibeji ports` shows what listens")
		}
		if err := call.Emit(none); err != nil {
			socket.Close()
			return none, err
		}
		return none, ports.Join(ctx, socket, call.Input, call.Stdout)
	}}, err
}

func (p Ports) planCheck(request api.CheckRequest) (op.Plan[api.Checked], error) {
	target, malformed := ports.ParseTarget(request.Target)
	action := gate.Action{Needs: []api.Capability{api.CanRead}, Summary: "learn whether this machine can reach " + request.Target}
	return op.Plan[api.Checked]{Action: action, Do: func(ctx context.Context, call op.Call) (api.Checked, error) {
		if malformed != nil {
			return api.Checked{}, malformed
		}
		return ports.Check(ctx, target, func() error {
			if call.Who == "" {
				return nil
			}
			action, _, err := p.connecting(target.Port)
			if err == nil {
				_, err = call.Admit(action)
			}
			return err
		})
	}}, nil
}

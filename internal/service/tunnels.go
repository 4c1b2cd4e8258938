package service

import (
	"context"
	"encoding/json"

	"ibeji/client"
	"ibeji/internal/api"
	"ibeji/internal/op"
	"ibeji/internal/tunnel"
)

// Tunnels opens, lists and closes this machine's tunnels to the twin.
type Tunnels struct {
	Manager *tunnel.Manager
	Links   *client.Links
}

// Register adds the operations to a table.
func (t Tunnels) Register(table *op.Table) {
	table.Query(api.Tunnels, func(context.Context, op.Call, api.None) ([]api.Tunnel, error) { return t.Manager.List(), nil })
	table.Change(api.OpenTunnel, nil, func(ctx context.Context, call op.Call, request api.TunnelRequest) (api.Tunnel, error) {
		if err := t.reach(ctx, call, request); err != nil {
			return api.Tunnel{}, err
		}
		return t.Manager.Keep(request, call.Agent)
	})
	table.Change(api.HoldTunnel, nil, t.hold)
	table.Change(api.CloseTunnel, nil, func(_ context.Context, _ op.Call, request api.TunnelRequest) (api.Tunnel, error) {
		if _, err := t.Links.Resolve(request.Device); err != nil {
			return api.Tunnel{}, err
		}
		return t.Manager.Close(request)
	})
}

// reach has the twin refuse, or ask its person, now and not at the first connection.
func (t Tunnels) reach(ctx context.Context, call op.Call, request api.TunnelRequest) error {
	name, err := t.Links.Resolve(request.Device)
	if err != nil {
		return err
	} else if request.Port == 0 {
		return api.Errorf(api.Usage, "a tunnel needs a port").Hintf("give one from 1 to 65535")
	}
	reached, err := t.look(ctx, call, request)
	if err == nil && reached.Back != 0 {
		return api.Errorf(api.Denied, "port %d on %s is ibeji's own: a tunnel to port %d here", request.Port, name, reached.Back).Hintf("use localhost:%d", reached.Back)
	} else if err == nil && !reached.Listens {
		call.Noticef("nothing is seen to listen on port %d of %s yet", request.Port, name)
	}
	return err
}

func (t Tunnels) look(ctx context.Context, call op.Call, request api.TunnelRequest) (reached api.Reached, err error) {
	reply, err := t.Links.Call(ctx, request.Device, api.Reach.Header(call.Via, call.Agent, api.PortRequest{Port: request.Port}).DueAt(call.Due), api.Streams{Notice: call.Notice})
	if err == nil {
		err = json.Unmarshal(reply, &reached)
	}
	return reached, err
}

func (t Tunnels) hold(ctx context.Context, call op.Call, request api.TunnelRequest) (none api.None, err error) {
	if err := t.reach(ctx, call, request); err != nil {
		return none, err
	}
	held, err := t.Manager.Hold(ctx, request, call.Agent)
	if err == nil {
		err = call.Emit(held)
	}
	if err == nil {
		<-ctx.Done()
		err = unlessLeft(ctx)
	}
	return none, err
}

package service

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"

	"ibeji/internal/api"
	"ibeji/internal/desktop"
	"ibeji/internal/gate"
	"ibeji/internal/login"
	"ibeji/internal/op"
	"ibeji/internal/ports"
)

// loginTime is how long the ports that a URL names stay tunnelled.
const loginTime = 5 * time.Minute

// Opener opens URLs and apps here.
type Opener struct {
	Machine string
	Profile *login.Profile
	Tunnels Tunnels
}

// Register adds the operation to a table.
func (o Opener) Register(table *op.Table) { table.Gated(api.Open, o.plan) }

// link is a URL, and the ports of the asker's loopback that it leads to. Zero is none.
type link struct {
	*url.URL
	own, redirect uint16
}

func parseLink(spelled string) (link, error) {
	target, err := ports.ParseTarget(spelled)
	if err != nil || target.URL == nil || strings.ContainsFunc(spelled, unicode.IsControl) {
		return link{}, api.Errorf(api.Usage, "only an http or https URL can be opened, and %q is not one", spelled).Hintf("start it with http:// or https://, or use --app NAME")
	}
	local := func(target ports.Target) uint16 {
		if target.URL == nil || ports.Loopback(target.Host) == nil {
			return 0
		}
		return target.Port
	}
	redirect, _ := ports.ParseTarget(target.URL.Query().Get("redirect_uri"))
	return link{target.URL, local(target), local(redirect)}, nil
}

// ports has the redirect's first, since that cannot do with another number.
func (l link) ports() []uint16 {
	return slices.DeleteFunc(slices.Compact([]uint16{l.redirect, l.own}), func(port uint16) bool { return port == 0 })
}

func (o Opener) plan(request api.OpenRequest) (op.Plan[api.Opened], error) {
	action := gate.Action{Needs: []api.Capability{api.CanRun}, Summary: "open the app " + request.App}
	var target link
	var malformed error
	if request.App == "" {
		target, malformed = parseLink(request.URL)
		action.Summary = "open in a browser " + request.URL
	} else if request.URL != "" || strings.HasPrefix(request.App, "-") || strings.ContainsAny(request.App, "/\x00") {
		malformed = api.Errorf(api.Usage, "an app is opened by its name alone").Hintf("to give a path or arguments, use `ibeji run`")
	}
	for _, port := range target.ports() {
		action.AddDetail("tunnels", fmt.Sprintf("localhost:%d here to its own, for %.0f minutes", port, loginTime.Minutes()))
	}
	if malformed != nil {
		// Nobody is asked about what cannot be opened.
		action.Standing = true
	}
	return op.Plan[api.Opened]{Action: action, Do: func(ctx context.Context, call op.Call) (api.Opened, error) {
		if malformed != nil {
			return api.Opened{}, malformed
		}
		return o.open(ctx, call, request, target)
	}}, nil
}

func (o Opener) open(ctx context.Context, call op.Call, request api.OpenRequest, target link) (opened api.Opened, err error) {
	opened = api.Opened{Device: o.Machine, OpenRequest: request, Tunnels: []api.Tunnel{}}
	held, release := context.WithTimeout(context.Background(), loginTime)
	defer func() {
		if err != nil {
			release()
		}
	}()
	for _, port := range target.ports() {
		// Only the twin offers a way back.
		if call.Who == "" || call.Who.Guest() != "" {
			break
		}
		local, err := o.bringBack(ctx, held, call, port, &opened)
		if err != nil {
			return opened, err
		} else if local != port && port == target.redirect {
			return opened, api.Errorf(api.Busy, "the login comes back to port %d, which another program on %s has, so nothing was opened", port, o.Machine).
				Hintf("stop that program (`ibeji ports` names it), or start the login on another port")
		} else if local != port {
			target.Host = net.JoinHostPort(target.Hostname(), fmt.Sprint(local))
			opened.URL = target.String()
		}
	}
	// With a profile that fails, the best that there is will do.
	env, _ := o.Profile.Env(ctx)
	if err := desktop.Open(ctx, env, opened.OpenRequest); err != nil {
		failure := api.AsError(err)
		return opened, api.Errorf(failure.Code, "on %s, %s", o.Machine, failure.Message).Hintf("%s", failure.Hint)
	}
	return opened, nil
}

// bringBack returns the port here that leads where one of the asker's does, for as long as held lasts.
func (o Opener) bringBack(ctx, held context.Context, call op.Call, port uint16, opened *api.Opened) (uint16, error) {
	// An agent's name means nothing on the way back.
	call.Agent = ""
	if reached, err := o.Tunnels.look(ctx, call, api.TunnelRequest{Port: port}); err != nil || reached.Back != 0 {
		return reached.Back, err
	}
	back, err := o.Tunnels.Manager.Hold(held, api.TunnelRequest{Port: port}, "")
	opened.Tunnels = append(opened.Tunnels, back)
	return back.LocalPort, err
}

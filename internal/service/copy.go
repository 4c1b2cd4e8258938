package service

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"ibeji/client"
	"ibeji/internal/api"
	"ibeji/internal/copier"
	"ibeji/internal/gate"
	"ibeji/internal/op"
	"ibeji/internal/paths"
	"ibeji/internal/place"
	"ibeji/internal/text"
	"ibeji/internal/transfer"
)

// Copies is both halves of `cp` and `send`.
type Copies struct {
	Places  *place.Map
	Links   *client.Links
	Tidying *sync.WaitGroup
	Publish func(api.Event)
}

// Register adds the operations to a table.
func (c Copies) Register(table *op.Table) {
	table.Change(api.Copy, nil, c.copy)
	table.Gated(api.CopyHalf, func(request api.CopyRequest) (op.Plan[api.Copied], error) {
		end := &copier.End{Request: request, Places: c.Places, Tidying: c.Tidying, Guarded: true}
		if len(text.List(request.Sources, " ")) > api.MaxSources {
			return op.Plan[api.Copied]{}, api.ErrManySources
		} else if request.Download {
			return c.planGiving(end)
		}
		// What it would write is known only from the listing, and is asked about then.
		return op.Plan[api.Copied]{
			Action: gate.Action{Needs: []api.Capability{api.CanWrite}, Standing: true},
			Do:     func(ctx context.Context, call op.Call) (api.Copied, error) { return c.take(ctx, call, end) },
		}, nil
	})
}

func (c Copies) find(paths []api.Raw) (found []place.Place) {
	for _, path := range paths {
		found = append(found, c.Places.Find(string(path)))
	}
	return found
}

// copy is this machine's half of a copy that its own person asks for.
func (c Copies) copy(ctx context.Context, call op.Call, request api.CopyRequest) (copied api.Copied, err error) {
	twin, err := c.Links.Resolve(request.Device)
	if err != nil {
		return copied, err
	}
	if len(request.Sources) == 0 || request.Inbox == (request.Destination != "") || request.Inbox && request.Download {
		return copied, api.Errorf(api.Usage, "a copy needs sources, and either a destination or the twin's inbox").Hintf("see docs/api.md")
	}
	request.Private = request.Private && (request.Download || !request.OpenHere)
	end := &copier.End{Request: request, Places: c.Places, Tidying: c.Tidying, Guarded: request.OpenHere}
	var sources *copier.Sources
	if !request.Download {
		found := c.find(request.Sources)
		if i := slices.IndexFunc(found, func(at place.Place) bool { return at.Class == place.Private }); i >= 0 && request.OpenHere {
			return copied, errPrivateHere(found[i].Path)
		} else if sources, err = end.List(found); err != nil {
			return copied, err
		}
	}
	stream, err := c.Links.Stream(ctx, twin, api.CopyHalf.Header(call.Via, call.Agent, request).DueAt(call.Due), call.Notice)
	if err != nil {
		return copied, err
	}
	defer stream.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stopProgress := every(ctx, progressEvery, func() { _ = call.Emit(api.Progress{Done: end.Done.Load(), Total: end.Total.Load()}) })
	defer stopProgress()

	conn := copier.NewConn(ctx, stream, stream, "")
	if sources != nil {
		copied, err = sources.Send(conn)
		copied.Device = twin
	} else if plan, refusal := end.Hear(conn); refusal != nil {
		err = refusal
	} else if request.OpenHere && plan.Private.Count > 0 {
		err = errPrivateHere(plan.Private.Brief().String())
	} else {
		copied, err = plan.Receive(ctx, conn)
	}
	if api.Is(err, api.Unreachable) {
		err = api.AsError(err).Hintf("run the same command again, and it goes on from where it was cut")
	}
	return copied, err
}

func errPrivateHere(path string) error {
	return api.Errorf(api.Denied, "%s is private on this machine, so nothing was copied", path).Hintf("use a space, or a folder under home that is not hidden")
}

// planGiving is the twin's download.
func (c Copies) planGiving(end *copier.End) (op.Plan[api.Copied], error) {
	sources := c.find(end.Request.Sources)
	action, err := readAction("copy from this machine:", end.Request.Private, sources...)
	return op.Plan[api.Copied]{Action: action, Do: func(ctx context.Context, call op.Call) (api.Copied, error) {
		listed, err := end.List(sources)
		if err != nil {
			return api.Copied{}, err
		}
		// The twin's last word comes just before it leaves, and is still to be read then.
		staying, cancel := outlastCaller(ctx)
		defer cancel()
		return listed.Send(copier.NewConn(staying, call.Input, call.Stdout, call.Who))
	}}, err
}

// outlastCaller returns a context that ends with ctx, unless that is for the caller's leaving.
func outlastCaller(ctx context.Context) (context.Context, func()) {
	staying, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	spare := context.AfterFunc(ctx, func() {
		if !api.Is(context.Cause(ctx), api.Abandoned) {
			cancel(context.Cause(ctx))
		}
	})
	return staying, func() {
		spare()
		cancel(nil)
	}
}

// take is the twin's upload.
func (c Copies) take(ctx context.Context, call op.Call, end *copier.End) (api.Copied, error) {
	conn := copier.NewConn(ctx, call.Input, call.Stdout, call.Who)
	plan, refusal := end.Hear(conn)
	if errors.Is(refusal, transfer.ErrTooMany) {
		return api.Copied{}, api.AsError(refusal).Hintf("copy it in parts, or as an archive")
	} else if err := call.Fits(plan.Largest()); err != nil {
		return api.Copied{}, err
	}
	action := writeAction(plan)
	action.Inbox = plan.AddsToInbox()
	if refusal != nil {
		// Why it cannot be done tells of what is here.
		action = gate.Action{Needs: slices.Replace(action.Needs, 0, 1, api.CanRead), Summary: "be told why a copy fails: " + refusal.Error()}
	}
	if _, err := call.Admit(action); err != nil {
		return api.Copied{}, err
	} else if refusal != nil {
		return api.Copied{}, refusal
	}
	copied, err := plan.Receive(ctx, conn)
	var arrived api.Some
	for _, path := range copied.Landed {
		if name, within := paths.Relative(string(path), c.Places.Find(copier.Inbox).Path); within && err == nil {
			arrived.Add(name)
		}
	}
	if arrived.Count > 0 {
		c.Publish(api.Event{Kind: api.Announced, News: &api.News{Title: string(call.Who) + " has sent you something", Text: arrived.Brief().String() + " in " + copier.Inbox}})
	}
	return copied, err
}

// writeAction says all that approving a copy grants.
func writeAction(plan *copier.Plan) gate.Action {
	outcome := plan.Outcome
	action := gate.Action{Needs: []api.Capability{api.CanWrite}, Folder: plan.Folder}
	action.Summary = fmt.Sprintf("copy %s (%s) to %s", text.Counted(outcome.Files, "file"), text.Size(outcome.Bytes), text.List(outcome.Landed, ", "))
	for _, replaced := range []api.Some{plan.Replaces, plan.ReplacesInGit.Brief()} {
		if replaced.Count > 0 {
			action.AddDetail("replaces", replaced.String())
		}
	}
	if outcome.Replaced == 0 {
		action.AddDetail("replaces", "nothing")
	}
	if plan.Private.Count > 0 {
		action.Needs = append(action.Needs, api.CanPrivate)
		action.AddDetail("private", plan.Private.String())
	}
	return action
}

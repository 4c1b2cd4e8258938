// Package service has the handler of each operation. A new one is declared in
// package api, written here, and shown by whichever front ends want it.
package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"ibeji/internal/api"
	"ibeji/internal/gate"
	"ibeji/internal/job"
	"ibeji/internal/login"
	"ibeji/internal/op"
	"ibeji/internal/paths"
	"ibeji/internal/ports"
	"ibeji/internal/space"
	"ibeji/internal/text"
	"ibeji/internal/trace"
)

// Commands runs commands and shells.
type Commands struct {
	Machine string
	Profile *login.Profile
	Jobs    *job.Keeper
	Gate    *gate.Gate
	Spaces  *space.Manager
	Ports   *ports.Lister
	// Browser is the program that opens a URL on the twin.
	Browser string
}

// Register adds the operations to a table.
func (c Commands) Register(table *op.Table) {
	table.Gated(api.Run, c.plan)
	c.registerJobs(table)
}

func (c Commands) plan(request api.RunRequest) (op.Plan[api.Exit], error) {
	start := c.Profile.Home
	if matching, ok := c.Spaces.Matching(string(request.From)); ok && !paths.NamesHome(string(request.Cwd)) {
		start = matching
	}
	request.Cwd = api.Raw(paths.UnderHome(start, string(request.Cwd)))
	action := runAction(request)
	var spaces []*space.Space
	if within := c.Spaces.Holding(string(request.Cwd)); within != nil {
		action.Space, spaces = within.ID, append(spaces, within)
		action.AddDetail("space", within.Name)
	}
	return op.Plan[api.Exit]{Action: action, Do: func(ctx context.Context, call op.Call) (api.Exit, error) {
		if call.Who.Guest() != "" {
			// Spaces are the twin's, and so is all that could be said of one.
			request.NoSync = true
		} else if request.AfterSync != "" {
			named, err := c.Spaces.Named(request.AfterSync)
			if err != nil {
				return api.Exit{}, err
			}
			spaces = slices.Compact(append(spaces, named))
		}
		return c.runInSync(ctx, call, request, spaces)
	}}, checkRun(request)
}

func (c Commands) run(ctx context.Context, call op.Call, request api.RunRequest, wait job.Wait) (api.Exit, error) {
	if err := c.checkFolder(string(request.Cwd)); err != nil {
		return api.Exit{}, err
	}
	spec := c.spec(ctx, call, request)
	if spec.Wait = wait; ctx.Err() != nil {
		return api.Exit{}, context.Cause(ctx)
	}
	if request.Detach {
		_, err := c.Jobs.Detach(ctx, spec)
		if err != nil {
			return c.notStarted(call, err)
		} else if why := c.withdrawn(spec.Record); why != nil {
			// Access changed as it started, and the review of that may not have found it.
			c.Jobs.Review(c.withdrawn)
			return api.Exit{}, why
		}
		return api.Exit{}, call.Emit(api.JobEvent{Job: spec.ID, Terminal: request.Terminal != nil})
	}
	running, err := c.Jobs.Run(spec)
	if err != nil {
		return c.notStarted(call, err)
	}
	if request.Servers && call.Who != "" {
		defer announceServers(ctx, call, running, spec.ID, c.Ports)()
	}
	return running.View(ctx, job.Visit{Who: spec.Who, MayDrive: true, Caller: true, Resumable: request.ID != "", Skims: call.Via == "mcp", Until: call.Due}, viewFor(call))
}

// notStarted answers as a shell would, where one has a status for the failure.
func (c Commands) notStarted(call op.Call, err error) (api.Exit, error) {
	if cannot, ok := errors.AsType[*job.CannotRun](err); ok {
		fmt.Fprintf(call.Stderr, "ibeji: %s: %s\n", c.Machine, text.Visible(cannot.Message))
		return api.Exit{Status: cannot.Status}, nil
	}
	return api.Exit{}, err
}

// checkFolder comes after the gate, or it would tell anyone which folders exist.
func (c Commands) checkFolder(path string) error {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) || err == nil && !info.IsDir():
		return api.Errorf(api.NotFound, "%s has no folder %s, so nothing ran", c.Machine, path).Hintf("check --cwd, or make the folder there first")
	case err != nil || unix.Access(path, unix.X_OK) != nil:
		return api.Errorf(api.Failed, "the folder %s on %s cannot be entered, so nothing ran", path, c.Machine).Hintf("check its permissions")
	}
	return nil
}

func (c Commands) spec(ctx context.Context, call op.Call, request api.RunRequest) job.Spec {
	spec := job.Spec{Terminal: request.Terminal, Kind: request.Input, Merged: request.Merged}
	spec.Job = api.Job{
		ID: cmp.Or(request.ID, api.NewID()), Name: request.Name, Who: c.asker(call), Command: cmp.Or(trace.Clean(request.Line()), api.BareShell),
		Cwd: request.Cwd, Terminal: request.Terminal != nil, Detached: request.Detach,
	}
	spec.Leave, spec.TakesKeys = call.Leave, request.Input == api.TypedInput || request.Terminal != nil && request.Input != api.PipedInput
	if request.Input != api.NoInput && !spec.TakesKeys {
		spec.Input = call.Input
	}
	if deadline, limited := ctx.Deadline(); limited {
		spec.Deadline, spec.Overdue = deadline, op.Overdue(c.Machine)
	}
	asked := slices.Concat(request.Ambient, api.Strings[string](request.Env))
	if guest, is := c.Gate.Policy().GuestOf(call.Who, time.Now()); is && !guest.Until.IsZero() && (spec.Deadline.IsZero() || guest.Until.Before(spec.Deadline)) {
		// A holder then ends it in time even with no daemon.
		spec.Deadline, spec.Overdue = guest.Until, api.ErrInviteEnded
	} else if call.Who != "" && !is {
		// Whoever would look at the page is at the other machine.
		asked = slices.Insert(asked, 0, "BROWSER="+c.Browser)
	}
	if len(request.Command) == 0 && request.Terminal != nil {
		// A person's shell reads the profile for itself, greeting and all.
		spec.Program, spec.Args, spec.Env = c.Profile.Shell, []string{c.Profile.LoginName()}, c.Profile.Base.With(asked...)
		return spec
	}
	env, err := c.Profile.Env(ctx)
	if err != nil && ctx.Err() == nil {
		call.Noticef("on %s, %v: this command may lack what it sets", c.Machine, err)
	}
	switch spec.Env, spec.Args = env.With(asked...), api.Strings[string](request.Command); len(spec.Args) {
	case 0:
		spec.Args = c.Profile.PlainShell()
	case 1:
		spec.Args = c.Profile.ArgsFor(spec.Args[0], spec.Env, string(spec.Cwd))
	}
	spec.Program = spec.Args[0]
	return spec
}

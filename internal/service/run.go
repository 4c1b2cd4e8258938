// Package service has the handler of each operation. A new one is declared in
// package api, written here, and shown by whichever front ends want it.
package service

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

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
)

// Commands runs commands and shells.
type Commands struct {
	Machine string
	Profile *login.Profile
	Jobs    *job.Runner
	Spaces  *space.Manager
	Ports   *ports.Lister
	// Browser is the program that opens a URL on the twin.
	Browser string
}

// Register adds the operation to a table.
func (c Commands) Register(table *op.Table) { op.Gated(table, api.Run, c.plan) }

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
		if request.AfterSync != "" {
			named, err := c.Spaces.Named(request.AfterSync)
			if err != nil {
				return api.Exit{}, err
			}
			spaces = slices.Compact(append(spaces, named))
		}
		return c.runInSync(ctx, call, request, spaces)
	}}, checkRun(request)
}

// runInSync runs the command on exactly what was saved before it, and returns
// once what it changed is home.
func (c Commands) runInSync(ctx context.Context, call op.Call, request api.RunRequest, spaces []*space.Space) (api.Exit, error) {
	barrier := func() error {
		for _, each := range spaces {
			if err := each.Barrier(ctx, space.Wait{AllowConflicts: request.AllowConflicts}); err != nil {
				return err
			}
		}
		return nil
	}
	if request.NoSync {
		return c.run(ctx, call, request)
	}
	if err := barrier(); err != nil {
		failure := api.AsError(err)
		return api.Exit{}, api.Errorf(failure.Code, "%s, so nothing ran", failure.Message).Hintf("%s", failure.Hint)
	}
	if words := strings.Fields(request.Line()); len(spaces) > 0 && len(words) > 0 && filepath.Base(words[0]) == "git" {
		if note := spaces[0].CompareCommits(ctx); note != "" {
			call.Noticef("%s", note)
		}
	}
	exit, err := c.run(ctx, call, request)
	if err != nil {
		return exit, err
	}
	if err := barrier(); err != nil {
		failure := api.AsError(err)
		failure = api.Errorf(failure.Code, "the command ran (%s), but its changes may not be home: %s", exit.Describe(), failure.Message).Hintf("%s", failure.Hint)
		if exit.Status == 0 {
			return exit, failure
		}
		call.Noticef("%s: %s; %s", failure.Code, failure.Message, failure.Hint)
	}
	return exit, nil
}

func checkRun(request api.RunRequest) error {
	hasNUL := func(word api.Raw) bool { return strings.Contains(string(word), "\x00") }
	if slices.ContainsFunc(slices.Concat(request.Command, request.Env, []api.Raw{request.Cwd, request.From}), hasNUL) {
		return api.Errorf(api.Usage, "a command cannot hold a NUL byte").Hintf("pass such data as input")
	}
	if slices.ContainsFunc(request.Env, func(pair api.Raw) bool { return strings.Index(string(pair), "=") < 1 }) {
		return api.Errorf(api.Usage, "a variable lacks its name or its value").Hintf("write it as NAME=value")
	}
	if slices.ContainsFunc(request.Ambient, func(pair string) bool { return !api.IsAmbient(pair) }) {
		return api.Errorf(api.Usage, "only language and terminal variables can be ambient").Hintf("put the others in env")
	}
	return api.OneOf("kind of input", request.Input, []api.Input{api.NoInput, api.TypedInput, api.PipedInput, api.UnknownInput})
}

// runAction says all that approving the request grants.
func runAction(request api.RunRequest) gate.Action {
	action := gate.Action{Needs: []api.Capability{api.CanRun}, Command: &request, Summary: "run " + request.Line()}
	if len(request.Command) == 0 {
		action.Summary = "open a shell"
	}
	action.AddDetail("in", string(request.Cwd))
	for _, pair := range request.Env {
		name, value, _ := strings.Cut(string(pair), "=")
		action.AddDetail("sets", text.Quote(name)+"="+text.Quote(value))
	}
	switch {
	case request.Terminal != nil && request.Input != api.PipedInput:
		action.AddDetail("input", "has a terminal, and reads what is typed there")
	case request.Input == api.PipedInput:
		action.AddDetail("input", "reads piped input, which is not shown here")
	case request.Input == api.UnknownInput:
		action.AddDetail("input", "may read piped input, which is not shown here")
	case request.Input == api.TypedInput:
		action.AddDetail("input", "reads what is typed there")
	}
	return action
}

func (c Commands) run(ctx context.Context, call op.Call, request api.RunRequest) (api.Exit, error) {
	if err := c.checkFolder(string(request.Cwd)); err != nil {
		return api.Exit{}, err
	}
	spec := c.spec(ctx, call, request)
	if ctx.Err() != nil {
		return api.Exit{}, context.Cause(ctx)
	}
	running, err := c.Jobs.Start(spec)
	if cannot, ok := errors.AsType[*job.CannotRun](err); ok {
		fmt.Fprintf(call.Stderr, "ibeji: %s: %s\n", c.Machine, text.Visible(cannot.Message))
		return api.Exit{Status: cannot.Status}, nil
	} else if err != nil {
		return api.Exit{}, err
	}
	// If the caller is gone, Wait finds out.
	_ = call.Emit(api.JobEvent{Job: running.ID})

	if request.Servers && call.Who != "" {
		defer announceServers(ctx, call, running, c.Ports)()
	}
	var steering sync.WaitGroup
	defer steering.Wait()
	over := make(chan struct{})
	defer close(over)
	steering.Go(func() { steer(running, call.Controls, over) })
	return running.Wait(ctx)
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
	spec := job.Spec{
		For: call.Who, Dir: string(request.Cwd), Terminal: request.Terminal,
		Stdout: call.Stdout, Stderr: call.Stderr,
		Kind: request.Input,
	}
	if request.Input != api.NoInput {
		spec.Input = call.Input
	}
	asked := slices.Concat(request.Ambient, api.Strings[string](request.Env))
	if call.Who != "" {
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
		spec.Args = c.Profile.ArgsFor(spec.Args[0], spec.Env, spec.Dir)
	}
	spec.Program = spec.Args[0]
	return spec
}

func steer(running *job.Job, controls api.Mailbox, over <-chan struct{}) {
	for {
		select {
		case encoded := <-controls:
			var control api.RunControl
			if json.Unmarshal(encoded, &control) == nil {
				running.Control(control)
			}
		case <-over:
			return
		}
	}
}

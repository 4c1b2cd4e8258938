package service

import (
	"context"
	"path/filepath"
	"strings"
	"time"

	"ibeji/internal/api"
	"ibeji/internal/job"
	"ibeji/internal/op"
	"ibeji/internal/space"
)

// runInSync runs the command on exactly what was saved before it, and returns
// once what it changed is home.
func (c Commands) runInSync(ctx context.Context, call op.Call, request api.RunRequest, spaces []*space.Space) (api.Exit, error) {
	wait := job.Wait{AllowConflicts: request.AllowConflicts}
	if request.NoSync {
		return c.run(ctx, call, request, wait)
	}
	for _, each := range spaces {
		wait.Spaces = append(wait.Spaces, each.Name)
	}
	if err := c.barrier(ctx, call, wait.Spaces, space.Wait{AllowConflicts: wait.AllowConflicts}); err != nil {
		failure := api.AsError(err)
		return api.Exit{}, api.Errorf(failure.Code, "%s, so nothing ran", failure.Message).Hintf("%s", failure.Hint)
	}
	if words := strings.Fields(request.Line()); len(spaces) > 0 && len(words) > 0 && filepath.Base(words[0]) == "git" {
		if note := spaces[0].AboutGit(ctx); note != "" {
			call.Noticef("%s", note)
		}
	}
	exit, err := c.run(ctx, call, request, wait)
	if err != nil || request.Detach {
		return exit, err
	}
	return c.bringHome(ctx, call, wait, exit)
}

// barrierGrace gives a barrier a chance although the caller's time has just run out.
const barrierGrace = 1500 * time.Millisecond

func (c Commands) barrier(ctx context.Context, call op.Call, spaces []string, wait space.Wait) error {
	if !call.Due.IsZero() && len(spaces) > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadlineCause(ctx, call.Due.Add(barrierGrace),
			api.Errorf(api.NotSynced, "%s is still syncing", strings.Join(spaces, " or ")).Hintf("wait for it with `ibeji space wait`"))
		defer cancel()
	}
	for _, name := range spaces {
		each, err := c.Spaces.Named(name)
		if err == nil {
			err = each.Barrier(ctx, wait)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// bringHome waits for the changes of a command that has ended.
func (c Commands) bringHome(ctx context.Context, call op.Call, wait job.Wait, exit api.Exit) (api.Exit, error) {
	if exit.Running {
		return exit, nil
	} else if err := c.barrier(ctx, call, wait.Spaces, space.Wait{AllowConflicts: wait.AllowConflicts, OwnChanges: true}); err != nil {
		failure := api.AsError(err)
		failure = api.Errorf(failure.Code, "the command ran (%s), but its changes may not be home: %s", exit.Describe(), failure.Message).Hintf("%s", failure.Hint)
		if exit.Status == 0 {
			return exit, failure
		}
		call.Noticef("%s: %s; %s", failure.Code, failure.Message, failure.Hint)
	}
	return exit, nil
}

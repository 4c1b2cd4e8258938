package mcp

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"ibeji/internal/api"
	"ibeji/internal/text"
)

type runArguments struct {
	Command        string            `json:"command"`
	Cwd            string            `json:"cwd,omitempty" jsonschema:"Default: the twin's copy of your folder, or its home"`
	Env            map[string]string `json:"env,omitempty"`
	AfterSync      string            `json:"after_sync,omitempty" jsonschema:"The name of a space to wait for, if cwd is not in it"`
	NoSync         bool              `json:"no_sync,omitempty" jsonschema:"Wait for no space"`
	Detach         bool              `json:"detach,omitempty" jsonschema:"Return a job ID at once. For servers and long work, which then outlasts restarts"`
	Terminal       bool              `json:"terminal,omitempty" jsonschema:"Detach it with a terminal, for type_into_job"`
	TimeoutSeconds float64           `json:"timeout_seconds,omitempty" jsonschema:"Kill it after this long"`
	on
}

func seconds(count float64) time.Duration {
	const year = 365 * 24 * 3600
	return time.Duration(min(max(count, 0), year) * float64(time.Second))
}

func (c *call) run(ctx context.Context, arguments runArguments) error {
	if strings.TrimSpace(arguments.Command) == "" {
		return api.Errorf(api.Usage, "the command is empty").Hintf("give a shell command line")
	}
	device, cwd := api.RemotePath(arguments.Cwd, c.Home)
	if err := c.aim(ctx, device); err != nil {
		return err
	}
	request := api.RunRequest{
		ID: api.NewID(), Command: []api.Raw{api.Raw(arguments.Command)}, Cwd: api.Raw(cwd), From: api.Raw(c.Folder),
		AfterSync: arguments.AfterSync, NoSync: arguments.NoSync, Merged: true, Detach: arguments.Detach || arguments.Terminal,
	}
	for _, name := range slices.Sorted(maps.Keys(arguments.Env)) {
		request.Env = append(request.Env, api.Raw(name+"="+arguments.Env[name]))
	}
	if arguments.Terminal {
		request.Terminal, request.Ambient = &api.Terminal{Size: api.Size{Columns: 120, Rows: 40}}, []string{"TERM=xterm-256color"}
	}
	client, printed := c.client, &output{job: request.ID}
	client.Timeout = seconds(arguments.TimeoutSeconds)
	if !request.Detach {
		exit, err := client.RunThrough(ctx, request, printed.streams())
		return c.sayOutcome(printed, exit, err)
	}
	exit, err := api.Run.Stream(ctx, client, request, printed.streams())
	switch {
	case err != nil || exit.Status != 0:
		return c.sayOutcome(printed, exit, err)
	case arguments.Terminal:
		return c.look(ctx, api.ScreenRequest{Job: request.ID, For: api.Duration(settleTime), Quiet: api.Duration(quietTime)})
	default:
		c.say("started as job %s; read_job gives its output", request.ID)
		return nil
	}
}

// sayOutcome tells how a job stands, and what it has printed.
func (c *call) sayOutcome(printed *output, exit api.Exit, err error) error {
	shown, next := printed.show(err != nil || exit.Running)
	status := fmt.Sprint("exit ", exit.Status)
	switch {
	case errors.Is(err, errEnough):
		status, err = "job "+printed.job+" has printed:", nil
	case errors.Is(err, errNoReply) || api.IsCut(err):
		status, err = "job "+printed.job+" had printed:", api.Errorf(api.Unreachable, "the twin has stopped answering, so the state of job %s is unknown: it may be running", printed.job).
			Hintf("Do not start it again. Once list_devices says live, use read_job with that ID.")
	case api.Is(err, api.Unreachable) && printed.reached:
		status, err = "job "+printed.job+" had printed:", api.AsError(err).Hintf("Job %s had started. Do not start it again: use read_job once list_devices says live.", printed.job)
	case err != nil:
		status = "job " + printed.job + " had printed:"
	case printed.stopped != nil:
		status = text.Visible(fmt.Sprintf("job %s ran, and was stopped before its end (%s at the time: %s)", printed.job, printed.stopped.Code, printed.stopped.Message))
	case exit.Running:
		status = "still running as job " + printed.job + "; read_job waits for the rest"
	case exit.Signal != "":
		status += " (" + exit.Describe() + ")"
	}
	if err == nil || shown != "" {
		c.say("%s", strings.TrimRight(status+"\n"+shown, "\n"))
	}
	// The reply to a call that was cancelled is never read.
	if printed.reached && !printed.paging && next > 0 && !errors.Is(err, context.Canceled) {
		c.told.Store(printed.job, next)
	}
	return err
}

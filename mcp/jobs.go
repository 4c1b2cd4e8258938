package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"ibeji/internal/api"
	"ibeji/internal/text"
)

const (
	// A screen has settled once it has been still for quietTime, and is waited for up to settleTime.
	quietTime  = 400 * time.Millisecond
	settleTime = 5 * time.Second
	// endedShown is how many jobs that have ended are listed.
	endedShown = 15
)

func (s *server) addJobTools() {
	s.addTool("run_remote_command", commands,
		"Run a shell command line on the twin, in its login environment, and get its exit status and output. It has no input. "+
			"In a space it first waits for your edits to arrive, and then for its own changes to come back. "+
			"After 47 s it goes on as a job, and you get the output so far and an ID for read_job: never start it again.",
		(*call).run)
	s.addTool("read_job", reads,
		"Wait for a job to end, and get its status and the output that you have not seen. For a shell or a terminal, get its screen as text.",
		(*call).readJob)
	s.addTool("type_into_job", commands,
		"Type into a shell, or a job started with terminal, and get its screen. It fails while a person has control.",
		(*call).typeInto)
	s.addTool("list_remote_processes", reads, "List the jobs and shells that ibeji runs on the twin, and the last that ended.", (*call).listJobs)
	s.addTool("kill_remote_process", overwrites, "Stop a job or shell and all its processes: TERM, and KILL 2 s later.", (*call).kill)
}

type jobArguments struct {
	Job string `json:"job" jsonschema:"A job's ID, or a shell's name"`
	on
}

type waitArguments struct {
	jobArguments
	WaitSeconds *float64 `json:"wait_seconds,omitempty" jsonschema:"The longest wait, up to 47. By default a screen is shown once it is still"`
	Until       string   `json:"until,omitempty" jsonschema:"Return as soon as this text appears"`
}

func (a waitArguments) screenRequest() api.ScreenRequest {
	request := api.ScreenRequest{Job: a.Job, Until: a.Until, For: api.Duration(patience)}
	if a.WaitSeconds != nil {
		request.For = api.Duration(max(seconds(*a.WaitSeconds), 1))
	} else if a.Until == "" {
		request.For, request.Quiet = api.Duration(settleTime), api.Duration(quietTime)
	}
	return request
}

type readJobArguments struct {
	waitArguments
	Offset *int64 `json:"offset,omitempty" jsonschema:"Read one page of output from this byte on, with no wait"`
}

func (c *call) readJob(ctx context.Context, arguments readJobArguments) error {
	look := arguments.screenRequest()
	if arguments.Offset != nil {
		look.For, look.Printed = 0, 4*pageSize
	}
	screen, err := api.Look.Call(ctx, c.client, look)
	if err != nil {
		return err
	} else if screen.Shown != nil && look.Printed > 0 {
		c.say("the last that job %s has printed:\n%s", screen.Job.ID, lastPage([]byte(overprint(string(screen.Shown.Printed))), pageSize).text)
		return nil
	} else if screen.Shown != nil {
		c.sayScreen(screen)
		return nil
	}
	printed := &output{job: screen.Job.ID, paging: arguments.Offset != nil}
	if screen.Job.Running() {
		printed.until = arguments.Until
	}
	request := api.AttachRequest{Job: printed.job, Watch: true}
	if arguments.WaitSeconds != nil {
		request.For = look.For
	}
	if told, known := c.told.Load(printed.job); printed.paging {
		request.From, request.For = *arguments.Offset, cmp.Or(request.For, 1)
	} else if request.BringHome = screen.Job.Running() || !screen.Job.Terminal; known {
		request.From = told.(int64)
	}
	exit, err := c.client.AttachThrough(ctx, request, printed.streams())
	if failure, _ := errors.AsType[*api.Error](err); failure != nil && printed.reached {
		// Why the job was stopped is no failure of this call, and may be long past.
		if now, _ := api.Look.Call(ctx, c.client, api.ScreenRequest{JobRequest: request.JobRequest}); now.Job.Failure != nil {
			printed.stopped, err = now.Job.Failure, nil
		}
	}
	return c.sayOutcome(printed, exit, err)
}

func (c *call) listJobs(ctx context.Context, _ on) error {
	jobs, err := api.Jobs.Call(ctx, c.client, api.JobsRequest{})
	if err != nil {
		return err
	}
	var running, ended []string
	for _, job := range slices.Backward(jobs) {
		line := fmt.Sprintf("%s %s, pid %d, by %s, %s ago", job.ID, job.Describe(), job.PID, job.Who, time.Since(job.Started).Round(time.Second))
		if job.Name != "" {
			line += ", shell " + job.Name
		}
		if job.Driver != "" {
			line += ", driven by " + string(job.Driver)
		}
		if line += ": " + text.Shorten(job.Command, 200); job.Running() {
			running = append(running, line)
		} else if len(ended) < endedShown {
			ended = append(ended, line)
		}
	}
	c.sayLines(append(running, ended...), "no jobs")
	return nil
}

func (c *call) kill(ctx context.Context, arguments jobArguments) error {
	job, err := api.Kill.Call(ctx, c.client, api.JobRequest{Job: arguments.Job})
	if err == nil {
		c.sayLines([]string{"job " + job.ID + " has ended: " + job.Describe()}, "")
	}
	return err
}

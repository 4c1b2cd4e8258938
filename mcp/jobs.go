package mcp

import (
	"cmp"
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

const (
	// A screen has settled once it has been still for quietTime, and is waited for up to settleTime.
	quietTime  = 400 * time.Millisecond
	settleTime = 5 * time.Second
	// endedShown is how many jobs that have ended are listed.
	endedShown = 15
)

func (s *server) addJobTools() {
	addTool(s, "run_remote_command", commands,
		"Run a shell command line on the twin, in its login environment, and get its exit status and output. It has no input. "+
			"In a space it first waits for your edits to arrive, and then for its own changes to come back. "+
			"After 47 s it goes on as a job, and you get the output so far and an ID for read_job: never start it again.",
		(*call).run)
	addTool(s, "read_job", reads,
		"Wait for a job to end, and get its status and the output that you have not seen. For a shell or a terminal, get its screen as text.",
		(*call).readJob)
	addTool(s, "type_into_job", commands,
		"Type into a shell, or a job started with terminal, and get its screen. It fails while a person has control.",
		(*call).typeInto)
	addTool(s, "list_remote_processes", reads, "List the jobs and shells that ibeji runs on the twin, and the last that ended.", (*call).listJobs)
	addTool(s, "kill_remote_process", overwrites, "Stop a job or shell and all its processes: TERM, and KILL 2 s later.", (*call).kill)
}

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
		return c.look(ctx, api.ScreenRequest{JobRequest: api.JobRequest{Job: request.ID}, For: api.Duration(settleTime), Quiet: api.Duration(quietTime)})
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
	case err != nil && (errors.Is(err, errNoReply) || api.AsError(err).Cut):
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
	request := api.ScreenRequest{JobRequest: api.JobRequest{Job: a.Job}, Until: a.Until, For: api.Duration(patience)}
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
	request := api.AttachRequest{JobRequest: api.JobRequest{Job: printed.job}, Watch: true}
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

func (c *call) look(ctx context.Context, request api.ScreenRequest) error {
	screen, err := api.Look.Call(ctx, c.client, request)
	if err == nil && screen.Shown == nil {
		// It ended too soon to be seen, and its last screen is kept as output.
		return c.readJob(ctx, readJobArguments{waitArguments: waitArguments{jobArguments: jobArguments{Job: screen.Job.ID}}})
	} else if err == nil {
		c.sayScreen(screen)
	}
	return err
}

func (c *call) sayScreen(screen api.Screen) {
	job, shown := screen.Job, screen.Shown
	status := fmt.Sprintf("job %s (%s), cursor at row %d, column %d", job.ID, job.Describe(), shown.Row, shown.Column)
	if agent, _ := job.Driver.Split(); job.Driver != "" && agent != c.client.Agent {
		status += "; " + string(job.Driver) + " has control"
	}
	if shown.Scrolled {
		status += "; read_job with offset 0 gives what has scrolled off"
	}
	c.say("%s\n%s", text.Visible(status), lastPage([]byte(shown.Text), pageSize).text)
}

type typeArguments struct {
	waitArguments
	Text string   `json:"text,omitempty" jsonschema:"A newline in it is Enter"`
	Keys []string `json:"keys,omitempty" jsonschema:"Pressed after the text: enter, tab, esc, backspace, delete, up, down, left, right, home, end, pageup, pagedown, or such as ctrl-c"`
}

func (c *call) typeInto(ctx context.Context, arguments typeArguments) error {
	request := arguments.screenRequest()
	request.Keys = api.Raw(strings.NewReplacer("\r\n", "\r", "\n", "\r").Replace(arguments.Text))
	for _, name := range arguments.Keys {
		key, known := keyNamed(name)
		if !known {
			return api.Errorf(api.Usage, "there is no key called %q, so nothing was typed", name).Hintf("put plain characters in text")
		}
		request.Keys += api.Raw(key)
	}
	if request.Keys == "" {
		return api.Errorf(api.Usage, "there is nothing to type").Hintf("give text or keys; read_job only looks")
	}
	return c.look(ctx, request)
}

func keyNamed(name string) (key string, known bool) {
	name = strings.ReplaceAll(strings.ToLower(name), "+", "-")
	if letter, held := strings.CutPrefix(name, "ctrl-"); held && len(letter) == 1 && (letter >= "a" && letter <= "z" || strings.Contains(`[\]`, letter)) {
		return string(letter[0] & 0x1f), true
	}
	key, known = map[string]string{
		"enter": "\r", "tab": "\t", "esc": "\x1b", "escape": "\x1b", "backspace": "\x7f", "delete": "\x1b[3~", "space": " ",
		"up": "\x1b[A", "down": "\x1b[B", "right": "\x1b[C", "left": "\x1b[D", "home": "\x1b[H", "end": "\x1b[F", "pageup": "\x1b[5~", "pagedown": "\x1b[6~",
	}[name]
	return key, known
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

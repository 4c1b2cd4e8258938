package tui

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"ibeji/internal/api"
	"ibeji/internal/text"
)

// placedJob is a job, and the machine that it is on.
type placedJob struct {
	api.Job
	device string
}

// jobsView is the jobs and shells of both machines.
type jobsView struct {
	*model
	list     list[placedJob]
	byDevice map[string][]api.Job
	// unseen says why the twin's are missing, if they are.
	unseen error
}

func newJobsView(m *model) *jobsView {
	return &jobsView{model: m, list: list[placedJob]{key: func(job placedJob) string { return job.ID }}}
}

func (v *jobsView) title() string { return "Jobs" }

func (v *jobsView) enter(ctx context.Context) {
	v.byDevice, v.unseen = map[string][]api.Job{}, nil
	for _, device := range []string{v.twin.Name, v.self.Name} {
		v.follow(ctx, device, api.FollowJobs, api.JobsRequest{}, func(jobs []api.Job) { v.take(device, jobs) }, func(err error) {
			v.unseen = err
			v.take(device, nil)
		})
	}
}

// take puts those that run first, and then the newest.
func (v *jobsView) take(device string, jobs []api.Job) {
	v.byDevice[device] = jobs
	var all []placedJob
	for device, jobs := range v.byDevice {
		for _, job := range jobs {
			all = append(all, placedJob{job, device})
		}
	}
	rank := map[bool]int{false: 1}
	slices.SortFunc(all, func(a, b placedJob) int {
		return cmp.Or(rank[a.Running()]-rank[b.Running()], b.Started.Compare(a.Started))
	})
	atTop := v.list.at == 0 && len(v.list.items) > 0 && !v.list.items[0].Running()
	if v.list.set(all); atTop {
		v.list.at = 0
	}
}

func (m *model) runKey() binding {
	return key("r", "run a command", func() {
		m.askFor("Run on "+m.twin.Name, "Type a command, such as uname -a.", "", func(command string) {
			if command != "" {
				m.handOver(true, "run", "-t", "--", command)
			}
		})
	})
}

func (v *jobsView) keys() (keys []binding) {
	if job, some := v.list.picked(); some {
		// What is no live terminal would be gone from the screen before it could be read.
		pause := !job.Running() || !job.Terminal
		keys = append(v.list.keys(), key("enter", "attach", func() { v.handOver(pause, "attach", job.device, job.ID) }))
		if job.Running() {
			keys = append(keys, key("w", "watch", func() { v.handOver(pause, "attach", job.device, job.ID, "--watch") }), key("x", "kill", func() {
				v.confirm("Kill "+job.ID+" on "+job.device+"?", job.Command, "kill", func() {
					v.act(job.device, api.Kill, api.JobRequest{Job: job.ID}, func(ended api.Job) { v.tell(ended.ID + " has ended: " + ended.Describe()) })
				})
			}))
		}
	}
	return append(keys, v.runKey(), key("o", "open a shell", func() { v.handOver(false, "shell") }))
}

func (v *jobsView) draw(width, height int) []string {
	job, some := v.list.picked()
	if !some {
		lines := v.prose(width, "Nothing is running.", "Press r to run a command on "+v.twin.Name+", or o for a shell there that lasts.")
		if v.unseen != nil {
			lines = append([]line{nil}, v.whyUnseen(width-margin)...)
		}
		return v.box(panel{title: "Jobs", lines: lines}, width, height)
	}
	return split(width, height, 7, func(width, height int) []string {
		return v.box(table(v.theme, &v.list.cursor, v.list.items, "Jobs", "ID\tON\tSTATE\tBY\tCOMMAND", height, func(job placedJob) line {
			return line{{job.ID, v.dim}, plain(job.device), v.state(job.Job), plain(string(job.Who)), plain(job.Title())}
		}), width, height)
	}, func(width, height int) []string {
		return v.box(panel{title: job.ID, lines: append(v.whyUnseen(width-margin), v.details(job, width-margin)...)}, width, height)
	})
}

func (v *jobsView) whyUnseen(width int) []line {
	if v.unseen == nil {
		return nil
	}
	return wrap(span{"The jobs of " + v.twin.Name + " cannot be seen: " + explain(v.unseen), v.bad}, width)
}

func (v *jobsView) state(job api.Job) span {
	switch {
	case job.Running():
		return span{job.Describe(), v.good}
	case job.Failure != nil || job.Exit != nil && job.Exit.Status != 0:
		return span{job.Describe(), v.bad}
	default:
		return span{job.Describe(), v.dim}
	}
}

func (v *jobsView) details(job placedJob, width int) []line {
	when := fmt.Sprintf("%s, as process %d", text.Clock(job.Started), job.PID)
	if !job.Running() {
		when = fmt.Sprintf("%s, and took %s", text.Clock(job.Started), job.Ended.Sub(job.Started).Round(time.Millisecond))
	}
	lines := append(v.field("started", plain(when), width), v.field("in", plain(string(job.Cwd)), width)...)
	if job.Failure != nil {
		lines = append(lines, v.field("ended", span{job.Failure.Message, v.bad}, width)...)
	} else if job.Running() && job.Terminal {
		lines = append(lines, v.field("control", plain(cmp.Or(string(job.Driver), "nobody")+" has it; once attached, Ctrl-] d comes back here"), width)...)
	}
	return append(lines, v.field("command", plain(job.Command), width)...)
}

package service

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"ibeji/internal/api"
	"ibeji/internal/event"
	"ibeji/internal/gate"
	"ibeji/internal/job"
	"ibeji/internal/op"
)

// registerJobs adds what is done to jobs that have been started. Which capability that
// needs depends on whose they are, and so is asked once the caller is known.
func (c Commands) registerJobs(table *op.Table) {
	table.Gated(api.Jobs, onJobs(func(ctx context.Context, call op.Call, request api.JobsRequest) ([]api.Job, error) {
		return c.lister(ctx, call, request)()
	}))
	table.Gated(api.FollowJobs, onJobs(func(ctx context.Context, call op.Call, request api.JobsRequest) (api.None, error) {
		return follow(ctx, call, c.lister(ctx, call, request))
	}))
	table.Gated(api.Attach, onJobs(c.attach))
	table.Gated(api.Look, onJobs(c.look))
	table.Gated(api.Kill, onJobs(c.ordering("stop", job.Order{})))
	table.Gated(api.Interrupt, onJobs(c.ordering("interrupt", job.Order{Interrupt: true})))
	table.Gated(api.HandBack, onJobs(c.ordering("hand back", job.Order{HandBack: true})))
}

func onJobs[Request, Reply any](do func(context.Context, op.Call, Request) (Reply, error)) func(Request) (op.Plan[Reply], error) {
	return func(request Request) (op.Plan[Reply], error) {
		return op.Plan[Reply]{
			Action: gate.Action{Needs: []api.Capability{api.CanRead}, GuestNeeds: []api.Capability{api.CanWatch}, Standing: true},
			Do:     func(ctx context.Context, call op.Call) (Reply, error) { return do(ctx, call, request) },
		}, nil
	}
}

// asker names the caller, whichever machine it is on.
func (c Commands) asker(call op.Call) api.Asker {
	return cmp.Or(call.Who, api.NewAsker(call.Agent, c.Machine))
}

// owns reports whether a job is the asker's own. A person's include those of their machine's agents.
func owns(who api.Asker, record job.Record) bool {
	_, machine := record.Who.Split()
	return who == record.Who || who == api.Asker(machine)
}

// lister passes the gate, and returns what reads the jobs that the caller may see.
func (c Commands) lister(ctx context.Context, call op.Call, request api.JobsRequest) (read func() ([]api.Job, error)) {
	var refusal error
	if request.All {
		_, refusal = call.Admit(gate.Action{Needs: []api.Capability{api.CanWatch}, Summary: "list everyone's jobs and shells here"})
	}
	return func() ([]api.Job, error) {
		if refusal != nil {
			return nil, refusal
		}
		all := request.All || call.Who == "" || c.Gate.Lets(call.Who, api.CanWatch)
		jobs := []api.Job{}
		for _, record := range c.Jobs.List(ctx) {
			if (all || owns(call.Who, record)) && !hiddenFrom(call.Who, record.Who) {
				jobs = append(jobs, asSeenBy(call.Who, record.Job))
			}
		}
		return jobs, nil
	}
}

// hiddenFrom reports whether both are guests, and not the same one.
func hiddenFrom(viewer, other api.Asker) bool {
	return viewer.Guest() != "" && other.Guest() != "" && viewer.Guest() != other.Guest()
}

const anotherGuest api.Asker = "another guest"

func asSeenBy(viewer api.Asker, job api.Job) api.Job {
	if hiddenFrom(viewer, job.Driver) {
		job.Driver = anotherGuest
	}
	return job
}

// viewFor keeps other guests' names out of what a viewer is told.
func viewFor(call op.Call) api.Streams {
	streams := call.Streams
	if call.Who.Guest() != "" {
		streams.Event = api.OnEvent(func(event api.JobEvent) error {
			event.Driver = asSeenBy(call.Who, api.Job{Driver: event.Driver}).Driver
			return call.Emit(event)
		})
	}
	return streams
}

func (c Commands) find(ctx context.Context, call op.Call, name string) (job.Handle, job.Record, error) {
	handle, record, found := c.Jobs.Find(ctx, name)
	if !found || hiddenFrom(call.Who, record.Who) {
		return nil, record, api.Errorf(api.NotFound, "%s has no job or shell %q", c.Machine, name).Hintf("`ibeji ps %s` lists them", c.Machine)
	}
	return handle, record, nil
}

func jobAction(verb string, record job.Record, needs ...api.Capability) gate.Action {
	return gate.Action{Needs: needs, Summary: verb + " the job " + record.ID + " of " + string(record.Who) + ": " + record.Command}
}

// admitViewer passes the gate for seeing a job and, if the viewer types, for that too.
func admitViewer(call op.Call, record job.Record, types bool) error {
	action := jobAction("watch", record, api.CanWatch)
	switch {
	case owns(call.Who, record) && !types:
		return nil
	case owns(call.Who, record):
		// Typing into it is part of what was approved, until that is denied.
		action = jobAction("take control of", record, api.CanRun)
		action.Standing = true
	case types:
		action = jobAction("take control of", record, api.CanWatch, api.CanControl)
		action.AddDetail("grants", "all that can be done by typing there")
	}
	// An agent comes back for each look, and a person after each lost link.
	action.Topic = action.Summary
	action.AddDetail("lasts", fmt.Sprintf("until it has been left alone for %.0f minutes", gate.TopicTime.Minutes()))
	_, err := call.Admit(action)
	if types && api.Is(err, api.Denied) {
		return api.AsError(err).Hintf("to look without typing, add --watch; %s", api.AsError(err).Hint)
	}
	return err
}

// stayUntil returns when a viewer has to go, or the zero time if it need not.
func stayUntil(call op.Call, stay api.Duration) time.Time {
	if until := time.Now().Add(time.Duration(stay)); stay > 0 && (call.Due.IsZero() || until.Before(call.Due)) {
		return until
	}
	return call.Due
}

func (c Commands) look(ctx context.Context, call op.Call, request api.ScreenRequest) (api.Screen, error) {
	handle, record, err := c.find(ctx, call, request.Job)
	if err == nil {
		err = admitViewer(call, record, request.Keys != "" && record.TakesKeys && record.Running())
	}
	if err != nil {
		return api.Screen{}, err
	}
	if request.For > 0 {
		request.For = api.Duration(max(time.Until(stayUntil(call, request.For)), 0))
	}
	screen, err := handle.Look(ctx, job.Glance{ScreenRequest: request, Who: c.asker(call)})
	screen.Job = asSeenBy(call.Who, screen.Job)
	return screen, err
}

func (c Commands) attach(ctx context.Context, call op.Call, request api.AttachRequest) (api.Exit, error) {
	handle, record, err := c.find(ctx, call, request.Job)
	types := !request.Watch && record.TakesKeys && record.Running()
	if err == nil {
		err = admitViewer(call, record, types)
	}
	if err != nil {
		return api.Exit{}, err
	}
	who := c.asker(call)
	visit := job.Visit{AttachRequest: request, Who: who, Caller: request.Resume && record.Who == who && !record.Detached, Resumable: true}
	visit.MayDrive, visit.Until = types || call.Who == "" || owns(who, record), stayUntil(call, request.For)
	exit, err := handle.View(ctx, visit, viewFor(call))
	if api.Is(err, api.Unreachable) && record.Detached {
		// This daemon is stopping, and the job is not.
		cut := *api.AsError(err)
		cut.Cut = true
		return exit, &cut
	} else if err != nil || !visit.Caller && !request.BringHome || who.Guest() != "" {
		return exit, err
	}
	return c.bringHome(ctx, call, record.Wait, exit)
}

func (c Commands) ordering(verb string, order job.Order) func(context.Context, op.Call, api.JobRequest) (api.Job, error) {
	return func(ctx context.Context, call op.Call, request api.JobRequest) (api.Job, error) {
		handle, record, err := c.find(ctx, call, request.Job)
		if err == nil && !owns(call.Who, record) {
			_, err = call.Admit(jobAction(verb, record, api.CanControl))
		}
		if err == nil {
			record, err = handle.Obey(ctx, job.Order{Who: c.asker(call), HandBack: order.HandBack, Interrupt: order.Interrupt})
		}
		return asSeenBy(call.Who, record.Job), err
	}
}

func (c Commands) withdrawn(record job.Record) error {
	return c.Gate.Withdrawn(record.Who, record.Leave)
}

// HoldJobsToAccess ends each job that is no longer allowed, until ctx ends. A job outlives
// the call that started it, and so the gate's own watch on that.
func (c Commands) HoldJobsToAccess(ctx context.Context, events *event.Hub) {
	events.Follow(ctx, func(event api.Event) {
		if event.Kind == api.AccessChanged || event.Kind == api.Ready {
			c.Jobs.Review(c.withdrawn)
		}
	})()
}

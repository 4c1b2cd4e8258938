package service

import (
	"cmp"
	"context"
	"slices"

	"ibeji/internal/api"
	"ibeji/internal/event"
	"ibeji/internal/gate"
	"ibeji/internal/job"
	"ibeji/internal/op"
)

// registerJobs adds what is done to jobs that have been started. Which capability that
// needs depends on whose they are, and so is asked once the caller is known.
func (c Commands) registerJobs(table *op.Table) {
	op.Gated(table, api.Jobs, onJobs(c.list))
	op.Gated(table, api.Attach, onJobs(c.attach))
	op.Gated(table, api.Kill, onJobs(c.ordering("stop", job.Order{})))
	op.Gated(table, api.HandBack, onJobs(c.ordering("hand back", job.Order{HandBack: true})))
}

func onJobs[Request, Reply any](do func(context.Context, op.Call, Request) (Reply, error)) func(Request) (op.Plan[Reply], error) {
	return func(request Request) (op.Plan[Reply], error) {
		return op.Plan[Reply]{
			Action: gate.Action{Needs: []api.Capability{api.CanRead}, Standing: true},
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

func (c Commands) list(ctx context.Context, call op.Call, request api.JobsRequest) ([]api.Job, error) {
	if request.All {
		if _, err := call.Admit(gate.Action{Needs: []api.Capability{api.CanWatch}, Summary: "list everyone's jobs and shells here"}); err != nil {
			return nil, err
		}
	}
	all := request.All || call.Who == "" || c.Gate.Lets(call.Who, api.CanWatch)
	jobs := []api.Job{}
	for _, record := range c.Jobs.List(ctx) {
		if all || owns(call.Who, record) {
			jobs = append(jobs, record.Job)
		}
	}
	return jobs, nil
}

// reach finds a job, and passes the gate for it. needs is what another's job would take.
func (c Commands) reach(ctx context.Context, call op.Call, name, verb string, needs ...api.Capability) (job.Handle, job.Record, error) {
	handle, record, found := c.Jobs.Find(ctx, name)
	if !found {
		return nil, record, api.Errorf(api.NotFound, "%s has no job or shell %q", c.Machine, name).Hintf("`ibeji ps %s` lists them", c.Machine)
	}
	action := gate.Action{Needs: needs, Summary: verb + " the job " + record.ID + " of " + string(record.Who) + ": " + record.Command}
	if owns(call.Who, record) {
		if !slices.Contains(needs, api.CanWatch) || !slices.Contains(needs, api.CanControl) || !record.Running() {
			return handle, record, nil
		}
		// Typing into it is part of what was approved, until that is denied.
		action.Needs, action.Standing = []api.Capability{api.CanRun}, true
	} else if len(needs) > 1 {
		action.AddDetail("grants", "all that can be done by typing there")
	}
	_, err := call.Admit(action)
	return handle, record, err
}

func (c Commands) attach(ctx context.Context, call op.Call, request api.AttachRequest) (api.Exit, error) {
	verb, needs := "watch", []api.Capability{api.CanWatch}
	if _, record, _ := c.Jobs.Find(ctx, request.Job); !request.Watch && record.TakesKeys && record.Running() {
		verb, needs = "take control of", append(needs, api.CanControl)
	}
	handle, record, err := c.reach(ctx, call, request.Job, verb, needs...)
	if err != nil {
		return api.Exit{}, err
	}
	who := c.asker(call)
	visit := job.Visit{AttachRequest: request, Who: who, Caller: request.Resume && record.Who == who && !record.Detached, Resumable: true}
	visit.MayDrive = len(needs) > 1 || call.Who == "" || owns(who, record)
	exit, err := handle.View(ctx, visit, call.Streams)
	if api.Is(err, api.Unreachable) && record.Detached {
		// This daemon is stopping, and the job is not.
		cut := *api.AsError(err)
		cut.Cut = true
		return exit, &cut
	} else if err != nil || !visit.Caller {
		return exit, err
	}
	return c.bringHome(ctx, call, record.Wait, exit)
}

func (c Commands) ordering(verb string, order job.Order) func(context.Context, op.Call, api.JobRequest) (api.Job, error) {
	return func(ctx context.Context, call op.Call, request api.JobRequest) (api.Job, error) {
		handle, record, err := c.reach(ctx, call, request.Job, verb, api.CanControl)
		if err == nil {
			record, err = handle.Obey(ctx, job.Order{Who: c.asker(call), HandBack: order.HandBack})
		}
		return record.Job, err
	}
}

// HoldJobsToAccess ends each job that is no longer allowed, until ctx ends. A job outlives
// the call that started it, and so the gate's own watch on that.
func (c Commands) HoldJobsToAccess(ctx context.Context, events *event.Hub) {
	review := func() {
		c.Jobs.Review(func(record job.Record) error { return c.Gate.Withdrawn(record.Who, record.Leave) })
	}
	// Listening again makes up for events that were missed.
	for ctx.Err() == nil {
		listener := events.Listen()
		review()
		_ = listener.Each(ctx, func(event api.Event) error {
			if event.Kind == api.AccessChanged {
				review()
			}
			return nil
		})
		listener.Close()
	}
}

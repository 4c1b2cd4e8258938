package service

import (
	"context"
	"fmt"
	"sync"

	"ibeji/internal/api"
	"ibeji/internal/op"
	"ibeji/internal/space"
)

// Spaces adds, shows and steers this machine's spaces.
type Spaces struct {
	Manager *space.Manager
}

// Register adds the operations to a table.
func (s Spaces) Register(table *op.Table) {
	table.Query(api.Spaces, s.list)
	table.Change(api.AddSpace, func(request api.AddSpaceRequest) string {
		return "add a space, and so read and change all in " + request.Describe()
	}, s.add)
	table.Query(api.WaitSpace, acting(s, func(ctx context.Context, _ op.Call, one *space.Space) error { return one.Barrier(ctx, space.Wait{}) }))
	table.Change(api.PauseSpace, nil, acting(s, func(_ context.Context, _ op.Call, one *space.Space) error { return one.Pause() }))
	table.Change(api.ResumeSpace, func(request api.SpaceRequest) string { return "resume the space " + request.Name },
		acting(s, func(ctx context.Context, call op.Call, one *space.Space) error {
			return one.Resume(ctx, callerOf(call))
		}))
	table.Change(api.RemoveSpace, nil, acting(s, func(ctx context.Context, _ op.Call, one *space.Space) error { return one.Remove(ctx) }))

	table.Query(api.SpaceLog, s.named(func(one *space.Space, _ context.Context, request api.SpaceRequest) ([]api.Activity, error) {
		return one.Log(request.Last)
	}))
	table.Query(api.Conflicts, s.current((*space.Space).Conflicts))
	table.Query(api.Diff, s.current((*space.Space).Diff))
	table.Query(api.Trash, s.current((*space.Space).Trash))
	table.Change(api.Promote, nil, s.named((*space.Space).Promote))
	table.Change(api.Discard, nil, s.named((*space.Space).Discard))
	table.Change(api.Restore, nil, s.named((*space.Space).Restore))
	s.registerForTwin(table)
}

type spaceHandler[Reply any] = func(context.Context, op.Call, api.SpaceRequest) (Reply, error)

func callerOf(call op.Call) space.Caller { return space.Caller{Agent: call.Agent, Notice: call.Notice} }

// named makes a handler of a space's method.
func (s Spaces) named[Reply any](method func(*space.Space, context.Context, api.SpaceRequest) (Reply, error)) spaceHandler[Reply] {
	return func(ctx context.Context, _ op.Call, request api.SpaceRequest) (reply Reply, err error) {
		one, err := s.Manager.Named(request.Name)
		if err != nil {
			return reply, err
		}
		return method(one, ctx, request)
	}
}

// current is named for a report, which should not lag behind a save just made.
func (s Spaces) current[Reply any](method func(*space.Space, api.SpaceRequest) (Reply, error)) spaceHandler[Reply] {
	return s.named(func(one *space.Space, ctx context.Context, request api.SpaceRequest) (Reply, error) {
		one.CatchUp(ctx)
		return method(one, request)
	})
}

// acting makes a handler that acts on a space, and replies with its status.
func acting(s Spaces, act func(context.Context, op.Call, *space.Space) error) spaceHandler[api.Space] {
	return func(ctx context.Context, call op.Call, request api.SpaceRequest) (api.Space, error) {
		one, err := s.Manager.Named(request.Name)
		if err != nil {
			return api.Space{}, err
		}
		err = act(ctx, call, one)
		return one.Status(), err
	}
}

func (s Spaces) list(ctx context.Context, _ op.Call, request api.SpacesRequest) ([]api.Space, error) {
	all := s.Manager.All()
	statuses := make([]api.Space, len(all))
	var asking sync.WaitGroup
	for i, one := range all {
		asking.Go(func() {
			var note string
			if request.Fresh {
				one.Refresh(ctx)
				note = one.CompareCommits(ctx)
			}
			if statuses[i] = one.Status(); note != "" {
				statuses[i].Notes = append(statuses[i].Notes, note)
			}
		})
	}
	asking.Wait()
	return statuses, nil
}

func (s Spaces) add(ctx context.Context, call op.Call, request api.AddSpaceRequest) (api.Space, error) {
	one, err := s.Manager.Add(ctx, callerOf(call), request)
	if err != nil {
		return api.Space{}, err
	}
	stopProgress := every(ctx, progressEvery, func() { _ = call.Emit(one.Status()) })
	err = one.Barrier(ctx, space.Wait{AllowConflicts: true, Durable: true})
	stopProgress()
	status := one.Status()
	switch {
	case api.Is(err, api.Differs):
		_ = one.Remove(ctx)
		return status, err
	case err != nil && status.State != api.Stuck:
		failure := api.AsError(err)
		return status, api.Errorf(failure.Code, "the space is added, and goes on by itself, but %s", failure.Message).Hintf("%s", failure.Hint)
	}
	for _, note := range []string{one.LeftBehind(ctx), one.CompareCommits(ctx)} {
		if note != "" {
			status.Notes = append(status.Notes, note)
		}
	}
	if status.Conflicts > 0 {
		status.Notes = append(status.Notes, fmt.Sprintf("files that differed are now conflicts: see `ibeji space conflicts %s`", status.Name))
	}
	return status, nil
}

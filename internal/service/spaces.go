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
	op.Query(table, api.Spaces, s.list)
	op.Change(table, api.AddSpace, func(request api.AddSpaceRequest) string {
		return "add a space, and so read and change all in " + request.Describe()
	}, s.add)
	op.Query(table, api.WaitSpace, acting(s, func(ctx context.Context, _ op.Call, one *space.Space) error { return one.Barrier(ctx, space.Wait{}) }))
	op.Change(table, api.PauseSpace, nil, acting(s, func(_ context.Context, _ op.Call, one *space.Space) error { return one.Pause() }))
	op.Change(table, api.ResumeSpace, func(request api.SpaceRequest) string { return "resume the space " + request.Name },
		acting(s, func(ctx context.Context, call op.Call, one *space.Space) error {
			return one.Resume(ctx, callerOf(call))
		}))
	op.Change(table, api.RemoveSpace, nil, acting(s, func(ctx context.Context, _ op.Call, one *space.Space) error { return one.Remove(ctx) }))

	op.Query(table, api.SpaceLog, named(s, func(one *space.Space, _ context.Context, request api.SpaceRequest) ([]api.Activity, error) {
		return one.Log(request.Last)
	}))
	op.Query(table, api.Conflicts, current(s, (*space.Space).Conflicts))
	op.Query(table, api.Diff, current(s, (*space.Space).Diff))
	op.Query(table, api.Trash, current(s, (*space.Space).Trash))
	op.Change(table, api.Promote, nil, named(s, (*space.Space).Promote))
	op.Change(table, api.Discard, nil, named(s, (*space.Space).Discard))
	op.Change(table, api.Restore, nil, named(s, (*space.Space).Restore))
	s.registerForTwin(table)
}

type spaceHandler[Reply any] = func(context.Context, op.Call, api.SpaceRequest) (Reply, error)

func callerOf(call op.Call) space.Caller { return space.Caller{Agent: call.Agent, Notice: call.Notice} }

// named makes a handler of a space's method.
func named[Reply any](s Spaces, method func(*space.Space, context.Context, api.SpaceRequest) (Reply, error)) spaceHandler[Reply] {
	return func(ctx context.Context, _ op.Call, request api.SpaceRequest) (reply Reply, err error) {
		one, err := s.Manager.Named(request.Name)
		if err != nil {
			return reply, err
		}
		return method(one, ctx, request)
	}
}

// current is named for a report, which should not lag behind a save just made.
func current[Reply any](s Spaces, method func(*space.Space, api.SpaceRequest) (Reply, error)) spaceHandler[Reply] {
	return named(s, func(one *space.Space, ctx context.Context, request api.SpaceRequest) (Reply, error) {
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

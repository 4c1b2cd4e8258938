package space

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"ibeji/internal/api"
	"ibeji/internal/text"
	spacesync "ibeji/sync"
	"ibeji/sync/plan"
)

// Wait says what a barrier is to wait for.
type Wait struct {
	AllowConflicts bool
	// Durable also waits for both disks, and OwnChanges only for what was changed on this machine.
	Durable, OwnChanges bool
}

// Barrier returns nil once every change made on either machine before the call is on both.
func (s *Space) Barrier(ctx context.Context, wait Wait) error {
	err := s.passBarrier(ctx, wait)
	switch {
	case err == nil && !wait.AllowConflicts:
		return s.checkConflicts()
	case err == nil, api.Is(err, api.Differs):
		return err
	case api.Is(context.Cause(ctx), api.Deadline):
		return api.Errorf(api.Deadline, "the time allowed ran out while %s was syncing with %s", s.Name, s.manager.twinName()).Hintf("give a longer --timeout, or see `ibeji space list`")
	case ctx.Err() != nil:
		return context.Cause(ctx)
	default:
		failure := api.AsError(err)
		return api.Errorf(api.NotSynced, "%s is not in sync: %s", s.Name, failure.Message).Hintf("%s", failure.Hint)
	}
}

// passBarrier fails only for a reason that an attempt begun after it has confirmed.
func (s *Space) passBarrier(ctx context.Context, wait Wait) error {
	m := s.manager
	m.mu.Lock()
	wanted := s.begun + 1
	m.mu.Unlock()
	for sessions := 0; ; {
		m.mu.Lock()
		session, changed, problem, tried := s.session, s.changed, s.problem, s.failed >= wanted
		m.mu.Unlock()
		switch {
		case session != nil:
			err := session.Barrier(ctx, spacesync.Wait{Durable: wait.Durable, OwnChanges: wait.OwnChanges})
			// A session that was only cut off is worth one more.
			if sessions++; err == nil || ctx.Err() != nil || api.Is(err, api.NotSynced) || api.Is(err, api.Differs) || sessions == 2 {
				return err
			}
		case tried && problem != nil && !errors.Is(problem, errReplaced):
			return problem
		default:
			s.Wake()
		}
		select {
		case <-changed:
		case <-s.ctx.Done():
			return api.Errorf(api.NotSynced, "it has been removed, or the daemon is stopping").Hintf("see `ibeji space list`")
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (s *Space) checkConflicts() error {
	copies := s.conflictCopies()
	if len(copies) == 0 {
		return nil
	}
	listed := strings.Join(copies[:min(len(copies), 3)], ", ")
	which, _ := plan.Original(copies[0])
	if which = text.Quote(which); len(copies) > 1 {
		which = "--all"
	}
	if len(copies) > 3 {
		listed += fmt.Sprintf(" and %d more", len(copies)-3)
	}
	names := s.machines()
	return api.Errorf(api.SyncConflict, "%s was changed on both machines, which left %s", s.Name, listed).
		Hintf("see `ibeji space diff %s`; keep %s's with `ibeji space discard %[1]s %[3]s`, or %[4]s's with `ibeji space promote %[1]s %[3]s`",
			s.Name, names[plan.Master], which, names[plan.Replica])
}

const refreshTime = 500 * time.Millisecond

// Refresh gives a space a moment to catch up, or to connect, before its status is shown.
func (s *Space) Refresh(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, refreshTime)
	defer cancel()
	_ = s.passBarrier(ctx, Wait{})
}

// CatchUp waits a little for a space that is connected, and reports nothing: what
// is not in sync shows in its state.
func (s *Space) CatchUp(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, tellTime)
	defer cancel()
	if session, _, _ := s.current(); session != nil {
		_ = session.Barrier(ctx, spacesync.Wait{})
	}
}

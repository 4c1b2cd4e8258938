package space

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"ibeji/internal/api"
	"ibeji/internal/text"
	spacesync "ibeji/sync"
	"ibeji/sync/ignore"
	"ibeji/sync/plan"
)

// tellTime bounds a word with the twin that nothing depends on.
const tellTime = 3 * time.Second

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

// Pause stops sync until Resume, across restarts too.
func (s *Space) Pause() error {
	err := s.manager.update(func() { s.Paused = true })
	s.takeTurn()
	defer s.turn.Unlock()
	problem := s.ready()
	s.change(func() { s.problem = problem })
	return err
}

// ResumeHere ends a pause on this machine, and accepts a root that has halted it.
func (s *Space) ResumeHere() error {
	if err := s.manager.update(func() { s.Paused = false }); err != nil {
		return err
	}
	defer s.Wake()
	s.takeTurn()
	defer s.turn.Unlock()
	err := s.ready()
	if api.Is(err, api.Halted) {
		err = s.folder.Accept()
	}
	return err
}

// Resume also asks the twin to, if the stop is on its side.
func (s *Space) Resume(ctx context.Context, caller Caller) error {
	if err := s.ResumeHere(); err != nil {
		return err
	}
	err := s.passBarrier(ctx, Wait{})
	if api.Is(err, api.Paused) || api.Is(err, api.Halted) {
		if _, err := ask(ctx, s.manager, caller, api.UnhaltSpace, s.ref()); err != nil {
			return err
		}
		// What else may be wrong shows in the space's state.
		_ = s.passBarrier(ctx, Wait{})
	}
	return nil
}

// Remove ends the space on both machines. A twin that is away finds out on its return.
func (s *Space) Remove(ctx context.Context) error {
	err := s.Forget()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tellTime)
	defer cancel()
	_, _ = ask(ctx, s.manager, Caller{}, api.ForgetSpace, s.ref())
	return err
}

// Forget ends the space on this machine. It touches none of its files, and keeps its trash.
func (s *Space) Forget() error {
	m := s.manager
	var stopped chan struct{}
	err := m.update(func() {
		m.spaces = slices.DeleteFunc(m.spaces, func(other *Space) bool { return other == s })
		if stopped = s.stopped; s.stop != nil {
			s.stop()
		}
	})
	if stopped != nil {
		<-stopped
	}
	for _, name := range []string{"journal", "staging", "cookies", "log"} {
		err = errors.Join(err, os.RemoveAll(s.statePath(name)))
	}
	// These go only if they are empty.
	_, _ = os.Remove(s.statePath("trash")), os.Remove(s.statePath())
	return err
}

// Half is what the twin may know of the folder here.
func (s *Space) Half() api.SpaceHalf {
	half := api.SpaceHalf{Path: s.Root, Commit: ignore.Repository(s.Root).Head()}
	if f := s.opened(); f != nil {
		secrets := f.IgnoredSecrets()
		half.Secrets = api.Strings[api.Raw](secrets[:min(len(secrets), 100)])
	}
	return half
}

func (s *Space) twinsHalf(ctx context.Context) api.SpaceHalf {
	if session, _, _ := s.current(); session == nil {
		return api.SpaceHalf{}
	}
	ctx, cancel := context.WithTimeout(ctx, tellTime)
	defer cancel()
	half, _ := ask(ctx, s.manager, Caller{}, api.AskSpace, s.ref())
	return half
}

// CompareCommits returns a remark if both folders are clones, on different commits.
func (s *Space) CompareCommits(ctx context.Context) string {
	ours := ignore.Repository(s.Root).Head()
	if ours == "" {
		return ""
	}
	theirs := s.twinsHalf(ctx).Commit
	if theirs == "" || theirs == ours {
		return ""
	}
	return fmt.Sprintf("commits do not sync: %s is on %.8s on %s, and on %.8s on %s", s.Name, ours, s.manager.Machine, theirs, s.manager.twinName())
}

// AboutGit returns a remark for a git command that runs here, if it will not see the twin's commits.
func (s *Space) AboutGit(ctx context.Context) string {
	if _, err := os.Lstat(filepath.Join(string(s.Root), ".git")); err == nil || s.twinsHalf(ctx).Commit == "" {
		return s.CompareCommits(ctx)
	}
	return fmt.Sprintf(".git does not sync, so %s is not a repository on %s: use git on %s", s.Name, s.manager.Machine, s.manager.twinName())
}

// LeftBehind returns a remark on the master's ignored secrets, if it has any.
func (s *Space) LeftBehind(ctx context.Context) string {
	half := s.Half()
	if !s.Master {
		half = s.twinsHalf(ctx)
	}
	if len(half.Secrets) == 0 {
		return ""
	}
	return fmt.Sprintf("these are ignored, and stay on %s: %s; `ibeji cp` copies one that is needed on both",
		s.machines()[plan.Master], strings.Join(api.Strings[string](half.Secrets), ", "))
}

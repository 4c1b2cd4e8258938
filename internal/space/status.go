package space

import (
	"errors"
	"os"
	"path/filepath"

	"ibeji/internal/api"
	"ibeji/sync/folder"
	"ibeji/sync/watch"
)

func (s *Space) opened() *folder.Folder {
	s.manager.mu.Lock()
	defer s.manager.mu.Unlock()
	return s.folder
}

// Status says how the space is doing.
func (s *Space) Status() api.Space {
	status := api.Space{
		Name: s.Name, Path: s.Root, Twin: s.manager.twinName(), TwinPath: s.TwinRoot, Master: s.Master, Mirror: s.Mirror,
		Conflicts: len(s.conflictCopies()), Problems: []api.PathProblem{}, Notes: []string{},
	}
	if f := s.opened(); f != nil {
		progress, held := f.Progress(), f.Census()
		status.Files, status.Bytes = max(held.Files, progress.Arrived.Files), max(held.Bytes, progress.Arrived.Bytes)
		status.Sent, status.ToSend = progress.Done, progress.Total
		if trouble := f.Trouble(); trouble != nil {
			status.Notes = append(status.Notes, "changes are found by polling, since "+trouble.Error())
		}
	}
	session, _, problem := s.current()
	if session == nil {
		if status.State = stateWithout(problem); status.State != api.Syncing {
			status.Reason = api.AsError(problem)
		}
		return status
	}
	live, machines := session.Status(), s.machines()
	status.ProblemCount = live.ProblemCount
	for _, each := range live.Problems {
		status.Problems = append(status.Problems, api.PathProblem{Path: api.Raw(each.Path), Machine: machines[each.Side%2], Reason: each.Reason, Blocks: each.Blocks})
	}
	switch {
	case live.Busy:
		status.State = api.Syncing
	case status.Conflicts > 0:
		status.State = api.InConflict
	case len(live.Problems) > 0 && live.Problems[0].Blocks:
		status.State = api.Stuck
	default:
		status.State = api.InSync
	}
	return status
}

// stateWithout is the state of a space that has no session, for this reason.
func stateWithout(problem error) api.SpaceState {
	switch {
	case problem == nil, errors.Is(problem, errReplaced), api.Is(problem, api.Busy):
		return api.Syncing
	case api.Is(problem, api.Paused):
		return api.SyncPaused
	case api.AsError(problem).Code.ExitStatus() == api.Unreachable.ExitStatus():
		return api.Offline
	default:
		return api.SyncHalted
	}
}

func (s *Space) transferring() bool {
	session, _, _ := s.current()
	return session != nil && session.Status().Busy
}

// WatchTroubles says why changes have to be polled for: in each space where they do, or would in a new one.
func (m *Manager) WatchTroubles() (troubles map[string]error) {
	troubles = map[string]error{}
	for _, s := range m.All() {
		if f := s.opened(); f != nil && f.Trouble() != nil {
			troubles[s.Name] = f.Trouble()
		}
	}
	scratch, err := os.MkdirTemp(string(m.Dir), "watch-")
	if err != nil || len(troubles) > 0 {
		os.Remove(scratch)
		return troubles
	}
	defer os.RemoveAll(scratch)
	trial := watch.New(systemWatcher, scratch, filepath.Join(scratch, "cookies"))
	defer trial.Close()
	if trial.Add("", 1, false); trial.Trouble() != nil {
		troubles["a new space"] = trial.Trouble()
	}
	return troubles
}

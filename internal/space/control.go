package space

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"ibeji/internal/api"
)

// tellTime bounds a word with the twin that nothing depends on.
const tellTime = 3 * time.Second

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
		if _, err := s.manager.ask(ctx, caller, api.UnhaltSpace, s.ref()); err != nil {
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
	_, _ = s.manager.ask(ctx, Caller{}, api.ForgetSpace, s.ref())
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

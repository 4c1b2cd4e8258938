package space

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"

	"ibeji/internal/api"
	"ibeji/internal/gate"
	"ibeji/internal/host"
	spacesync "ibeji/sync"
	"ibeji/sync/folder"
	"ibeji/sync/plan"
)

const (
	// recheckEvery paces the look at a root that has halted the space here.
	recheckEvery = time.Second
	// Other failures are tried again after a pause that doubles up to the longest.
	firstPause, longestPause = 100 * time.Millisecond, 30 * time.Second
	// connectTime is how long a replica waits for a master that it has woken.
	connectTime = 10 * time.Second
)

// Use is what the twin's part in a space needs of the gate.
var Use = gate.Action{Needs: []api.Capability{api.CanRead}, Standing: true}

var errReplaced = errors.New("the session was ended to make way for another")

// Space is one space, and the goroutine that keeps it connected.
type Space struct {
	Record
	manager *Manager
	feed    feed
	wake    chan struct{}
	ctx     context.Context
	stop    context.CancelFunc
	stopped chan struct{}

	// turn is held by whoever uses the folder.
	turn sync.Mutex
	// trashed is about how many bytes have gone to the trash since trashFilled was last told.
	trashed     int64
	trashFilled chan struct{}

	// The manager's lock guards these. offered is set until the twin has agreed.
	offered    bool
	folder     *folder.Folder
	session    *spacesync.Session
	endSession context.CancelCauseFunc
	// problem says why there is no session.
	problem error
	// Attempts are counted, so that a barrier can wait for one that began after it.
	begun, failed int
	// changed is closed and replaced whenever any of the above changes.
	changed chan struct{}
}

func (m *Manager) newSpace(record Record) *Space {
	return &Space{Record: record, manager: m, wake: make(chan struct{}, 1), trashFilled: make(chan struct{}, 1), changed: make(chan struct{})}
}

func (s *Space) ref() api.SpaceRef { return api.SpaceRef{ID: s.ID, Name: s.Name} }

func (s *Space) statePath(names ...string) string {
	return s.manager.Dir.Path(append([]string{"spaces", s.ID}, names...)...)
}

func (s *Space) side() plan.Side {
	if s.Master {
		return plan.Master
	}
	return plan.Replica
}

func (s *Space) machines() (names [2]string) {
	names[s.side()], names[s.side().Other()] = s.manager.Machine, s.manager.twinName()
	return names
}

func (s *Space) change(apply func()) {
	defer s.manager.publish()
	s.manager.mu.Lock()
	defer s.manager.mu.Unlock()
	apply()
	close(s.changed)
	s.changed = make(chan struct{})
}

// Wake has a space that is not connected try now.
func (s *Space) Wake() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *Space) start() {
	s.change(func() {
		s.ctx, s.stop = context.WithCancel(s.manager.ctx)
		s.stopped = make(chan struct{})
	})
	s.manager.workers.Go(func() {
		defer close(s.stopped)
		defer s.closeFolder()
		s.stayConnected()
	})
	s.manager.workers.Go(s.keepTrashInBounds)
}

func (s *Space) closeFolder() {
	s.takeTurn()
	defer s.turn.Unlock()
	if s.folder != nil {
		s.folder.Close()
	}
	s.feed.close()
}

func (s *Space) stayConnected() {
	for pause := firstPause; s.ctx.Err() == nil; pause = min(2*pause, longestPause) {
		s.change(func() { s.begun++ })
		began := time.Now()
		err := s.Ready()
		if err != nil {
			pause = recheckEvery
		} else if err = s.connect(); time.Since(began) > connectTime {
			pause = firstPause
		}
		if api.Is(err, api.NotFound) {
			s.manager.workers.Go(func() { slog.Info("the twin has removed a space", "space", s.Name, "error", s.Forget()) })
			return
		}
		s.change(func() {
			if s.failed = s.begun; !errors.Is(err, errReplaced) {
				s.problem = err
			}
		})
		select {
		case <-s.ctx.Done():
		case <-s.wake:
			pause = firstPause
		case <-time.After(pause):
		}
	}
}

// Ready says why this side cannot sync, if it cannot.
func (s *Space) Ready() error {
	if !s.turn.TryLock() {
		return nil
	}
	defer s.turn.Unlock()
	return s.ready()
}

// ready needs the turn.
func (s *Space) ready() error {
	m := s.manager
	m.mu.Lock()
	paused, starting := s.Paused, s.ctx == nil
	m.mu.Unlock()
	if starting || s.ctx.Err() != nil {
		return api.Errorf(api.Busy, "the space is starting or stopping on %s", m.Machine).Hintf("wait a moment")
	}
	// A paused space is opened too, for its conflicts and its trash.
	if err := s.openFolder(); err != nil {
		return err
	}
	if paused {
		return api.Errorf(api.Paused, "it is paused on %s", m.Machine).Hintf("run `ibeji space resume %s`", s.Name)
	}
	err := s.folder.Check()
	if api.Is(err, api.Halted) && s.Mirror && s.Master {
		return api.AsError(err).Hintf("put it back, or run `ibeji space resume` to mirror what is there now; nothing comes back from %s", m.twinName())
	}
	return err
}

func (s *Space) openFolder() error {
	if s.folder != nil {
		return nil
	}
	opened, err := folder.Open(folder.Options{
		Root: string(s.Root), State: s.statePath(), Machine: s.manager.Machine, Side: s.side(), Watch: systemWatcher,
		Allows: func(capability api.Capability) bool {
			// The space's approval stands in for a prompt about writing.
			writing := capability == api.CanWrite
			return s.manager.Gate.Allows(gate.Action{Needs: []api.Capability{capability}, Standing: writing})
		},
	})
	if err == nil {
		s.change(func() { s.folder = opened })
	}
	return err
}

// connect returns once a session has ended, or could not begin. The master opens
// it, and a replica asks the master to.
func (s *Space) connect() error {
	if !s.Master {
		return s.awaitMaster()
	}
	m := s.manager
	ctx, pass, err := m.Gate.Admit(s.ctx, gate.Request{Who: api.Asker(m.twinName()), Action: Use})
	if err != nil {
		return err
	}
	defer pass.Release()
	stream, err := m.Twin.Stream(ctx, api.SyncSpace.Header(via, "", s.ref()), nil)
	if err != nil {
		return err
	}
	defer stream.Close()
	return s.Sync(ctx, stream, stream)
}

func (s *Space) awaitMaster() error {
	if session, _, _ := s.current(); session == nil {
		if _, err := s.manager.ask(s.ctx, Caller{}, api.WakeSpace, s.ref()); err != nil {
			return err
		}
	}
	giveUp := time.After(connectTime)
	_, _, before := s.current()
	for connected := false; ; {
		session, changed, problem := s.current()
		if session != nil {
			connected, giveUp = true, nil
		} else if connected || problem != before {
			return problem
		}
		select {
		case <-changed:
		case <-giveUp:
			return api.Errorf(api.Unreachable, "%s does not start syncing", s.manager.twinName()).Hintf("see `ibeji space list` there")
		case <-s.ctx.Done():
			return context.Cause(s.ctx)
		}
	}
}

func (s *Space) current() (*spacesync.Session, <-chan struct{}, error) {
	s.manager.mu.Lock()
	defer s.manager.mu.Unlock()
	return s.session, s.changed, s.problem
}

// takeTurn ends the session, if there is one, to get at the folder.
func (s *Space) takeTurn() {
	for ; !s.turn.TryLock(); time.Sleep(time.Millisecond) {
		s.manager.mu.Lock()
		if s.session != nil {
			s.endSession(errReplaced)
		}
		s.manager.mu.Unlock()
	}
}

// Sync runs a session over a stream, in place of any earlier one.
func (s *Space) Sync(ctx context.Context, r io.Reader, w io.Writer) (err error) {
	s.takeTurn()
	defer s.turn.Unlock()
	if err := s.ready(); err != nil {
		return err
	}
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	defer context.AfterFunc(s.ctx, func() { end(context.Cause(s.ctx)) })()
	s.change(func() {
		s.problem, s.endSession, s.session = nil, end, spacesync.NewSession(spacesync.Options{
			Folder: s.folder, Machines: s.machines(), Boot: host.BootID(), Mirror: s.Mirror, Existing: s.Existing,
			Begun:   func() error { return s.manager.update(func() { s.Existing = nil }) },
			Log:     s.log,
			Changed: s.manager.publish,
		})
	})
	defer func() {
		// What the twin sends must not be able to take the daemon down.
		if fault := recover(); fault != nil {
			err = fmt.Errorf("sync hit a bug in ibeji: %v", fault)
		}
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || api.Is(err, api.Abandoned) {
			err = api.Errorf(api.Unreachable, "%s stopped syncing", s.manager.twinName()).Hintf("it goes on by itself; `ibeji space list` shows when")
		}
		slog.Info("a session of sync ended", "space", s.Name, "why", err)
		s.change(func() { s.session, s.problem = nil, err })
	}()
	return s.session.Run(ctx, r, w)
}

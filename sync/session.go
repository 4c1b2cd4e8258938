// Package sync keeps the two folders of a space the same, over any byte stream.
//
// Reading and writing are in package folder, and deciding is in package plan. This
// package is the conversation: the master holds the base and plans for both sides,
// and the replica reports its changes and takes the steps that it is sent.
package sync

import (
	"context"
	"io"
	"slices"
	"sync"
	"time"

	"ibeji/internal/api"
	"ibeji/internal/transfer"
	"ibeji/sync/folder"
	"ibeji/sync/plan"
)

const (
	// tickEvery paces the looks at what no event announces: the root, git's index,
	// and whether a walk is due.
	tickEvery   = 2 * time.Second
	maxProblems = 100
)

// Options says how to sync a folder. The master's Mode and start are the ones that count.
type Options struct {
	Folder *folder.Folder
	// Machines names the two sides, and Boot this machine's present start.
	Machines [2]string
	Boot     string
	Mirror   bool
	// Existing, if set, says what becomes of different files in a new replica.
	// Begun is called once that has been dealt with for good.
	Existing *api.Existing
	Begun    func() error
	// Log is told of steps that were taken, and Changed of a change in Status.
	Log     func(on plan.Side, steps []plan.Step)
	Changed func()
}

// Session is one conversation with the other side.
type Session struct {
	Options
	ctx      context.Context
	barriers chan *barrier
	ended    chan struct{}
	err      error

	mu     sync.Mutex
	status Status
}

// Status is how a session is doing.
type Status struct {
	Busy bool
	// Problems has the first of ProblemCount, those that block first.
	Problems     []plan.Problem
	ProblemCount int
}

// NewSession returns a session that is ready to Run, once.
func NewSession(options Options) *Session {
	return &Session{Options: options, barriers: make(chan *barrier), ended: make(chan struct{}), status: Status{Busy: true}}
}

// Run syncs until ctx ends, the stream does, or the folder halts, and says which.
// The caller then closes the stream.
func (s *Session) Run(ctx context.Context, r io.Reader, w io.Writer) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer close(s.ended)
	s.ctx, s.err = ctx, context.Canceled
	if x := transfer.NewWire[message](ctx, r, w); s.Folder.Side == plan.Master {
		s.err = newMaster(s, x).run()
	} else {
		s.err = newReplica(s, x).run()
	}
	return s.err
}

// Status may be called from any goroutine.
func (s *Session) Status() Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.status
}

// setStatus reports whether the problems changed.
func (s *Session) setStatus(change func(*Status)) bool {
	s.mu.Lock()
	before := s.status
	change(&s.status)
	problemsChanged := before.ProblemCount != s.status.ProblemCount || !slices.Equal(before.Problems, s.status.Problems)
	changed := problemsChanged || before.Busy != s.status.Busy
	s.mu.Unlock()
	if changed {
		s.Changed()
	}
	return problemsChanged
}

func (s *Session) setBusy(busy bool) { s.setStatus(func(status *Status) { status.Busy = busy }) }

func (s *Session) logDone(on plan.Side, steps []plan.Step, results []folder.Result) {
	done := make([]plan.Step, 0, len(steps))
	for i, step := range steps {
		if results[i].Outcome == folder.Done {
			done = append(done, step)
		}
	}
	s.Log(on, done)
}

// trackedNews tells the other side of the folder's tracked paths when they change.
type trackedNews struct{ told []string }

func (t *trackedNews) of(f *folder.Folder) *tracked {
	now := f.Tracked()
	if slices.Equal(now, t.told) {
		return nil
	}
	t.told = now
	return &tracked{now}
}

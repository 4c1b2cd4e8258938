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
	tickEvery = 2 * time.Second
	// longestRest bounds the pause after work that a stream of events keeps causing.
	longestRest = 2 * time.Second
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

// Wait says what a barrier is to wait for.
type Wait struct {
	// Durable has the changes be on both disks too, and in the stored base.
	Durable bool
	// OwnChanges leaves out those made on the other side, which may spare it a walk.
	OwnChanges bool
}

// Barrier returns nil once every change made on either side before the call is on both.
func (s *Session) Barrier(ctx context.Context, wait Wait) error {
	passed := make(chan error, 1)
	asking, b := s.barriers, &barrier{Wait: wait, release: func(failure *api.Error) {
		if failure == nil {
			passed <- nil
		} else {
			passed <- failure
		}
	}}
	for {
		select {
		case asking <- b:
			asking = nil
		case err := <-passed:
			return err
		case <-s.ended:
			return s.err
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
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

// pacer keeps a file that never stops changing from taking a whole core.
type pacer struct{ rest <-chan time.Time }

// restAfter holds off events for as long as the work that began then took.
func (p *pacer) restAfter(began time.Time) {
	if took := time.Since(began); took > 10*time.Millisecond {
		p.rest = time.After(min(took, longestRest))
	}
}

// events returns the folder's signal, or nil while resting.
func (p *pacer) events(f *folder.Folder) <-chan struct{} {
	if p.rest != nil {
		return nil
	}
	return f.Changed()
}

// flushing is a settlement whose files are being flushed, while work goes on.
type flushing struct {
	*folder.Settlement
	// done receives once, and is nil afterwards.
	done chan error
}

func beginFlush(f *folder.Folder, batch uint64, base []plan.Change) flushing {
	settlement, done := f.BeginSettlement(batch, base), make(chan error, 1)
	go func() { done <- settlement.Flush() }()
	return flushing{settlement, done}
}

// abandon leaves an unfinished settlement to the next session.
func (f *flushing) abandon() {
	if f.done != nil {
		<-f.done
	}
	if f.Settlement != nil {
		f.Abandon()
	}
}

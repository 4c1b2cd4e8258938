package sync

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"ibeji/internal/api"
	"ibeji/sync/plan"
)

// stallTime is how long a barrier waits for a path that keeps changing.
const stallTime = 3 * time.Second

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

// barrier is one wait for the two sides to agree.
type barrier struct {
	// number is set for one that began on the replica.
	number uint64
	Wait
	release func(failure *api.Error)

	// open has the paths that were changed before it began, and have not arrived since.
	open       map[string]bool
	progressed time.Time
}

// barrierSet is the master's barriers: fresh until both sides have been scanned for them.
type barrierSet struct {
	fresh, waiting []*barrier
	verdicts       []verdict
	// announced numbers the last barrier that the replica has begun, and scannedFor the last that this side has been scanned for.
	announced, scannedFor uint64
}

// judge releases the barriers that can be, at the end of a cycle. Only paths that
// were out of step when a barrier began count for it, so later writes hold up none.
func (m *master) judge(starting []*barrier) {
	open := map[string]string{}
	for path := range m.moving {
		open[path] = ""
	}
	problems := m.problems()
	for _, problem := range problems {
		if problem.Blocks {
			open[problem.Path] = api.PathProblem{Path: api.Raw(problem.Path), Machine: m.Machines[problem.Side%2], Reason: problem.Reason}.String()
		}
	}
	for _, b := range starting {
		b.open, b.progressed = map[string]bool{}, time.Now()
		for path := range open {
			b.open[path] = true
		}
	}
	// Whoever is released reads the status next.
	m.publish(problems)
	m.waiting = slices.DeleteFunc(append(m.waiting, starting...), func(b *barrier) bool {
		failure, over := b.review(open)
		if over && failure == nil && (b.Durable || !m.outlivesCrash()) {
			m.durable = append(m.durable, b)
		} else if over {
			b.release(failure)
		}
		return over
	})
	m.scheduleRetry()
}

// review takes what is still out of step, with why if that is more than a race.
func (b *barrier) review(open map[string]string) (failure *api.Error, over bool) {
	related := b.among(open)
	if len(related) < len(b.open) {
		b.progressed = time.Now()
	}
	b.open = related

	var reasons []string
	stalled := time.Since(b.progressed) > stallTime
	for _, path := range slices.Sorted(maps.Keys(related)) {
		if open[path] == "" && !stalled {
			return nil, false
		}
		reasons = append(reasons, cmp.Or(open[path], path+" keeps changing as it is sent"))
	}
	if len(reasons) == 0 {
		return nil, true
	}
	const shown = 3
	if len(reasons) > shown {
		reasons = append(reasons[:shown], fmt.Sprintf("and %d more", len(reasons)-shown))
	}
	return api.Errorf(api.NotSynced, "%s", strings.Join(reasons, "; ")).
		Hintf("mend that, or name the path in .ibejiignore; `ibeji space list` shows all, and `run --no-sync` goes without"), true
}

// among picks the paths that count for the barrier. One of its own may now be open
// through a folder above it, or a file below.
func (b *barrier) among(open map[string]string) map[string]bool {
	related, own := map[string]bool{}, slices.Sorted(maps.Keys(b.open))
	for path := range open {
		firstUnder, _ := slices.BinarySearch(own, plan.Join(path, ""))
		if plan.WithinAny(path, b.open) || firstUnder < len(own) && plan.Within(own[firstUnder], path) {
			related[path] = true
		}
	}
	return related
}

package sync

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"ibeji/internal/api"
	"ibeji/sync/plan"
)

const (
	// stallTime is how long a barrier waits for a path that keeps changing.
	stallTime = 3 * time.Second
	// The pause before failed steps are tried again doubles from the first to the longest.
	firstRetry, longestRetry = 2 * time.Millisecond, 15 * time.Second
	waitingRetry             = 50 * time.Millisecond
)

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

// troubles is the paths that are not in agreement, and why.
type troubles struct {
	// stuck are those that cannot be planned, and failed those whose step failed.
	stuck, failed map[string]plan.Problem
	// moving are those that changed between the plan and the step.
	moving map[string]bool
	retry  <-chan time.Time
	pause  time.Duration
}

// replanning forgets the troubles that a new plan will find again, if they remain.
func (t *troubles) replanning(dirty map[string]bool) {
	maps.DeleteFunc(t.stuck, func(path string, _ plan.Problem) bool { return plan.WithinAny(path, dirty) })
	maps.DeleteFunc(t.failed, func(path string, _ plan.Problem) bool { return plan.WithinAny(path, dirty) })
	maps.DeleteFunc(t.moving, func(path string, _ bool) bool { return plan.WithinAny(path, dirty) })
}

func (t *troubles) found(problems []plan.Problem) {
	for _, problem := range problems {
		t.stuck[problem.Path] = problem
	}
}

// fail leaves out what only failed because its folder did.
func (t *troubles) fail(problem plan.Problem) {
	for dir := plan.Parent(problem.Path); dir != ""; dir = plan.Parent(dir) {
		if t.failed[dir].Reason == problem.Reason {
			return
		}
	}
	t.failed[problem.Path] = problem
}

func (t *troubles) tryAgain(dirty map[string]bool) {
	t.retry = nil
	maps.Copy(dirty, t.moving)
	for path := range t.failed {
		dirty[path] = true
	}
}

// problems lists those that block first.
func (t *troubles) problems() []plan.Problem {
	all := slices.AppendSeq(slices.Collect(maps.Values(t.failed)), maps.Values(t.stuck))
	rank := map[bool]int{false: 1}
	slices.SortFunc(all, func(a, b plan.Problem) int { return cmp.Or(rank[a.Blocks]-rank[b.Blocks], cmp.Compare(a.Path, b.Path)) })
	return all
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

func (m *master) scheduleRetry() {
	switch {
	case len(m.moving)+len(m.failed) == 0:
		m.retry, m.pause = nil, 0
	case len(m.waiting) > 0:
		m.pause = min(max(2*m.pause, firstRetry), waitingRetry)
		m.retry = time.After(m.pause)
	case m.retry == nil:
		m.pause = min(max(2*m.pause, firstRetry), longestRetry)
		if len(m.moving) == 0 {
			m.pause = max(m.pause, time.Second)
		}
		m.retry = time.After(m.pause)
	}
}

package sync

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"ibeji/sync/plan"
)

const (
	// The pause before failed steps are tried again doubles from the first to the longest.
	firstRetry, longestRetry = 2 * time.Millisecond, 15 * time.Second
	// waitingRetry is the longest while a barrier waits.
	waitingRetry = 50 * time.Millisecond
)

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

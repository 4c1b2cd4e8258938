package sync

import (
	"context"
	"slices"
	"time"

	"ibeji/internal/api"
	"ibeji/internal/transfer"
	"ibeji/sync/folder"
	"ibeji/sync/plan"
)

// maxPaths bounds what a replica can report bit by bit. It is more than one message can list.
const maxPaths = 1 << 22

// master runs the cycles: look at both sides, plan, and have each take its steps.
type master struct {
	*Session
	wire *wire
	pacer
	tracked trackedNews

	trees plan.Trees
	mode  plan.Mode
	boots [2]string
	batch uint64
	// dirty has the paths to plan, and doubted those to read again first.
	dirty, doubted map[string]bool
	// contents came with the replica's reports.
	contents folder.Contents
	// unshared counts the changes to the base since the trees were last made to share.
	unshared int
	// uncounted is how many changes the replica has reported since its paths were last counted.
	uncounted int
	// rescan is set when the twin's tracked paths have changed.
	rescan bool

	troubles
	settler
	barrierSet
	// owesPermit is set once the replica has used its permit to report.
	owesPermit, owesListen bool
}

func newMaster(s *Session, x *wire) *master {
	m := &master{Session: s, wire: x, dirty: map[string]bool{"": true}, doubted: map[string]bool{}, owesPermit: true}
	m.trees.Sides = [2]plan.Tree[plan.Entry]{{}, {}}
	m.troubles = troubles{failed: map[string]plan.Problem{}, stuck: map[string]plan.Problem{}, moving: map[string]bool{}}
	if s.Mirror {
		m.mode = plan.Mirror
	}
	x.Unasked = m.takeUnasked
	return m
}

func (m *master) run() error {
	defer m.flush.abandon()
	err := m.begin()
	tick := time.NewTicker(tickEvery)
	defer tick.Stop()
	for err == nil {
		if err = m.finishCycle(); err != nil {
			break
		}
		var look, retry bool
		if !m.hasWork() {
			look, retry, err = m.wait(tick.C)
		}
		if err == nil && (look || retry || m.hasWork()) {
			began := time.Now()
			err = m.cycle(retry)
			m.restAfter(began)
		}
	}
	return err
}

func (m *master) hasWork() bool {
	return len(m.fresh) > 0 || len(m.dirty) > 0 || m.rescan || m.announced != m.scannedFor
}

// wait returns once there is something to do.
func (m *master) wait(tick <-chan time.Time) (look, retry bool, err error) {
	select {
	case <-m.ctx.Done():
		err = context.Cause(m.ctx)
	case next, open := <-m.wire.Inbox:
		var taken bool
		if !open {
			err = m.wire.Broken
		} else if taken, err = m.takeUnasked(next.Message); !taken {
			err = transfer.ErrMalformed
		}
	case b := <-m.barriers:
		m.fresh = append(m.fresh, b)
	case <-m.events(m.Folder):
		look = true
	case <-tick:
		if look = true; m.unshared >= fullBatch {
			m.unshared = 0
			m.trees.Share()
		}
	case <-m.rest:
		m.rest = nil
	case <-m.retry:
		retry = true
	case <-m.settleSoon:
		m.settleSoon, m.settleNow = nil, true
	case err = <-m.flush.done:
		m.flush.done = nil
	}
	return look, retry, err
}

func (m *master) takeUnasked(next message) (bool, error) {
	switch {
	case next.Report != nil && !next.Report.Asked && !m.owesPermit:
		m.owesPermit = true
		return true, m.hear(*next.Report)
	case next.Announce > 0:
		m.announced = next.Announce
		return true, nil
	case next.Flushed && m.awaitingReplica:
		m.awaitingReplica = false
		return true, nil
	default:
		return false, nil
	}
}

func (m *master) hear(news report) error {
	if slices.ContainsFunc(news.Changes, func(change plan.Change) bool { return !folder.IsSound(change) || change.Entry.Unread() }) {
		return transfer.ErrMalformed
	}
	m.absorb(plan.Replica, news.Changes)
	if m.uncounted += len(news.Changes); m.uncounted >= maxPaths/16 {
		if m.uncounted = 0; m.trees.Sides[plan.Replica].Len() > maxPaths {
			return transfer.ErrTooMany
		}
	}
	if len(news.Contents) > 0 {
		m.contents = news.Contents
	}
	if news.Tracked != nil && m.Folder.SetTwinTracked(news.Tracked.Paths) {
		m.rescan = true
	}
	if news.Barrier > 0 {
		m.fresh = append(m.fresh, &barrier{number: news.Barrier, Durable: news.Durable, release: func(failure *api.Error) {
			m.verdicts = append(m.verdicts, verdict{news.Barrier, failure})
		}})
	}
	return nil
}

func (m *master) absorb(side plan.Side, changes []plan.Change) {
	for _, change := range changes {
		// The other side's refusal of an entry does not hold for what comes after it.
		if m.trees.Sides[side.Other()].Get(change.Path).Kind == plan.Ignored && m.replaces(side, change) {
			m.doubted[change.Path] = true
		}
		m.trees.SetSide(side, change.Path, change.Entry)
		if !m.dirty[""] {
			m.dirty[change.Path] = true
		}
	}
}

// replaces reports whether a change takes away an entry that synced, or makes it one of another kind.
// One that went with its folder is absent already.
func (m *master) replaces(side plan.Side, change plan.Change) bool {
	was := m.trees.Sides[side].Get(change.Path)
	return was.Syncs() && was.Kind != change.Entry.Kind || was.Kind == plan.Absent && change.Entry.Kind == plan.Absent
}

// agree changes the base. The stored one follows at the next settlement.
func (m *master) agree(changes ...plan.Change) {
	for _, change := range changes {
		m.trees.SetBase(change.Path, change.Entry)
	}
	m.agreed = append(m.agreed, changes...)
}

// finishCycle moves the settlement on, and tells the replica where things stand.
func (m *master) finishCycle() error {
	if err := m.settle(); err != nil {
		return err
	}
	if m.publish(m.problems()); m.owesPermit || m.owesListen || len(m.verdicts) > 0 {
		status := m.Status()
		m.wire.Send(message{Listen: &listen{Permit: m.owesPermit, Problems: status.Problems, ProblemCount: status.ProblemCount, Verdicts: m.verdicts}})
	}
	m.owesPermit, m.owesListen, m.verdicts = false, false, nil
	return nil
}

// publish sets the status, which the replica is then owed if the problems have changed.
func (m *master) publish(problems []plan.Problem) {
	if m.setStatus(func(status *Status) {
		*status = Status{Problems: problems[:min(len(problems), maxProblems)], ProblemCount: len(problems)}
	}) {
		m.owesListen = true
	}
}

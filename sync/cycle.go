package sync

import (
	"maps"
	"slices"

	"ibeji/internal/cores"
	"ibeji/internal/transfer"
	"ibeji/sync/folder"
	"ibeji/sync/plan"
)

// maxRounds bounds one cycle. What is left over is planned in the next.
const maxRounds = 16

// cycle is one look at both sides, and all that follows from it.
func (m *master) cycle(retry bool) error {
	starting := m.fresh
	m.fresh = nil
	how := m.looksFor(starting)
	if m.scannedFor = m.announced; retry || len(starting) > 0 {
		m.tryAgain(m.dirty)
	}
	if err := m.scan(how); err != nil {
		return err
	}
	if err := m.reconcile(); err != nil {
		return err
	}
	m.judge(starting)
	return nil
}

// looks says whether the replica is asked to scan too, and which scans have to be exact.
type looks struct{ exact, ask, askExact bool }

func (m *master) looksFor(starting []*barrier) looks {
	// A step that fails can come of a change that no scan has seen.
	unsure := len(m.waiting) > 0 && len(m.doubted) > 0
	how := looks{exact: unsure || m.announced != m.scannedFor, askExact: unsure}
	for _, b := range starting {
		// One of the replica's was announced if it needs this side, and came with that side's exact report.
		if b.number == 0 {
			how.exact, how.askExact = true, how.askExact || !b.OwnChanges
		}
	}
	how.ask = how.askExact || len(m.doubted) > 0
	return how
}

// scan brings the trees up to date, side by side.
func (m *master) scan(how looks) error {
	exact, ask := how.exact, how.ask
	request := &scanRequest{Exact: how.askExact}
	for scanHere := true; ; {
		request.Doubt = slices.Collect(maps.Keys(m.doubted))
		clear(m.doubted)
		if ask {
			m.wire.Send(message{Scan: request})
		}
		if scanHere {
			m.rescan = false
			m.Folder.Doubt(request.Doubt)
			if err := m.Folder.Scan(exact); err != nil {
				return err
			}
			m.absorb(plan.Master, m.Folder.Report())
		}
		if ask {
			news, err := m.wire.Await(func(m message) *report { return m.Report })
			if err == nil {
				err = m.hear(news)
			}
			if err != nil {
				return err
			}
		}
		// What git tracks on one side changes what is ignored on the other.
		request, exact = &scanRequest{Tracked: m.tracked.of(m.Folder)}, false
		doubts := len(m.doubted) > 0
		if ask, scanHere = request.Tracked != nil || doubts, m.rescan || doubts; !ask && !scanHere {
			return nil
		}
	}
}

// reconcile plans the dirty paths and carries the plan out.
func (m *master) reconcile() error {
	defer func() { m.contents = nil }()
	if len(m.dirty) > 0 {
		defer cores.Spread()()
	}
	triedRules := map[string]bool{}
	for range maxRounds {
		if len(m.dirty) == 0 {
			break
		}
		planned := m.dirty
		m.dirty = map[string]bool{}
		m.replanning(planned)
		next := plan.Make(m.trees, planned, m.mode, m.Machines[plan.Replica])
		if len(next.Agreed) > 0 {
			m.infer(next.Agreed)
		}
		m.found(next.Problems)

		// Rules settle first, since they can take any other step out of the plan.
		again := false
		if rules, some := ruleSteps(next.Steps, triedRules); some {
			next.Steps, again = rules, true
			maps.Copy(m.dirty, planned)
		}
		for _, side := range []plan.Side{plan.Replica, plan.Master} {
			// A conflict copy is found by a scan, and then carried like any new file.
			again = again || slices.ContainsFunc(next.Steps[side], func(step plan.Step) bool { return step.Aside != "" })
			if err := m.execute(side, next.Steps[side]); err != nil {
				return err
			}
		}
		if !again {
			return nil
		}
		if err := m.scan(looks{ask: true}); err != nil {
			return err
		}
	}
	for path := range m.dirty {
		m.moving[path] = true
	}
	return nil
}

// ruleSteps returns the steps that change rules, if any has not been tried in this cycle.
func ruleSteps(steps [2][]plan.Step, tried map[string]bool) (rules [2][]plan.Step, some bool) {
	for side := range steps {
		rules[side] = plan.RuleSteps(steps[side])
		for _, step := range rules[side] {
			some, tried[step.Path] = some || !tried[step.Path], true
		}
	}
	return rules, some
}

func (m *master) execute(side plan.Side, steps []plan.Step) error {
	if len(steps) == 0 {
		return nil
	}
	m.setBusy(true)
	m.batch++
	m.unsettled, m.owesListen, m.settleNow = true, true, m.settleNow || len(steps) >= fullBatch
	plan.LinkMoves(steps)
	take := m.pull
	if side == plan.Replica {
		take = m.push
	}
	results, err := take(folder.Batch{Number: m.batch, Boots: m.boots, Steps: steps})
	if err != nil {
		return err
	}
	// A folder that cannot go because its content could not has not changed, and is tried again with that.
	holdsFailure := map[string]bool{}
	for i, step := range steps {
		if results[i].Outcome == folder.Done && step.To.Unread() {
			return transfer.ErrMalformed
		}
		switch result := results[i]; result.Outcome {
		case folder.Done:
			m.trees.SetSide(side, step.Path, step.To)
			m.agree(plan.Change{Path: step.Path, Entry: step.To})
		case folder.Changed:
			if !holdsFailure[step.Path] {
				m.moving[step.Path], m.doubted[step.Path] = true, true
			}
		case folder.Failed:
			problem := plan.Problem{Path: step.Path, Side: side, Reason: result.Reason, Blocks: true}
			if result.AtSender {
				problem.Side = side.Other()
			}
			m.fail(problem)
			for dir := plan.Parent(step.Path); dir != ""; dir = plan.Parent(dir) {
				holdsFailure[dir] = true
			}
		}
	}
	m.logDone(side, steps, results)
	return nil
}

func (m *master) push(batch folder.Batch) ([]folder.Result, error) {
	m.wire.Send(message{Apply: &batch})
	if err := m.Folder.Send(batch.Steps, m.wire); err != nil {
		return nil, err
	}
	// While the replica finishes, take in the hashes that sending has found.
	for _, step := range batch.Steps {
		if m.trees.Sides[plan.Master].Get(step.Path).Unread() {
			m.trees.SetSide(plan.Master, step.Path, step.To)
		}
	}
	return m.wire.Await(func(m message) *[]folder.Result {
		if m.Results == nil || len(*m.Results) != len(batch.Steps) {
			return nil
		}
		return m.Results
	})
}

func (m *master) pull(batch folder.Batch) ([]folder.Result, error) {
	from, here := m.contents.Inlet(batch.Steps)
	if here {
		defer m.wire.Send(message{Took: &batch.Steps})
	} else {
		from = m.wire
		m.wire.Send(message{Fetch: &batch.Steps})
	}
	return m.Folder.Apply(batch, from)
}

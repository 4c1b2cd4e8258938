package sync

import (
	"slices"

	"ibeji/internal/api"
	"ibeji/sync/folder"
	"ibeji/sync/plan"
)

// begin builds all three trees afresh, so nothing depends on how the last session ended.
func (m *master) begin() error {
	m.wire.Send(message{Hello: &hello{Epoch: m.Folder.Epoch()}})
	theirs, err := m.wire.Await(func(m message) *hello { return m.Hello })
	if err != nil {
		return err
	}
	m.boots = [2]string{m.Boot, theirs.Boot}
	if m.trees.Base, m.batch, err = m.Folder.Meet(theirs.Epoch, theirs.Settled); err != nil {
		return err
	}
	m.absorb(plan.Master, m.Folder.ReportAll())
	// Files that fill an empty replica are compared with nothing, so they are read only once, as they are sent.
	filling := len(m.trees.Sides[plan.Master][""])+len(m.trees.Base[""])+len(theirs.Writes)+len(m.Folder.Writes()) == 0
	m.Folder.Skim(filling)
	defer func() { m.rescan = m.Folder.Skim(false) || m.rescan }()
	if err := m.scan(looks{exact: true, ask: true, askExact: true}); err != nil {
		return err
	}
	if plan.HoldsAny(m.trees.Sides[plan.Replica]) && m.Folder.Skim(false) {
		if err := m.scan(looks{}); err != nil {
			return err
		}
	}
	m.recoverWrites(theirs.Writes)
	m.trees.Share()
	m.unsettled = true
	defer m.scheduleRetry()
	return m.firstCycle()
}

// recoverWrites brings the base up to date with what both sides have logged since it was stored.
func (m *master) recoverWrites(replicas []plan.Write) {
	writes := slices.Clone(m.Folder.Writes())
	for _, write := range replicas {
		if write.Side = plan.Replica; write.Batch > m.batch && folder.IsSound(plan.Change{Path: write.Path, Entry: write.To}) {
			writes = append(writes, write)
		}
	}
	for _, write := range writes {
		m.batch = max(m.batch, write.Batch)
	}
	// Even a write that was never made has to be dropped, or a later delete could pass for its doing.
	if len(writes) > 0 {
		m.infer(plan.Recover(m.trees.Sides, writes, m.boots))
	}
}

// firstCycle deals with what a new replica already holds.
func (m *master) firstCycle() error {
	if m.Existing == nil {
		return m.reconcile()
	}
	if *m.Existing == api.ReplaceExisting {
		usual := m.mode
		m.mode = plan.Overwrite
		err := m.reconcile()
		if m.mode = usual; err != nil {
			return err
		}
		return m.Begun()
	}
	differing, extra := plan.Differences(m.trees.Sides)
	if m.Mirror {
		extra = 0
	}
	if *m.Existing == api.RefuseExisting && differing+extra > 0 {
		if m.Mirror {
			return api.Errorf(api.Differs, "the folder on %s already holds other files: %d that differ from %s's", m.Machines[plan.Replica], differing, m.Machines[plan.Master]).
				Hintf("add --merge to put those that differ in the trash, or --replace to put there all that %s lacks too", m.Machines[plan.Master])
		}
		return api.Errorf(api.Differs, "the folder on %s already holds other files: %d that differ from %s's, and %d that %[3]s lacks",
			m.Machines[plan.Replica], differing, m.Machines[plan.Master], extra).
			Hintf("add --merge to keep them (those that differ become conflicts), or --replace to put them in the trash")
	}
	if err := m.Begun(); err != nil {
		return err
	}
	return m.reconcile()
}

package folder

import (
	"maps"

	"ibeji/sync/plan"
)

// Epoch names this side's records.
func (f *Folder) Epoch() string { return f.journal.epoch }

// Settled is the last batch that this side has settled.
func (f *Folder) Settled() uint64 { return f.journal.settled }

// Meet takes the other side's epoch, and returns the stored base and the last batch
// that it covers. Each side's records have an epoch, which changes when they start
// over, and then nothing agreed before holds. Nor does it if the replica has settled
// more than the master, which settles first: the master's journal has then lost its end.
func (f *Folder) Meet(epoch string, replicaSettled uint64) (base plan.Tree[plan.Entry], settled uint64, err error) {
	// What was refused may have gone from the other side since.
	maps.Copy(f.dirty, f.refused)
	if f.Side == plan.Replica && f.journal.partner == epoch {
		return nil, 0, nil
	}
	found, _, err := f.journal.load()
	if err != nil || found.partner == epoch && found.settled >= replicaSettled {
		return found.base, found.settled, err
	}
	found.base, found.writes, found.settled, found.partner, f.writes = plan.Tree[plan.Entry]{}, nil, replicaSettled, epoch, nil
	return found.base, found.settled, f.journal.rewrite(found)
}

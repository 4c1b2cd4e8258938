package sync

import (
	"time"

	"ibeji/sync/folder"
	"ibeji/sync/plan"
)

const (
	// settleAfter is how long changes gather before they are flushed together.
	settleAfter = time.Second
	// fullBatch is a number of steps that need not wait for company.
	fullBatch = 1000
)

// settler stores the base in batches, each only once both disks hold what it says.
type settler struct {
	// agreed has the changes to the base since the last settlement began.
	agreed    []plan.Change
	unsettled bool
	// unlogged is set if some of those rest on no logged write, so that a crash would forget them.
	unlogged bool
	// durable has the barriers that have passed, and wait for a settlement to begin.
	durable    []*barrier
	settleSoon <-chan time.Time
	settleNow  bool

	// These belong to the settlement in hand.
	flush           flushing
	awaitingReplica bool
	releasing       []*barrier
	storingUnlogged bool
}

// infer changes the base by what both sides are seen to hold. That is stored at once, and
// before any barrier passes: otherwise a crash could make a conflict of the next edit, or
// undo the next delete.
func (m *master) infer(changes []plan.Change) {
	m.agree(changes...)
	m.unlogged, m.settleNow = true, true
}

// outlivesCrash reports whether the next session would find the base as it now is.
func (s *settler) outlivesCrash() bool { return !s.unlogged && !s.storingUnlogged }

// settle takes whichever step of a settlement is due.
func (m *master) settle() error {
	if settlement := m.flush.Settlement; settlement != nil {
		if m.flush.done != nil || m.awaitingReplica {
			return nil
		}
		m.flush.Settlement = nil
		if err := settlement.Settle(); err != nil {
			return err
		}
		m.wire.Send(message{Settled: true})
		for _, b := range m.releasing {
			b.release(nil)
		}
		m.releasing, m.storingUnlogged = nil, false
	}
	switch {
	case m.settleNow || len(m.durable) > 0:
		m.unshared += len(m.agreed)
		// Each settlement has a number of its own, by which the loss of one shows.
		m.batch++
		m.wire.Send(message{Flush: &flushRequest{m.batch}})
		m.settler = settler{flush: beginFlush(m.Folder, m.batch, m.agreed), awaitingReplica: true, releasing: m.durable, storingUnlogged: m.unlogged}
	case m.settleSoon == nil && (m.unsettled || len(m.agreed) > 0 || m.Folder.Unsettled()):
		m.settleSoon = time.After(settleAfter)
	}
	return nil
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
		<-f.done //nolint:errcheck // However it went, the next session flushes again.
	}
	if f.Settlement != nil {
		f.Abandon()
	}
}

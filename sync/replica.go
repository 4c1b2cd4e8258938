package sync

import (
	"context"
	"slices"
	"time"

	"ibeji/internal/transfer"
	"ibeji/sync/plan"
)

// replica answers the master, and reports changes unasked whenever it is permitted to.
type replica struct {
	*Session
	wire *wire
	pacer
	tracked trackedNews
	flush   flushing

	// permitted is set while one report may go unasked, and reportedAll once the whole index has gone.
	permitted, reportedAll bool
	// waiting has the barriers that are not released, and numbered how many there
	// have been. Those above covered are in no report yet.
	waiting           []*barrier
	numbered, covered uint64
	// passed numbers the last barrier to succeed, and coversAll the first that covers all changes reported so far.
	passed, coversAll uint64
}

func newReplica(s *Session, x *wire) *replica {
	return &replica{Session: s, wire: x}
}

func (r *replica) run() error {
	defer r.flush.abandon()
	err := r.begin()
	tick := time.NewTicker(tickEvery)
	defer tick.Stop()
	for look := false; err == nil; {
		select {
		case <-r.ctx.Done():
			err = context.Cause(r.ctx)
		case next, open := <-r.wire.Inbox:
			if open {
				err = r.answer(next.Message)
			} else {
				err = r.wire.Broken
			}
		case b := <-r.barriers:
			r.numbered++
			if b.number, r.waiting = r.numbered, append(r.waiting, b); !b.OwnChanges {
				r.wire.Send(message{Announce: b.number})
			}
		case err = <-r.flush.done:
			if r.flush.done = nil; err == nil {
				r.wire.Send(message{Flushed: true})
			}
		case <-r.events(r.Folder):
			look = true
		case <-tick.C:
			look = true
		case <-r.rest:
			r.rest = nil
		}
		if err == nil && r.permitted && (look || r.hasUncovered() || r.Folder.HasNews()) {
			began := time.Now()
			look, err = false, r.report(scanRequest{}, false)
			r.restAfter(began)
		}
	}
	return err
}

func (r *replica) begin() error {
	theirs, err := r.wire.Await(func(m message) *hello { return m.Hello })
	if err != nil {
		return err
	}
	if _, _, err := r.Folder.Meet(theirs.Epoch, 0); err != nil {
		return err
	}
	r.wire.Send(message{Hello: &hello{Epoch: r.Folder.Epoch(), Boot: r.Boot, Writes: r.Folder.Writes(), Settled: r.Folder.Settled()}})
	return nil
}

func (r *replica) answer(m message) error {
	switch {
	case m.Scan != nil:
		return r.report(*m.Scan, true)
	case m.Apply != nil:
		r.setBusy(true)
		results, err := r.Folder.Apply(*m.Apply, r.wire)
		if err == nil {
			r.wire.Send(message{Results: &results})
			r.logDone(plan.Replica, m.Apply.Steps, results)
		}
		return err
	case m.Fetch != nil && !r.Mirror:
		r.setBusy(true)
		defer r.Log(plan.Master, *m.Fetch)
		return r.Folder.Send(*m.Fetch, r.wire)
	case m.Took != nil:
		r.Log(plan.Master, *m.Took)
		return nil
	case m.Listen != nil:
		r.hear(*m.Listen)
		return nil
	case m.Flush != nil && r.flush.Settlement == nil:
		r.flush = beginFlush(r.Folder, m.Flush.Batch, nil)
		return nil
	case m.Settled && r.flush.Settlement != nil && r.flush.done == nil:
		settlement := r.flush.Settlement
		r.flush.Settlement = nil
		return settlement.Settle()
	default:
		return transfer.ErrMalformed
	}
}

// report scans, and tells the master if it has asked or there is anything to tell.
func (r *replica) report(request scanRequest, asked bool) error {
	if request.Tracked != nil {
		r.Folder.SetTwinTracked(request.Tracked.Paths)
	}
	r.Folder.Doubt(request.Doubt)
	if err := r.Folder.Scan(request.Exact || r.hasUncovered()); err != nil {
		return err
	}
	news := report{Asked: asked, Tracked: r.tracked.of(r.Folder)}
	if !r.reportedAll {
		r.reportedAll, news.Changes = true, r.Folder.ReportAll()
	} else if news.Changes = r.Folder.Report(); !r.Mirror {
		news.Contents = r.Folder.Contents(news.Changes)
	}
	changed := len(news.Changes) > 0 || news.Tracked != nil
	if changed || r.coversAll == 0 {
		r.coversAll = r.covered + 1
	}
	r.releaseEarly()
	if r.hasUncovered() {
		news.Barrier, r.covered = r.numbered, r.numbered
		news.Durable = slices.ContainsFunc(r.waiting, func(b *barrier) bool { return b.Durable })
	}
	if asked || changed || news.Barrier > 0 {
		r.permitted = r.permitted && asked
		r.wire.Send(message{Report: &news})
	}
	return nil
}

// hasUncovered reports whether a barrier has begun that is in no report yet.
func (r *replica) hasUncovered() bool { return r.numbered > r.covered }

// releaseEarly spares the barriers their round trip, if they wait only for this side's
// changes and there have been none since the last barrier that passed.
func (r *replica) releaseEarly() {
	needsMaster := func(b *barrier) bool { return !b.OwnChanges || b.Durable }
	if r.passed >= r.coversAll && !slices.ContainsFunc(r.waiting, needsMaster) {
		r.release(verdict{Barrier: r.numbered})
		r.covered = r.numbered
	}
}

func (r *replica) hear(l listen) {
	r.permitted = r.permitted || l.Permit
	r.setStatus(func(status *Status) {
		*status = Status{Problems: l.Problems[:min(len(l.Problems), maxProblems)], ProblemCount: l.ProblemCount}
	})
	for _, verdict := range l.Verdicts {
		r.release(verdict)
	}
}

func (r *replica) release(v verdict) {
	if v.Failure == nil {
		r.passed = v.Barrier
	}
	r.waiting = slices.DeleteFunc(r.waiting, func(b *barrier) bool {
		if b.number <= v.Barrier {
			b.release(v.Failure)
		}
		return b.number <= v.Barrier
	})
}

//go:build linux

package e2e

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"ibeji/internal/api"
)

// workshop keeps sync, copies and jobs going both ways, while faults are brought on.
type workshop struct {
	*soak
	dice    *rand.Rand
	editors []*editor
	ledgers []*ledger
	// chores is all the kinds of work. Each of them is done by one goroutine at a time.
	chores                 []chore
	barriers, copies, jobs tally
	// room is locked while a machine's disk is full, when its person could save nothing.
	room [2]sync.RWMutex
}

// chore is one piece of work. A fault excuses its failure, and nothing excuses what is wrong.
type chore struct {
	*tally
	do func(context.Context) (failure, wrong error)
}

type tally struct{ done, failed atomic.Int64 }

func (t *tally) String() string {
	return fmt.Sprintf("%d (and %d that failed)", t.done.Load(), t.failed.Load())
}

func newWorkshop(s *soak) *workshop {
	w := &workshop{soak: s, dice: s.random("faults")}
	for side, m := range s.machines {
		e, l := s.newEditor(m.Name), s.newLedger(side)
		w.editors, w.ledgers = append(w.editors, e), append(w.ledgers, l)
		w.chores = append(w.chores, chore{&w.barriers, w.editing(e)}, chore{&w.copies, s.newCourier(side).copy}, chore{&w.jobs, l.runOne})
	}
	s.laptop.space("add", soakSpace).ok()
	return w
}

func (w *workshop) either() *machine { return w.machines[w.dice.IntN(2)] }

func (w *workshop) upTo(most time.Duration) time.Duration {
	return time.Duration(w.dice.Int64N(int64(most)))
}

func (w *workshop) awaitProgress() {
	w.t.Helper()
	before := w.barriers.done.Load()
	w.await("a barrier passes", func() error {
		if w.barriers.done.Load() == before {
			return errors.New("none has")
		}
		return nil
	})
}

// weather takes the work through a fault. A job lasts through it too, which has to be a
// detached one if daemons die.
func (w *workshop) weather(daemonsDie bool, inflict func() (mend func())) {
	endJob := w.ledgers[w.dice.IntN(2)].startLasting(daemonsDie)
	busy := newCrowd(w.t)
	for _, each := range w.chores {
		busy.repeat(30*time.Millisecond, each.try)
	}
	w.awaitProgress()
	time.Sleep(w.upTo(200 * time.Millisecond))
	mend := inflict()
	busy.cancel()
	mend()
	busy.wait()

	// Nobody asks for a barrier now, which would wake the space.
	for _, e := range w.editors {
		check(w.t, asNobody(func() error { return errors.Join(e.edit(0), e.edit(1)) }))
	}
	for _, e := range w.editors {
		w.await("sync recovers alone", e.compare)
	}
	endJob()
	for _, each := range w.chores {
		w.await("all work succeeds again", func() (failure error) {
			check(w.t, asNobody(func() (wrong error) {
				failure, wrong = each.do(w.t.Context())
				return wrong
			}))
			return failure
		})
	}
}

func (c chore) try(ctx context.Context) error {
	switch failure, wrong := c.do(ctx); {
	case wrong != nil:
		return wrong
	case api.Is(failure, api.Deadline), api.Is(failure, api.SyncConflict), api.Is(failure, api.BadState):
		return fmt.Errorf("no fault excuses this: %w", failure)
	case failure != nil:
		c.failed.Add(1)
	default:
		c.done.Add(1)
	}
	return nil
}

func (w *workshop) finish(faults string) {
	for side, m := range w.machines {
		w.await("only the daemon runs on "+m.Name, func() error {
			if others := w.otherProcesses(side); len(others) > 0 {
				return fmt.Errorf("%q are left", others)
			}
			return nil
		})
		if left := m.sh("find work -name '.ibeji-*'").ok(); left != "" {
			w.t.Errorf("%s is left with %s", m.Name, left)
		}
		check(w.t, w.ledgers[side].audit())
	}
	w.t.Logf("%s, over barriers: %v, copies: %v, jobs: %v", faults, &w.barriers, &w.copies, &w.jobs)
}

func (w *workshop) editing(e *editor) func(context.Context) (failure, wrong error) {
	return func(ctx context.Context) (failure, wrong error) {
		for side := range w.room {
			if w.room[side].TryRLock() {
				wrong = errors.Join(wrong, e.edit(side))
				w.room[side].RUnlock()
			}
		}
		if failure = e.machines[e.dice.IntN(2)].barrier(ctx); failure != nil || wrong != nil {
			return failure, wrong
		}
		return nil, e.trade()
	}
}

// courier copies one version of a folder after another, from a machine to its twin.
type courier struct {
	from, to *machine
	dice     *rand.Rand
	// landed is the version that last arrived, and sending the one that is being tried.
	landed, sending map[string]string
}

func (s *soak) newCourier(side int) *courier {
	c := &courier{from: s.machines[side], to: s.machines[1-side], dice: s.random(fmt.Sprint("copies", side))}
	c.from.command("mkdir", "-p", "parcel", "work/parcel").ok()
	return c
}

func (c *courier) copy(context.Context) (failure, wrong error) {
	if c.sending == nil {
		if wrong = c.pack(); wrong != nil {
			return nil, wrong
		}
	}
	request := api.CopyRequest{Sources: []api.Raw{api.Raw(c.from.path("parcel"))}, Destination: api.Raw(c.to.path("work")), Recursive: true}
	asker := c.from
	if request.Download = c.dice.IntN(2) == 0; request.Download {
		asker = c.to
	}
	_, failure = api.Copy.Call(c.from.t.Context(), asker.patientClient(), request)
	for name, want := range c.sending {
		if got := c.to.read(filepath.Join("work/parcel", name)); got != want && (failure == nil || got != c.landed[name]) {
			return failure, fmt.Errorf("a copy ended with %v, and left the wrong %s on %s", failure, name, c.to.Name)
		}
	}
	if failure == nil {
		c.landed, c.sending = c.sending, nil
	}
	return failure, nil
}

// pack makes the next version. Its large file is new, or else can go as a delta.
func (c *courier) pack() (err error) {
	c.sending = map[string]string{}
	maps.Copy(c.sending, c.landed)
	fresh := func(size int) string { return randomBytes(size, byte(c.dice.Uint32())) }
	for i := range 5 {
		c.sending[fmt.Sprint("small", i)] = fresh(1 + c.dice.IntN(5000))
	}
	if large := c.sending["large"]; large != "" && c.dice.IntN(2) == 0 {
		c.sending["large"] = fresh(100) + large[50:]
	} else {
		c.sending["large"] = fresh(2 << 20)
	}
	for name, content := range c.sending {
		err = errors.Join(err, os.WriteFile(c.from.path("parcel/"+name), []byte(content), 0o644))
	}
	return err
}

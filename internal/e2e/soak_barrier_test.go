//go:build linux

package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"ibeji/internal/api"
)

func TestSoakBarriersByInotify(t *testing.T) { newSoak(t).barriers(false) }

func TestSoakBarriersByWalk(t *testing.T) {
	need(t, "unshare")
	s := newSoak(t)
	for _, m := range s.machines {
		if check(t, m.Stop()); m.LimitWatches(0) != nil {
			lacking(t, "user namespaces, to limit inotify")
		}
		m.up()
	}
	s.barriers(true)
}

// barriers has several editors each wait for their own changes, from either machine,
// while other files on both never stop changing.
func (s *soak) barriers(byWalk bool) {
	editors := []*editor{s.newEditor("one"), s.newEditor("two"), s.newEditor("three"), s.newEditor("four")}
	counters := s.newCounters()
	s.laptop.space("add", soakSpace).ok()
	for _, m := range s.machines {
		if shown := m.space("list").ok(); strings.Contains(shown, "polling") != byWalk {
			s.t.Fatalf("%s watches in the wrong way:\n%s", m.Name, shown)
		}
	}

	counting, editing, began := newCrowd(s.t), newCrowd(s.t), time.Now()
	var resting atomic.Int32
	for _, c := range counters {
		counting.repeat(5*time.Millisecond, func(context.Context) error {
			if resting.Load() > 0 {
				return nil
			}
			return c.advance()
		})
	}
	each := soakSize(120, 10_000) / len(editors)
	for _, e := range editors {
		editing.do(func() (err error) {
			for err == nil && e.trades < each && editing.ctx.Err() == nil {
				err = e.editAndWait(counters, &resting)
			}
			return err
		})
	}
	editing.wait()
	counting.stop()

	var writes int64
	for _, e := range editors {
		writes += int64(e.edits)
	}
	for _, c := range counters {
		writes += c.written.Load()
	}
	s.t.Logf("%d barriers over %d writes in %.0f s, with no stale read", each*len(editors), writes, time.Since(began).Seconds())
}

// excuses are the reasons that a barrier may fail for on a loaded host: a stall of 8 s cuts
// the link, and a counter can change under every try.
var excuses = regexp.MustCompile(`the link to|stopped syncing|does not answer|-of-\w+ keeps changing`)

func (e *editor) editAndWait(counters []*counter, resting *atomic.Int32) error {
	first, asker := e.dice.IntN(2), e.machines[e.dice.IntN(2)]
	if err := errors.Join(e.edit(first), e.edit(1-first)); err != nil {
		return err
	}
	before := make([]int64, len(counters))
	for i, c := range counters {
		before[i] = c.written.Load()
	}
	wait := asker.barrier
	if e.dice.IntN(8) == 0 {
		wait = func(ctx context.Context) error { return e.runWithin(ctx, asker) }
	}
	err := wait(e.t.Context())
	for tries := 0; err != nil && tries < 10 && excuses.MatchString(err.Error()); tries++ {
		e.t.Logf("asking again, with the counters at rest: %v", err)
		resting.Add(1)
		err = wait(e.t.Context())
		resting.Add(-1)
	}
	if err != nil {
		return fmt.Errorf("a barrier on %s failed: %w", asker.Name, err)
	}
	for i, c := range counters {
		err = errors.Join(err, c.hasReached(before[i]))
	}
	return errors.Join(err, e.trade())
}

// runWithin takes the barriers of `run`: the command has to see what was saved before it, and
// what it writes has to be home afterwards. It copies a file, which shows both.
func (e *editor) runWithin(ctx context.Context, asker *machine) error {
	stamp := fmt.Append(nil, e.edits)
	err := errors.Join(os.WriteFile(asker.path(e.folder+"/in"), stamp, 0o644), os.WriteFile(e.model+"/in", stamp, 0o644), os.WriteFile(e.model+"/out", stamp, 0o644))
	_, failure := api.Run.Call(ctx, asker.patientClient(), api.RunRequest{Command: []api.Raw{"cp", "in", "out"}, Cwd: api.Raw("~/" + e.folder)})
	return errors.Join(err, failure)
}

// counter is a file that one machine keeps writing a higher number to.
type counter struct {
	here, there string
	write       func(path string, number []byte) error
	written     atomic.Int64
}

const counterWidth = 8

func (s *soak) newCounters() (counters []*counter) {
	for way, write := range map[string]func(string, []byte) error{
		"log":      func(path string, number []byte) error { return writeInto(path, os.O_APPEND, number) },
		"in-place": overwriteUnseen,
		"renamed":  saveByRename,
	} {
		for side, m := range s.machines {
			name := filepath.Join(soakSpace, way+"-of-"+m.Name)
			s.laptop.sh(fmt.Sprintf("printf %0*d > %s", counterWidth, 0, name)).ok()
			counters = append(counters, &counter{here: m.path(name), there: s.machines[1-side].path(name), write: write})
		}
	}
	return counters
}

func (c *counter) advance() error {
	defer c.written.Add(1)
	return c.write(c.here, fmt.Appendf(nil, "%0*d", counterWidth, c.written.Load()+1))
}

func (c *counter) hasReached(want int64) error {
	content, err := os.ReadFile(c.there)
	if err != nil {
		return err
	}
	last := string(content[max(len(content)-counterWidth, 0):])
	if got, err := strconv.ParseInt(last, 10, 64); err != nil || got < want {
		return fmt.Errorf("a stale read: %s ends in %q, though %d was written before the barrier", c.there, last, want)
	}
	return nil
}

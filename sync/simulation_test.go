package sync

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"ibeji/internal/host"
	"ibeji/sync/folder"
)

// simulation edits both folders, cuts the pipe, crashes either engine between any
// two of its steps, and undoes at a power cut what was not flushed.
type simulation struct {
	*rig
	writers []*end

	// mu guards the rest, which the engines' own goroutines use too.
	mu     sync.Mutex
	random *rand.Rand
	story  []string
	// precious has each content that was saved, and that no person has since replaced.
	precious map[string]bool
	saves    int
	disks    map[*end]*disk
}

type disk struct {
	// fuse counts the points until the engine crashes, and meddle until a person edits.
	fuse, meddle int
	logged       int64
	// unflushed has the time of each file that sync wrote and has not flushed.
	unflushed map[string]time.Time
	// damaged is set from a power cut until sync has had its chance to mend it.
	damaged bool
	// written is set once sync has changed the folder.
	written bool
}

// SIMULATIONS sets how many seeds are run, and FIRST_SEED where they start.
func TestSimulation(t *testing.T) {
	count, _ := strconv.Atoi(cmp.Or(os.Getenv("SIMULATIONS"), "150"))
	first, _ := strconv.Atoi(os.Getenv("FIRST_SEED"))
	for seed := first; seed < first+count; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			simulate(t, uint64(seed))
		})
	}
}

func simulate(t *testing.T, seed uint64) {
	s := &simulation{rig: newRig(t, noWatcher), random: rand.New(rand.NewPCG(seed, 0)), precious: map[string]bool{}, disks: map[*end]*disk{}}
	s.writers = [][]*end{{s.a}, {s.b}, {s.a, s.b}, {s.a, s.b}}[seed%4]
	for _, e := range []*end{s.a, s.b} {
		// With a .git, a folder that the edits happen to empty does not halt.
		must(t, os.Mkdir(e.path(".git"), 0o755))
		s.disks[e], e.point = &disk{unflushed: map[string]time.Time{}}, func(point folder.Point) { s.atPoint(e, point) }
		if seed%16 >= 12 && seed%4 < 2 {
			e.watch = exactWatcher
		}
	}
	defer func() {
		if t.Failed() {
			t.Log(strings.Join(s.story, "\n"))
		}
	}()
	for range 12 {
		s.turn()
	}
	s.arm(func() {})
	s.disconnect()
	s.sync()
	s.sync()
	s.disconnect()
	s.check()
}

func (s *simulation) tell(format string, args ...any) {
	s.story = append(s.story, fmt.Sprintf(format, args...))
}

// arm clears all planned mishaps, and then lets plan set new ones.
func (s *simulation) arm(plan func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for e, d := range s.disks {
		d.fuse, d.meddle = 0, 0
		e.onSend.Store(nil)
	}
	plan()
}

func (s *simulation) turn() {
	var victim, asker *end
	var mishap int
	var durable, powerCut bool
	s.connect()
	s.arm(func() {
		for range s.random.IntN(6) {
			s.edit(s.writers[s.random.IntN(len(s.writers))])
		}
		either := func() *end { return []*end{s.a, s.b}[s.random.IntN(2)] }
		victim, asker, mishap, durable, powerCut = either(), either(), s.random.IntN(6), s.random.IntN(3) == 0, s.random.IntN(2) == 0
		s.tell("barrier on %d, durable %t, mishap %d on %d, power cut %t", asker.side, durable, mishap, victim.side, powerCut)
		switch mishap {
		case 0, 1:
			s.disks[victim].fuse = 1 + s.random.IntN(6)
		case 2:
			limit, cut := victim.sent.Load()+s.random.Int64N(1500), s.cut
			victim.onSend.Store(new(func(total int64) error {
				if total > limit {
					cut()
					return io.ErrClosedPipe
				}
				return nil
			}))
		case 3:
			s.disks[victim].meddle = 1 + s.random.IntN(3)
		}
	})
	err := s.barrier(asker, durable)
	if mishap > 2 {
		must(s.t, err)
	}
	s.arm(func() {
		for _, d := range s.disks {
			d.damaged = d.damaged && err != nil
		}
	})
	if mishap > 2 {
		return
	}
	s.disconnect()
	if mishap < 2 {
		victim.close()
		if powerCut {
			s.cutPower(victim)
		}
	}
	// People go on working while the two are apart.
	s.arm(func() {
		for range s.random.IntN(4) {
			s.edit(s.writers[s.random.IntN(len(s.writers))])
		}
	})
}

func (s *simulation) atPoint(e *end, point folder.Point) {
	s.mu.Lock()
	defer s.mu.Unlock()
	d := s.disks[e]
	d.logged = cmp.Or(point.Logged, d.logged)
	if point.Flushed {
		clear(d.unflushed)
		return
	}
	if point.Wrote != "" {
		s.tell("   sync wrote %s on %d", point.Wrote, e.side)
		d.written = true
		// A conflict copy is a person's file, which sync only renamed.
		other := snapshot(map[*end]*end{s.a: s.b, s.b: s.a}[e].path(point.Wrote))
		for inner, content := range snapshot(e.path(point.Wrote)) {
			name := filepath.Join(point.Wrote, inner)
			if info, err := os.Lstat(e.path(name)); err == nil && info.Mode().IsRegular() && other[inner] == content && time.Since(info.ModTime()) < time.Minute {
				d.unflushed[name] = info.ModTime()
			}
		}
	}
	if d.meddle--; d.meddle == 0 && slices.Contains(s.writers, e) {
		s.edit(e)
	}
	if d.fuse--; d.fuse == 0 {
		s.tell("%d crashes at %+v", e.side, point)
		panic(errCrash)
	}
}

func (s *simulation) cutPower(e *end) {
	d := s.disks[e]
	e.boot, d.damaged = e.boot+1, true
	must(s.t, os.Truncate(filepath.Join(e.state, "journal"), d.logged))
	for _, name := range slices.Sorted(maps.Keys(d.unflushed)) {
		if info, err := os.Lstat(e.path(name)); err != nil || !info.ModTime().Equal(d.unflushed[name]) || !info.Mode().IsRegular() {
			continue
		}
		switch s.random.IntN(3) {
		case 0:
			s.tell("%s is torn on %d", name, e.side)
			must(s.t, os.WriteFile(e.path(name), []byte("torn"), 0))
			must(s.t, os.Chtimes(e.path(name), time.Time{}, d.unflushed[name]))
		case 1:
			s.tell("%s is lost on %d", name, e.side)
			e.remove(name)
		}
	}
	clear(d.unflushed)
}

// edit is a person's. Each one takes effect in one step, and sees just what it displaced.
func (s *simulation) edit(e *end) {
	if s.disks[e].damaged {
		return
	}
	pick := func() string {
		names := make([]string, 1+s.random.IntN(3))
		for i := range names {
			names[i] = []string{"x", "y", "z.go"}[s.random.IntN(3)]
		}
		return filepath.Join(names...)
	}
	s.saves++
	name, content, spare := pick(), fmt.Sprintf("save %d", s.saves), e.state+"-spare"
	defer os.RemoveAll(spare)
	release := func() {
		for _, gone := range snapshot(spare) {
			delete(s.precious, gone)
		}
	}
	// Links dangle, so no path leads through one.
	_ = os.MkdirAll(filepath.Dir(e.path(name)), 0o755)
	kind := s.random.IntN(10)
	s.tell("%d: edit of kind %d at %s (%s)", e.side, kind, name, content)
	switch kind {
	case 0, 1:
		if os.Rename(e.path(name), spare) == nil {
			release()
		}
		return
	case 2, 3:
		to := pick()
		s.tell("   to %s: %v", to, host.MoveIfFree(unix.AT_FDCWD, e.path(name), unix.AT_FDCWD, e.path(to)))
		return
	case 4:
		must(s.t, os.Mkdir(spare, 0o755))
		content = ""
	case 5:
		must(s.t, os.Symlink(content, spare))
		content = "-> " + content
	default:
		must(s.t, os.WriteFile(spare, []byte(content), []os.FileMode{0o644, 0o755}[kind%2]))
		// A time of its own, so that the file is not taken for one that sync wrote.
		must(s.t, os.Chtimes(spare, time.Time{}, time.Unix(int64(s.saves), 0)))
	}
	if host.Swap(unix.AT_FDCWD, spare, unix.AT_FDCWD, e.path(name)) == nil {
		release()
	} else if host.MoveIfFree(unix.AT_FDCWD, spare, unix.AT_FDCWD, e.path(name)) != nil {
		return
	}
	if content != "" {
		s.precious[content] = true
	}
}

func (s *simulation) check() {
	a, b := snapshot(s.a.root), snapshot(s.b.root)
	if !maps.Equal(a, b) {
		s.t.Fatalf("the trees differ:\n%q\n%q", a, b)
	}
	contents := slices.Collect(maps.Values(a))
	for content := range s.precious {
		if !slices.Contains(contents, content) {
			s.t.Errorf("%q is lost from %q", content, a)
		}
	}
	if slices.Contains(contents, "torn") {
		s.t.Errorf("a torn file passed for an edit: %q", a)
	}
	if len(s.writers) == 1 && (s.disks[s.writers[0]].written || strings.Contains(fmt.Sprint(a), "conflict")) {
		s.t.Errorf("with one writer, its folder was written to or a conflict arose: %q", a)
	}
}

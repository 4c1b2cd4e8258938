package sync

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"ibeji/internal/api"
	"ibeji/sync/folder"
	"ibeji/sync/plan"
	"ibeji/sync/watch"
)

var errCrash = errors.New("crash")

func noWatcher(string, string, *watch.Watcher) (watch.Source, error) {
	return nil, errors.New("there is none")
}

// end is one machine of a rig.
type end struct {
	t           testing.TB
	side        plan.Side
	root, state string
	boot        int
	watch       watch.Opener
	point       func(folder.Point)
	denied      sync.Map
	folder      *folder.Folder
	session     *Session
	// sent counts the bytes that it has written, and onSend sees each write coming.
	sent   atomic.Int64
	onSend atomic.Pointer[func(total int64) error]
}

// rig is two whole engines, joined by a pipe.
type rig struct {
	t        testing.TB
	a, b     *end
	mirror   bool
	existing *api.Existing
	cut      func()
	running  sync.WaitGroup
	errs     [2]error
}

func newRig(t testing.TB, opener watch.Opener) *rig {
	top, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	newEnd := func(side plan.Side, name string) *end {
		e := &end{t: t, side: side, root: filepath.Join(top, name), state: filepath.Join(top, name+"-state"), watch: opener}
		must(t, os.Mkdir(e.root, 0o755))
		return e
	}
	r := &rig{t: t, a: newEnd(plan.Master, "a"), b: newEnd(plan.Replica, "b")}
	t.Cleanup(r.shutDown)
	return r
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (e *end) open() {
	if e.folder != nil {
		return
	}
	var err error
	e.folder, err = folder.Open(folder.Options{
		Root: e.root, State: e.state, Machine: filepath.Base(e.root), Side: e.side, Watch: e.watch, Point: e.point,
		Allows: func(capability api.Capability) bool { _, denied := e.denied.Load(capability); return !denied },
	})
	must(e.t, err)
}

func (e *end) close() {
	if e.folder != nil {
		e.folder.Close()
		e.folder = nil
	}
}

type tap struct {
	io.Writer
	*end
}

func (t tap) Write(data []byte) (int, error) {
	total := t.sent.Add(int64(len(data)))
	if watch := t.onSend.Load(); watch != nil {
		if err := (*watch)(total); err != nil {
			return 0, err
		}
	}
	return t.Writer.Write(data)
}

func (r *rig) connect() {
	if r.cut != nil {
		return
	}
	near, far := net.Pipe()
	cut := func() { near.Close(); far.Close() }
	r.cut = cut
	for e, conn := range map[*end]net.Conn{r.a: near, r.b: far} {
		e.open()
		session := NewSession(Options{
			Folder: e.folder, Machines: [2]string{"a", "b"}, Boot: fmt.Sprint(e.boot), Mirror: r.mirror, Existing: r.existing,
			Begun: func() error { return nil }, Log: func(plan.Side, []plan.Step) {}, Changed: func() {},
		})
		e.session = session
		r.running.Go(func() {
			defer cut()
			defer func() {
				if fault := recover(); fault == errCrash {
					r.errs[e.side] = errCrash
				} else if fault != nil {
					panic(fault)
				}
			}()
			r.errs[e.side] = session.Run(context.Background(), conn, tap{conn, e})
		})
	}
}

func (r *rig) disconnect() {
	if r.cut != nil {
		r.cut()
		r.running.Wait()
		r.cut, r.existing = nil, nil
	}
}

func (r *rig) shutDown() {
	r.disconnect()
	r.a.close()
	r.b.close()
}

func (r *rig) barrier(on *end, durable bool) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	r.connect()
	return on.session.Barrier(ctx, Wait{Durable: durable})
}

func (r *rig) sync() {
	r.t.Helper()
	if err := r.barrier(r.a, false); err != nil {
		r.disconnect()
		r.t.Fatalf("the barrier failed: %v (the sessions ended with %v)", err, r.errs)
	}
}

// agree syncs, and expects both sides to hold exactly these "path=content" entries.
func (r *rig) agree(want ...string) {
	r.t.Helper()
	r.sync()
	r.a.holds(want...)
	r.b.holds(want...)
}

func (e *end) path(name string) string { return filepath.Join(e.root, name) }

func (e *end) write(entries ...string) {
	e.t.Helper()
	for _, entry := range entries {
		name, content, _ := strings.Cut(entry, "=")
		must(e.t, os.MkdirAll(filepath.Dir(e.path(name)), 0o755))
		must(e.t, os.WriteFile(e.path(name), []byte(content), 0o644))
	}
}

func (e *end) read(name string) string {
	content, _ := os.ReadFile(e.path(name))
	return string(content)
}

func (e *end) remove(name string) { must(e.t, os.RemoveAll(e.path(name))) }

// snapshot maps each path to its content, "-> target" or, for a folder, "/".
func snapshot(root string) map[string]string {
	found := map[string]string{}
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		name, _ := filepath.Rel(root, path)
		switch {
		case err != nil:
		case entry.Name() == ".git" && entry.IsDir():
			return filepath.SkipDir
		case entry.IsDir() && path != root:
			found[name] = "/"
		case entry.Type() == fs.ModeSymlink:
			target, _ := os.Readlink(path)
			found[name] = "-> " + target
		case entry.Type().IsRegular():
			content, _ := os.ReadFile(path)
			found[name] = string(content)
		}
		return nil
	})
	return found
}

func (e *end) files() (entries []string) {
	for name, content := range snapshot(e.root) {
		if content != "/" {
			entries = append(entries, name+"="+content)
		}
	}
	slices.Sort(entries)
	return entries
}

func (e *end) holds(want ...string) {
	e.t.Helper()
	if got := e.files(); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		e.t.Fatalf("%s holds %.200q, not %.200q", filepath.Base(e.root), got, want)
	}
}

func (e *end) trashed() []string {
	return slices.Collect(maps.Values(snapshot(filepath.Join(e.state, "trash"))))
}

package folder

import (
	"errors"
	"io/fs"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"ibeji/internal/host"
	"ibeji/internal/nofollow"
	"ibeji/internal/paths"
	"ibeji/internal/transfer"
	"ibeji/sync/plan"
)

// install changes the folder: moves, then removals, then what is new. So a name is
// free before another spelling of it is made.
func (a *application) install() {
	moved := map[string]bool{}
	for t := range a.live {
		if t.From != "" {
			t.err = a.take(t)
			moved[t.From] = moved[t.From] || t.err == nil
			a.at(Point{Wrote: t.From})
		}
	}
	a.stampFiles()
	for t := range a.live {
		if t.To.Kind == plan.Absent && !moved[t.Path] {
			t.err = a.remove(t)
			a.at(Point{Wrote: t.Path})
		}
	}
	for t := range a.live {
		if t.To.Kind != plan.Absent && t.parent == nil {
			t.err = a.put(t)
			a.at(Point{Wrote: t.Path})
		}
	}
}

// expect returns a path's folder and name, if it still holds what the index says.
func (a *application) expect(path string) (dir int, name string, err error) {
	if dir, name, err = a.cursor.At(path); err != nil {
		return dir, name, err
	}
	seen := a.index.Get(path)
	stat, err := nofollow.Lstat(dir, name)
	switch {
	case err != nil:
	case kindOf(&stat) != seen.Kind:
		err = errChanged
	case seen.Kind == plan.Link:
		if target, _ := nofollow.ReadLink(dir, name); target != seen.Text {
			err = errChanged
		}
	case seen.Kind == plan.File && !seen.matches(&stat):
		err = errChanged
	case seen.Kind == plan.File && seen.Racy:
		if now, _ := a.readFile(dir, name, seen); !now.Same(seen.Entry) {
			err = errChanged
		}
	}
	return dir, name, err
}

// take stages a file by moving it from where it was. The sender has the same content.
func (a *application) take(t *task) error {
	a.dirty[t.From] = true
	dir, name, err := a.expect(t.From)
	if err != nil {
		return err
	}
	if err := host.MoveIfFree(dir, name, a.staging, t.staged); err != nil {
		return asClash(err)
	}
	return a.checkDisplaced(t.From, a.staging, t.staged, func() error { return host.MoveIfFree(a.staging, t.staged, dir, name) })
}

// stampFiles gives each staged file its mode and time, and notes how it then looks.
func (a *application) stampFiles() {
	var files []*task
	for t := range a.live {
		if t.To.Kind == plan.File && !t.OnlyMode() && !t.placed.Placed {
			files = append(files, t)
		}
	}
	var stampers sync.WaitGroup
	const worthAGoroutine = 256
	for share := range slices.Chunk(files, max(worthAGoroutine, len(files)/runtime.GOMAXPROCS(0)+1)) {
		stamp := func() {
			for _, t := range share {
				t.err = a.stamp(t)
			}
		}
		if len(files) <= worthAGoroutine {
			stamp()
		} else {
			stampers.Go(stamp)
		}
	}
	stampers.Wait()
}

func (a *application) stamp(t *task) error {
	// An edit or a move keeps the mode that the file has here.
	for _, forerunner := range []string{t.From, t.Path} {
		if was := a.index.Get(forerunner); was.Kind == plan.File && a.disk.keepsModes {
			if err := unix.Fchmodat(a.staging, t.staged, uint32(withExec(was.Perm, t.To.Exec)), 0); err != nil {
				return err
			}
		}
	}
	arrival := unix.NsecToTimespec(t.arrival)
	if err := unix.UtimesNanoAt(a.staging, t.staged, []unix.Timespec{arrival, arrival}, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return err
	}
	stat, err := nofollow.Lstat(a.staging, t.staged)
	a.notePlaced(t, &stat)
	return err
}

func (a *application) notePlaced(t *task, stat *unix.Stat_t) {
	t.placed = a.fileRecord(stat, t.To.Hash, time.Now(), t.To.Exec)
	// A write within the tick would still show, by replacing the time that was set.
	// Only a small file is worth reading again in case that too was put back.
	t.placed.Placed, t.placed.Racy = true, t.placed.Racy && t.parent == nil && t.To.Size < transfer.LargeFile
}

func (a *application) remove(t *task) error {
	dir, name, err := a.expect(t.Path)
	switch {
	case err != nil:
		return err
	case t.Was.Kind != plan.Dir:
		return a.displace(t, dir, name, false)
	}
	a.cursor.Close()
	if dir, name, err = a.cursor.At(t.Path); err == nil {
		err = unix.Unlinkat(dir, name, unix.AT_REMOVEDIR)
	}
	if !errors.Is(err, unix.ENOTEMPTY) && !errors.Is(err, unix.EEXIST) {
		return err
	}
	if _, isCopy := plan.Original(t.Path); isCopy && t.Unshared && a.holdsOnlyIgnored(t.Path) {
		return a.displace(t, dir, name, false)
	}
	return errChanged
}

func (a *application) put(t *task) error {
	dir, name, err := a.cursor.At(t.Path)
	if t.Was.Kind != plan.Absent {
		dir, name, err = a.expect(t.Path)
	}
	switch {
	case err != nil:
	case t.OnlyMode():
		return a.setMode(t, dir, name)
	case t.Aside != "":
		_, aside := plan.Split(t.Aside)
		a.dirty[t.Aside], a.dirty[t.Path], a.unflushed[t.Aside] = true, true, true
		if err = a.moveIn(dir, name, dir, aside); err == nil {
			a.at(Point{Wrote: t.Aside})
			err = a.moveIn(a.staging, t.staged, dir, name)
		}
	case t.Was.Kind == plan.Absent:
		err = a.moveIn(a.staging, t.staged, dir, name)
	case t.Was.Kind == plan.Dir && unix.Unlinkat(dir, name, unix.AT_REMOVEDIR) == nil:
		err = a.moveIn(a.staging, t.staged, dir, name)
	case t.Was.Kind == plan.Dir && !a.holdsOnlyIgnored(t.Path):
		err = errChanged
	default:
		err = a.displace(t, dir, name, true)
	}
	if err != nil || t.To.Kind != plan.File {
		return err
	}
	// The rename has moved its change time. If more has moved, the old record shows it.
	if stat, err := nofollow.Lstat(dir, name); err == nil && t.placed.sameFile(&stat) {
		t.placed.Changed = stat.Ctim.Nano()
	}
	return nil
}

// moveIn gives a name that the index says is free.
func (a *application) moveIn(fromDir int, from string, dir int, name string) error {
	err := host.MoveIfFree(fromDir, from, dir, name)
	if !errors.Is(err, fs.ErrExist) {
		return err
	}
	if names, _ := nofollow.List(dir); slices.Contains(names, name) {
		return errChanged
	}
	if _, gone := nofollow.Lstat(dir, name); gone != nil {
		return errChanged
	}
	return errClash
}

func (a *application) setMode(t *task, dir int, name string) error {
	opened, err := nofollow.OpenFile(dir, name)
	if err != nil {
		return err
	}
	defer opened.Close()
	was := a.index.Get(t.Path)
	if a.disk.keepsModes {
		err = unix.Fchmod(int(opened.Fd), uint32(withExec(was.Perm, t.To.Exec)))
	}
	// The stale change time has the next scan read the file again.
	t.placed = was
	t.placed.Exec = t.To.Exec
	return err
}

// holdsOnlyIgnored reports whether a folder has nothing left in it that syncs.
func (a *application) holdsOnlyIgnored(path string) bool {
	fd, err := nofollow.OpenDir(a.root, path)
	if err != nil {
		return false
	}
	names, err := nofollow.List(fd)
	unix.Close(fd)
	return err == nil && !slices.ContainsFunc(names, func(name string) bool {
		inner := plan.Join(path, name)
		kind := a.index.Get(inner).Kind
		return paths.IsGit(name) || kind != plan.Ignored && kind != plan.Special && (kind != plan.Dir || !a.holdsOnlyIgnored(inner))
	})
}

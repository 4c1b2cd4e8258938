package folder

import (
	"bytes"
	"errors"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode"

	"golang.org/x/sys/unix"

	"ibeji/internal/nofollow"
	"ibeji/internal/transfer"
	"ibeji/sync/ignore"
	"ibeji/sync/plan"
)

// maxCaught is how many versions of restless files are kept for sending.
const maxCaught = 64

// walk reads parts of the tree, in parallel, and gathers how they differ from the
// index. It leaves the index as it is.
type walk struct {
	*Folder
	root int
	// exact is set if no change may be left for later.
	exact bool
	// afresh is set if folders may have been renamed or replaced since they were watched.
	afresh  bool
	began   time.Time
	workers sync.WaitGroup
	slots   chan struct{}
	hashed  atomic.Int64
	// savesDue is when the walk stops waiting for files of rules to come back.
	savesDue func() time.Time

	foundMu sync.Mutex
	// found has each folder before its content.
	found  []indexed
	listed map[uint64]listing
}

// place is a folder that is being read.
type place struct {
	fd    int
	dir   string
	known plan.Folder[record]
	scope *ignore.Scope
	// rejudge is set if the rules here have changed, and wasIgnored if the folder was.
	rejudge, wasIgnored bool
	// lapsed is set if a file of rules has gone, here or above.
	lapsed bool
}

func (w *walk) run(starts []string) error {
	w.slots = make(chan struct{}, runtime.GOMAXPROCS(0))
	w.savesDue = sync.OnceValue(func() time.Time { return time.Now().Add(saveTime) })
	defer w.workers.Wait()
	if starts[0] == "" {
		stat, err := nofollow.Lstat(w.root, ".")
		if err != nil {
			return err
		}
		return w.enter(place{fd: w.root, scope: noRules(), rejudge: w.rules.rejudge}, "", ".", &stat, record{})
	}
	cursor, listings := nofollow.Cursor{Root: w.root}, map[string][]string{}
	defer cursor.Close()
	for _, path := range starts {
		dir := plan.Parent(path)
		fd, name, err := cursor.At(path)
		if err == nil && mayBeRespelled(fd, name) {
			if listings[dir] == nil {
				listings[dir], err = nofollow.List(fd)
				slices.Sort(listings[dir])
			}
			if _, listed := slices.BinarySearch(listings[dir], name); err == nil && !listed {
				err = unix.ENOENT
			}
		}
		if err != nil {
			w.fail(path, err)
		} else {
			w.visit(place{fd: fd, dir: dir, known: w.index[dir], scope: w.rules.scopeOf(dir)}, name)
		}
	}
	return nil
}

// mayBeRespelled reports whether the disk could answer to a name that it spells otherwise.
func mayBeRespelled(dir int, name string) bool {
	if strings.ContainsFunc(name, func(r rune) bool { return r > unicode.MaxASCII }) {
		return true
	}
	other := strings.ToUpper(name)
	if other == name {
		other = strings.ToLower(name)
	}
	_, err := nofollow.Lstat(dir, other)
	return other != name && err == nil
}

func (w *walk) see(path string, now record) {
	if now != w.index.Get(path) {
		w.foundMu.Lock()
		defer w.foundMu.Unlock()
		w.found = append(w.found, indexed{path, now})
	}
}

func (w *walk) fail(path string, err error) {
	// No file has a name that is too long, and each is opened by its name alone.
	if nofollow.IsGone(err) || errors.Is(err, unix.ENAMETOOLONG) {
		w.see(path, record{})
		return
	}
	w.see(path, record{Kind: plan.Unknown, Text: "it cannot be read: " + err.Error()})
}

func outOfReach(kind plan.Kind, why string) record {
	return record{Kind: kind, Text: why}
}

func (w *walk) visit(in place, name string) {
	was := in.known.Get(name)
	stat, err := nofollow.Lstat(in.fd, name)
	if err == nil && was.Kind == plan.File && !in.rejudge && !was.Racy && was.matches(&stat) {
		return
	}
	path := plan.Join(in.dir, name)
	if err != nil {
		w.fail(path, err)
		return
	}
	kind := kindOf(&stat)
	known := was.Kind == kind
	syncs, twinTracks := true, was.TwinTracks
	if !known || in.rejudge {
		syncs, twinTracks = w.rules.admits(in.scope, path, kind == plan.Dir, was)
	}
	in.wasIgnored = in.wasIgnored || was.Kind == plan.Ignored
	switch {
	case !syncs:
		w.see(path, outOfReach(plan.Ignored, ""))
	case len(path) > maxPath:
		w.see(path, outOfReach(plan.Unknown, errTooLong.Error()))
	case kind == plan.Special:
		w.see(path, outOfReach(kind, "it is a socket, FIFO or device, which cannot sync"))
	case kind == plan.Dir && deviceOf(&stat) != w.disk.device:
		w.see(path, outOfReach(plan.Special, "another file system is mounted there, which sync does not enter"))
	case kind == plan.Dir:
		self := record{Kind: kind, Perm: uint16(stat.Mode & 0o777), Inode: stat.Ino, TwinTracks: twinTracks}
		w.descend(in, path, name, stat, self)
	case kind == plan.Link:
		w.readLink(in.fd, path, name, twinTracks)
	case !known && w.withholds(path, in.wasIgnored && (in.lapsed || w.rules.fromTwin), twinTracks):
		w.see(path, outOfReach(plan.Ignored, withheld))
	case was.Kind == plan.Absent && w.postpones(path, name):
	default:
		now, err := w.file(in.fd, path, &stat, was)
		if now.TwinTracks = twinTracks; err != nil {
			w.fail(path, err)
		} else {
			w.see(path, now)
		}
	}
}

// file returns the record of a file that syncs, and reads it only if it has to.
func (w *walk) file(dir int, path string, stat *unix.Stat_t, was record) (record, error) {
	known := was.Kind == plan.File
	if known && was.matches(stat) && !was.Racy {
		return was, nil
	}
	w.hashed.Add(1)
	if w.skimming && (!known || was.Unread()) {
		return w.fileRecord(stat, plan.Hash{}, time.Time{}, was.Exec), nil
	}
	now, err := w.readChanged(dir, path, was)
	_, name := plan.Split(path)
	now.Placed = now.Placed || name == plan.OwnRules && w.justWrote(path, now)
	return now, err
}

// readChanged keeps the content of a small file that was doubted, since that may have changed again by the time it is sent.
func (w *walk) readChanged(dir int, path string, was record) (record, error) {
	_, name := plan.Split(path)
	if !w.restless[path] {
		return w.readFile(dir, name, was)
	}
	var content bytes.Buffer
	now, err := w.readFileInto(&content, dir, name, was)
	w.foundMu.Lock()
	defer w.foundMu.Unlock()
	if err == nil && now.Size < transfer.LargeFile && len(w.caught) < maxCaught {
		w.caught[now.Hash] = content.Bytes()
	}
	return now, err
}

// descend reads a folder in another goroutine, if one is free.
func (w *walk) descend(in place, path, name string, stat unix.Stat_t, self record) {
	work := func(in place) {
		if err := w.enter(in, path, name, &stat, self); err != nil {
			w.fail(path, err)
		}
	}
	select {
	case w.slots <- struct{}{}:
		// The caller's descriptor does not last.
		var err error
		if in.fd, err = unix.FcntlInt(uintptr(in.fd), unix.F_DUPFD_CLOEXEC, 0); err != nil {
			<-w.slots
			w.fail(path, err)
			return
		}
		w.workers.Go(func() {
			defer func() { <-w.slots }()
			defer unix.Close(in.fd)
			work(in)
		})
	default:
		work(in)
	}
}

func (w *walk) enter(outer place, dir, name string, stat *unix.Stat_t, self record) error {
	fd, err := nofollow.OpenDir(outer.fd, name)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	// Watching comes before looking, or a file could fall between the two.
	w.watcher.Add(dir, stat.Ino, w.afresh)
	names, unchanged := w.unchangedNames(stat, w.index[dir])
	if (!unchanged || slices.Contains(names, ignore.CacheTag)) && isCache(fd) && dir != "" && !outer.scope.AskedFor(dir, true) {
		w.see(dir, record{Kind: plan.Ignored, Cache: true})
		return nil
	}
	if !unchanged {
		if names, err = nofollow.List(fd); err != nil {
			return err
		}
	}
	w.remember(stat, names)
	files, names, err := w.awaitRules(fd, dir, names)
	if err != nil {
		return err
	}
	in := place{fd: fd, dir: dir, known: w.index[dir], wasIgnored: outer.wasIgnored}
	in.lapsed = outer.lapsed || w.rules.lapse(dir, files) || lapsedSince(in.known, names, files)
	in.scope, in.rejudge = w.rules.enter(dir, outer.scope, files, slices.Contains(names, ".git"))
	if in.rejudge = in.rejudge || outer.rejudge; dir != "" {
		w.see(dir, self)
	}
	w.visitAll(in, names)
	return nil
}

// visitAll visits a folder's names, and notes those that it no longer has.
func (w *walk) visitAll(in place, names []string) {
	stillThere := 0
	for _, name := range names {
		if _, known := in.known[name]; known {
			stillThere++
		}
		w.visit(in, name)
	}
	if stillThere == len(in.known) {
		return
	}
	slices.Sort(names)
	for name := range in.known {
		if _, listed := slices.BinarySearch(names, name); listed {
			continue
		}
		if path := plan.Join(in.dir, name); in.rejudge || !w.refused[path] || w.dirty[path] {
			w.see(path, record{})
		}
	}
}

func (w *walk) readLink(dir int, path, name string, twinTracks bool) {
	target, err := nofollow.ReadLink(dir, name)
	if err != nil {
		w.fail(path, err)
		return
	}
	w.see(path, record{Kind: plan.Link, Text: target, TwinTracks: twinTracks})
}

package search

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"ibeji/internal/api"
	"ibeji/internal/nofollow"
	"ibeji/internal/place"
)

const (
	maxWorkers = 12
	// filesAtOnce is how many of a folder's files a worker takes.
	filesAtOnce = 64
)

// walk is one search under way. One goroutine goes through the folders, and hands
// their files to the others.
type walk struct {
	*Query
	ctx     context.Context
	root    place.Place
	spaces  []string
	results *results
	batches chan batch
}

// batch is files of one folder. It owns the descriptor.
type batch struct {
	dir int
	// folder is from the root, and ends in a slash unless it is empty.
	folder string
	names  []string
}

// Run searches a file or a folder, and writes what it finds for api.MatchReader.
// spaces are the roots of this machine's.
func (q *Query) Run(ctx context.Context, root place.Place, spaces []string, out io.Writer) (api.Searched, error) {
	searching, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	w := &walk{Query: q, ctx: searching, root: root, spaces: spaces, results: newResults(q, out, stop), batches: make(chan batch, 16)}
	err := root.In(func(dir int, name string) error {
		switch stat, err := nofollow.Lstat(dir, name); {
		case err != nil:
			return err
		case nofollow.Mode(&stat).IsDir():
			return w.tree(dir, name)
		case nofollow.Mode(&stat).IsRegular():
			return w.newWorker().search(dir, name, "")
		default:
			return errors.New("it is a socket, FIFO or device")
		}
	})
	if errors.Is(err, errBinary) {
		err = api.Errorf(api.Usage, "%s is binary, and only text is searched", root.Path).Hintf("for such a file, use `ibeji run -- grep -a`")
	}
	found := w.results.finish()
	if cause := context.Cause(searching); cause != nil && cause != errEnough {
		err = cause
	}
	return found, err
}

func (w *walk) tree(parent int, name string) error {
	dir, err := nofollow.OpenDir(parent, name)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	var workers sync.WaitGroup
	defer workers.Wait()
	defer close(w.batches)
	for range min(runtime.GOMAXPROCS(0), maxWorkers) {
		workers.Go(w.work)
	}
	var above rules
	if !w.NoIgnore {
		above = rulesAbove(w.root.Path, w.spaces)
	}
	return w.folder(dir, w.root, "", above)
}

func (w *walk) work() {
	worker := w.newWorker()
	for files := range w.batches {
		for _, name := range files.names {
			if w.ctx.Err() == nil {
				w.note(files.folder+name, worker.search(files.dir, name, files.folder+name))
			}
		}
		unix.Close(files.dir)
	}
}

// note counts a path that could not be searched, unless that is no loss.
func (w *walk) note(path string, err error) {
	if err != nil && err != errBinary && !nofollow.IsGone(err) {
		w.results.count(&w.results.found.Problems, fmt.Sprintf("%s (%v)", path, err))
	}
}

func (w *walk) folder(dir int, at place.Place, folder string, ignoring rules) error {
	entries, err := nofollow.Entries(dir)
	if err != nil {
		return err
	}
	if !w.NoIgnore {
		ignoring = ignoring.enter(dir, at.Path, slices.Contains(w.spaces, at.Path), func(name string) bool {
			return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == name })
		})
	}
	var files []string
	for _, entry := range entries {
		switch name := entry.Name(); {
		case w.ctx.Err() != nil:
			return nil
		case entry.Type().IsRegular() && w.picks(at, at.Child(name, false, nil), folder+name, false, ignoring):
			files = append(files, name)
		case entry.IsDir():
			w.note(folder+name, w.descend(dir, at, folder+name, ignoring))
		}
	}
	for names := range slices.Chunk(files, filesAtOnce) {
		own, err := unix.FcntlInt(uintptr(dir), unix.F_DUPFD_CLOEXEC, 0)
		if err != nil {
			return err
		}
		w.batches <- batch{own, folder, names}
	}
	return nil
}

func (w *walk) descend(parent int, in place.Place, path string, ignoring rules) error {
	name := filepath.Base(path)
	stat, err := nofollow.Lstat(parent, name)
	at := in.Child(name, true, &stat)
	if err != nil || !w.picks(in, at, path, true, ignoring) {
		return err
	}
	dir, err := nofollow.OpenDir(parent, name)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	return w.folder(dir, at, path+"/", ignoring)
}

// picks reports whether a path is searched. One that is private is counted though it is
// hidden, as most are, and the flag that asks for it finds it.
func (w *walk) picks(in, at place.Place, path string, isDir bool, ignoring rules) bool {
	named := judgeByGlobs(w.globs, path, isDir)
	if named == unnamed {
		named = ignoring.judge(at.Path, isDir)
	}
	switch {
	case named == skipped, at.Class == place.Forbidden:
		return false
	case at.Class > w.root.Class && !w.Private:
		w.results.count(&w.results.found.LeftOut, path)
		return false
	default:
		return named == wanted || w.Hidden || !strings.HasPrefix(filepath.Base(path), ".") || at.Class > in.Class
	}
}

// Package folder is one side of a space, on disk. It reads what changed, and
// carries out steps so that nothing is lost. It decides nothing, and trusts no
// step: each is checked here, whoever planned it.
package folder

import (
	"os"
	"path/filepath"
	"sync"
	"time"

	"ibeji/internal/api"
	"ibeji/sync/ignore"
	"ibeji/sync/plan"
	"ibeji/sync/trash"
	"ibeji/sync/watch"
)

// Options says which folder it is.
type Options struct {
	// Root is the folder's real path, and State a private folder for its records.
	Root, State string
	Machine     string
	Side        plan.Side
	Watch       watch.Opener
	// Allows reports whether the twin has a capability at present.
	Allows func(api.Capability) bool
	// Point, if set, is called between any two changes to the disk, and when one is
	// durable. A test can crash there, and knows what a power cut could undo.
	Point func(Point)
}

// Point is a moment in a Folder's work.
type Point struct {
	// Wrote is a path that has just changed.
	Wrote string
	// Logged is how much of the journal has just become durable.
	Logged int64
	// Flushed is set once all that was written before the flush began is durable.
	Flushed bool
}

// Folder is used by one goroutine at a time, apart from the methods that say otherwise.
type Folder struct {
	Options

	watcher *watch.Watcher
	journal *journal
	kept    kept
	index   plan.Tree[record]
	rules   rules
	disk    disk

	// These are sets of paths: to look at, to report, to store, and to flush.
	dirty, unreported, unsaved, unflushed map[string]bool
	// restless has the paths that were doubted since the last scan, and caught what that has read of them.
	restless map[string]bool
	caught   Contents
	// refused has the paths that are ignored in the index only because the twin offered them. A walk
	// leaves those, or they would be sent again each time.
	refused map[string]bool
	// listings has the folders as of the last walk of the whole tree, by inode.
	listings map[uint64]listing
	// writes are those that the stored base does not cover.
	writes   []plan.Write
	walkTime time.Duration
	lastWalk time.Time
	skimming bool
	// headStart is a flush that was begun early.
	headStart sync.WaitGroup

	postponed      postponed
	trackedSecrets trackedSecrets

	meter  meter
	census census
}

// Open loads a folder's records. It does not read the folder until it is scanned.
func Open(options Options) (*Folder, error) {
	f := &Folder{Options: options, dirty: map[string]bool{"": true}, unreported: map[string]bool{}, unsaved: map[string]bool{}, unflushed: map[string]bool{}}
	f.restless, f.refused, f.caught = map[string]bool{}, map[string]bool{}, Contents{}
	f.postponed.paths, f.trackedSecrets.in = map[string]bool{}, map[ignore.Repository]stamped{}
	if err := os.MkdirAll(f.State, 0o700); err != nil {
		return nil, err
	}
	f.journal = &journal{path: filepath.Join(f.State, "journal"), point: f.at}
	stored, err := f.journal.open()
	if err != nil {
		return nil, err
	}
	f.kept, f.index, f.writes = stored.kept, stored.index, stored.writes
	f.census = census{conflicts: map[string]bool{}, unknown: map[string]bool{}, secrets: map[string]bool{}}
	for path, seen := range f.index.Under("") {
		f.census.count(path, seen, 1)
	}
	f.rules = rules{scopes: map[string]*ignore.Scope{}, repositories: map[string]string{}, held: map[string]bool{}, rejudge: true}
	for _, write := range f.writes {
		f.unflushed[write.Path] = true
		f.rules.fromTwin = f.rules.fromTwin || changesRules(write.Path)
	}
	f.watcher = watch.New(f.Watch, f.Root, filepath.Join(f.State, "cookies"))
	return f, nil
}

// Close stops watching. What has not been stored is made good on the next Open.
func (f *Folder) Close() {
	f.headStart.Wait()
	f.watcher.Close()
	f.journal.close()
}

func (f *Folder) at(point Point) {
	if f.Point != nil {
		f.Point(point)
	}
}

// Changed receives when a scan may find something.
func (f *Folder) Changed() <-chan struct{} { return f.watcher.Changed }

// Trouble says why the folder is polled, if it is. Any goroutine may call it.
func (f *Folder) Trouble() error { return f.watcher.Trouble() }

// Trash is where this side's replaced content goes.
func (f *Folder) Trash() trash.Trash { return trash.Trash(filepath.Join(f.State, "trash")) }

// Writes returns those that the stored base does not cover.
func (f *Folder) Writes() []plan.Write { return f.writes }

// note puts what a path now holds in the index.
func (f *Folder) note(path string, now record) {
	was := f.index.Get(path)
	if was == now {
		return
	}
	if was.watched() && !now.watched() {
		f.watcher.Remove(path)
	}
	if was.Kind == plan.Dir && now.Kind != plan.Dir {
		f.rules.forget(path)
		for inner, seen := range f.index.Under(path) {
			if f.census.count(inner, seen, -1); seen.watched() {
				f.watcher.Remove(inner)
				f.rules.forget(inner)
			}
			// If the folder comes back before a report, these may not come back with it.
			f.unreported[inner], f.unsaved[inner] = true, true
			delete(f.refused, inner)
		}
	}
	f.census.count(path, was, -1)
	f.census.count(path, now, 1)
	f.index.Set(path, now)
	delete(f.refused, path)
	if f.unsaved[path] = true; !was.Same(now.Entry) {
		f.unreported[path] = true
	}
}

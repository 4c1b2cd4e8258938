// Package watch tells a scan where to look. A watcher is either exact, and can
// prove that it has reported every change so far, or it gives hints, and then
// only a walk of the whole tree is proof.
package watch

import (
	"sync"
	"time"
)

const (
	// A change is signalled after a quiet moment, so that a save is seen whole.
	// Removals get longer: a root that is being emptied should be seen empty.
	quiet, longestWait               = 2 * time.Millisecond, 50 * time.Millisecond
	removalQuiet, longestRemovalWait = 100 * time.Millisecond, 2 * time.Second
	// maxDirty is where a walk becomes the cheaper way.
	maxDirty = 1 << 16
)

// Source is a system's way of noticing changes.
type Source interface {
	// Add watches a folder that is about to be listed. With afresh, an earlier
	// watch of it cannot be trusted. It is called from many goroutines.
	Add(dir string, inode uint64, afresh bool) error
	Remove(dir string)
	// Prove reports whether every change before the call has been reported.
	Prove() bool
	Close()
}

// Opener starts a source for the tree at root. scratch is a private folder.
type Opener func(root, scratch string, to *Watcher) (Source, error)

// Watcher gathers the paths that may have changed.
type Watcher struct {
	// Changed receives when there is something to Take.
	Changed chan struct{}

	mu       sync.Mutex
	source   Source
	trouble  error
	dirty    map[string]bool
	removals int
	since    time.Time
	timer    *time.Timer
}

// New starts watching. If that fails, the watcher is there but reports nothing.
func New(open Opener, root, scratch string) *Watcher {
	w := &Watcher{Changed: make(chan struct{}, 1), dirty: map[string]bool{"": true}}
	w.timer = time.AfterFunc(time.Hour, func() {
		select {
		case w.Changed <- struct{}{}:
		default:
		}
	})
	w.timer.Stop()
	source, err := open(root, scratch, w)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.trouble = err; err == nil {
		w.source = source
	}
	return w
}

// Report marks a path, and all under it, as worth a look. "" is the whole tree.
func (w *Watcher) Report(path string, removed bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.since.IsZero() {
		w.since = time.Now()
	}
	if len(w.dirty) >= maxDirty {
		w.dirty = map[string]bool{"": true}
	}
	w.dirty[path] = true
	pause, longest := quiet, longestWait
	if removed {
		w.removals++
	}
	if w.removals > 1 {
		pause, longest = removalQuiet, longestRemovalWait
	}
	w.timer.Reset(min(pause, longest-time.Since(w.since)))
}

// Take returns the paths to look at. With exact, they cover every change made
// before the call.
func (w *Watcher) Take(exact bool) map[string]bool {
	source := w.current()
	proven := !exact || source != nil && source.Prove()
	w.mu.Lock()
	defer w.mu.Unlock()
	dirty := w.dirty
	w.dirty, w.removals, w.since = map[string]bool{}, 0, time.Time{}
	w.timer.Stop()
	select {
	case <-w.Changed:
	default:
	}
	if !proven {
		dirty[""] = true
	}
	return dirty
}

func (w *Watcher) current() Source {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.source
}

// Add watches a folder. If that fails the watcher gives up altogether, which
// frees its watches for other programs.
func (w *Watcher) Add(dir string, inode uint64, afresh bool) {
	if source := w.current(); source != nil {
		if err := source.Add(dir, inode, afresh); err != nil {
			w.stop(err)
		}
	}
}

// Remove stops watching a folder.
func (w *Watcher) Remove(dir string) {
	if source := w.current(); source != nil {
		source.Remove(dir)
	}
}

// Trouble says why changes have to be polled for, if they do.
func (w *Watcher) Trouble() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.trouble
}

// Close stops the watcher.
func (w *Watcher) Close() {
	w.stop(nil)
	w.timer.Stop()
}

func (w *Watcher) stop(why error) {
	w.mu.Lock()
	source := w.source
	if w.source = nil; source != nil {
		w.trouble = why
	}
	w.mu.Unlock()
	if source != nil {
		source.Close()
	}
}

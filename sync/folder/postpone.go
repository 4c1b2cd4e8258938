package folder

import (
	"maps"
	"slices"
	"time"

	"ibeji/internal/paths"
	"ibeji/sync/plan"
)

// lullTime is how long no new name must appear, before a project that is being unpacked is taken for whole.
const lullTime = time.Second

// postponed has the new files that are named like secrets, whose rule may be yet to arrive. A barrier takes them at once.
type postponed struct {
	paths       map[string]bool
	lastArrival time.Time
}

// postpones reports whether a walk passes over a new file for now, and notes it if so.
func (w *walk) postpones(path, name string) bool {
	if w.exact || !paths.IsSecret(name) || plan.WithinAny(path, w.restless) {
		return false
	}
	w.foundMu.Lock()
	defer w.foundMu.Unlock()
	if !w.postponed.paths[path] {
		w.postponed.paths[path], w.postponed.lastArrival = true, time.Now()
	}
	return true
}

// noteArrivals is given what a walk has found, before the index is.
func (f *Folder) noteArrivals(found []indexed) {
	if len(f.postponed.paths) > 0 && slices.ContainsFunc(found, func(each indexed) bool { return f.index.Get(each.Path).Kind == plan.Absent }) {
		f.postponed.lastArrival = time.Now()
	}
}

// resumePostponed has the next look take them.
func (f *Folder) resumePostponed() {
	f.Doubt(slices.Collect(maps.Keys(f.postponed.paths)))
	clear(f.postponed.paths)
}

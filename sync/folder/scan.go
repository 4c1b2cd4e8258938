package folder

import (
	"maps"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"ibeji/internal/api"
	"ibeji/internal/cores"
	"ibeji/sync/plan"
)

// The whole tree is walked at least this far apart, and so that walking takes at
// most this share of the time.
const (
	pollEvery, pollShare     = time.Second, 200
	rescanEvery, rescanShare = 2 * time.Minute, 3000
)

// maxLooks bounds one scan of a folder that keeps changing.
const maxLooks = 8

// Scan brings the index up to date. With exact, it covers every change made before
// the call, and otherwise those that the watcher has heard of.
func (f *Folder) Scan(exact bool) error {
	maps.Copy(f.dirty, f.watcher.Take(exact))
	if exact {
		maps.Copy(f.dirty, f.census.unknown)
		f.resumePostponed()
		f.reviewWithheld()
	}
	root, err := f.openRoot()
	if err != nil {
		return err
	}
	defer unix.Close(root)
	if err := f.probe(root); err != nil {
		return err
	}
	// What git tracks can be known only once the rules are, and then changes the verdicts.
	// Each depth of ignored submodules takes one more look.
	for range maxLooks {
		if err := f.look(root, exact); err != nil {
			return err
		}
		if time.Since(f.postponed.lastArrival) > lullTime {
			f.resumePostponed()
		}
		stamps := maps.Clone(f.rules.repositories)
		f.rules.rejudge = f.refreshTracked()
		for dir, stamp := range stamps {
			if stamp != "" && f.rules.repositories[dir] != stamp && f.excludeChanged(dir) {
				f.dirty[dir] = true
			}
		}
		if !f.rules.rejudge && len(f.dirty) == 0 {
			break
		}
	}
	f.rules.fromTwin = false
	return nil
}

// Skim has scans leave new files unread while it is on. Send reads them instead.
// Turning it off reports whether any are left, which the next scan then reads.
func (f *Folder) Skim(on bool) (unread bool) {
	if f.skimming && !on {
		for path, seen := range f.index.Under("") {
			if seen.Unread() {
				f.dirty[path], unread = true, true
			}
		}
		// Only a walk from the top reads in parallel.
		if len(f.dirty) > fewPaths {
			f.dirty[""] = true
		}
	}
	f.skimming = on
	return unread
}

// look walks the dirty paths. What it finds counts only if the root is still whole.
func (f *Folder) look(root int, exact bool) error {
	w := &walk{Folder: f, root: root, exact: exact, afresh: len(f.dirty) > 0, began: time.Now(), listed: map[uint64]listing{}}
	starts := map[string]bool{}
	for path := range f.dirty {
		if changesRules(path) {
			// The folder's own verdict can change too, if it is a cache now.
			path = plan.Parent(path)
		}
		for dir := plan.Parent(path); dir != "" && f.index.Get(dir).Kind != plan.Dir; dir = plan.Parent(dir) {
			path = dir
		}
		starts[path] = true
	}
	if f.rules.rejudge || f.walkDue() <= 0 {
		starts[""] = true
	}
	if len(starts) == 0 {
		return nil
	}
	defer cores.Spread()()
	if err := w.run(plan.Tops(starts)); err != nil {
		return api.AsError(f.halt("cannot be read: " + err.Error())).Hintf("mend that, and sync goes on by itself")
	}
	if starts[""] {
		f.lastWalk, f.walkTime, f.listings = time.Now(), time.Since(w.began), w.listed
		if w.hashed.Load() > 0 {
			// A walk that read files says little about what the next will cost.
			f.walkTime = min(f.walkTime, time.Duration(f.Census().Files)*2*time.Microsecond)
		}
	}
	if f.kept.Emptied || slices.ContainsFunc(w.found, func(each indexed) bool { return each.Record.Kind == plan.Absent }) {
		if err := f.Check(); err != nil {
			return err
		}
	}
	if err := f.rememberWithheld(w.found); err != nil {
		return err
	}
	f.dirty, f.restless = map[string]bool{}, map[string]bool{}
	f.noteArrivals(w.found)
	for _, each := range w.found {
		f.note(each.Path, each.Record)
	}
	if !starts[""] {
		f.suspectHardLinks(w.found)
	}
	return nil
}

// suspectHardLinks marks a changed file's other names, of which no event tells.
func (f *Folder) suspectHardLinks(found []indexed) {
	changed := map[uint64]record{}
	for _, each := range found {
		if each.Record.Linked {
			changed[each.Record.Inode] = each.Record
		}
	}
	if len(changed) == 0 {
		return
	}
	for path, seen := range f.index.Under("") {
		if now, linked := changed[seen.Inode]; linked && seen.Kind == plan.File && seen.Hash != now.Hash {
			f.Doubt([]string{path})
		}
	}
}

// Doubt has the next scan read these paths again, whatever their times say.
func (f *Folder) Doubt(paths []string) {
	for _, path := range paths {
		if checkPath(path) != nil {
			continue
		}
		if seen := f.index.Get(path); seen.Kind == plan.File {
			seen.Racy = true
			f.index.Set(path, seen)
		}
		f.dirty[path], f.restless[path] = true, true
	}
}

// walkDue returns how long until the whole tree is to be walked. That catches what
// no watcher reports, such as a write through mmap.
func (f *Folder) walkDue() time.Duration {
	every := max(rescanEvery, rescanShare*f.walkTime)
	if f.Trouble() != nil {
		every = max(pollEvery, pollShare*f.walkTime)
	}
	return every - time.Since(f.lastWalk)
}

// Report returns what has changed in the index since the last report, folders first.
func (f *Folder) Report() []plan.Change {
	changes := make([]plan.Change, 0, len(f.unreported))
	for _, path := range slices.Sorted(maps.Keys(f.unreported)) {
		changes = append(changes, plan.Change{Path: path, Entry: f.index.Get(path).Entry})
	}
	f.unreported = map[string]bool{}
	return changes
}

// HasNews reports whether a Report would say anything.
func (f *Folder) HasNews() bool { return len(f.unreported) > 0 }

// ReportAll returns the whole index, folders first.
func (f *Folder) ReportAll() (changes []plan.Change) {
	for path, seen := range f.index.Under("") {
		changes = append(changes, plan.Change{Path: path, Entry: seen.Entry})
	}
	f.unreported = map[string]bool{}
	return changes
}

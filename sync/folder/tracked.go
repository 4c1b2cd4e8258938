package folder

import (
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"ibeji/sync/ignore"
	"ibeji/sync/plan"
)

func (f *Folder) repository(dir string) ignore.Repository {
	return ignore.Repository(filepath.Join(f.Root, dir))
}

// refreshTracked asks git again if it has reason to, and reports whether own changed.
func (f *Folder) refreshTracked() bool {
	r := &f.rules
	for dir, stamp := range r.repositories {
		if now := f.repository(dir).Stamp(); now != stamp {
			r.repositories[dir], r.relist = now, true
		}
	}
	if !r.relist {
		return false
	}
	r.relist = false
	own := map[string]bool{}
	for dir := range r.repositories {
		tracked, err := f.repository(dir).Tracked()
		if err != nil {
			slog.Warn("listing the files that git tracks", "folder", f.repository(dir), "error", err)
		}
		for _, inner := range tracked {
			// One that syncs, and not by grace of being tracked, needs no second look.
			path := plan.Join(dir, inner)
			seen := f.index.Get(path)
			if seen.Syncs() && !seen.TwinTracks && !r.own[path] {
				continue
			}
			// A submodule is listed as a file is, and a rule may name it as a folder.
			scope, mayBeFolder := r.scopeOf(plan.Parent(path)), seen.Kind == plan.Dir || seen.Kind == plan.Ignored
			if scope.Judge(path, false) == ignore.UnlessTracked || mayBeFolder && scope.Judge(path, true) == ignore.UnlessTracked {
				addWithFolders(own, path)
			}
		}
	}
	changed := !maps.Equal(own, r.own)
	for path := range r.own {
		if !own[path] {
			f.holdIfDeleted(path)
		}
	}
	r.own = own
	return changed
}

// holdIfDeleted keeps in the folders of a tracked path that has gone. Ignored, they would hide the delete.
func (f *Folder) holdIfDeleted(path string) {
	if _, err := os.Lstat(filepath.Join(f.Root, path)); err == nil {
		return
	}
	for dir := plan.Parent(path); dir != ""; dir = plan.Parent(dir) {
		if f.index.Get(dir).Kind == plan.Dir {
			f.rules.held[dir] = true
		}
	}
}

func addWithFolders(set map[string]bool, path string) {
	for ; path != ""; path = plan.Parent(path) {
		set[path] = true
	}
}

// Tracked returns the paths that sync here although the twin's rules would ignore
// them: those that git tracks, and those let in by a .gitignore that does not sync.
func (f *Folder) Tracked() []string {
	tracked := slices.Collect(maps.Keys(f.rules.own))
	for dir, scope := range f.rules.scopes {
		if f.index[dir].Get(plan.GitRules).Kind != plan.Ignored || !scope.BringsBack() {
			continue
		}
		for path, seen := range f.index.Under(dir) {
			if seen.Syncs() && !seen.TwinTracks && scope.Outer().Judge(path, seen.Kind == plan.Dir) == ignore.UnlessTracked {
				tracked = append(tracked, path)
			}
		}
	}
	slices.Sort(tracked)
	return slices.Compact(tracked)
}

// SetTwinTracked takes the twin's Tracked, and reports whether it needs a scan.
func (f *Folder) SetTwinTracked(tracked []string) bool {
	twins := map[string]bool{}
	for _, path := range tracked {
		twins[path] = true
	}
	if maps.Equal(twins, f.rules.twins) {
		return false
	}
	f.rules.twins, f.rules.rejudge, f.rules.fromTwin = twins, true, true
	return true
}

// excludeChanged finds an edit inside .git, which is not watched.
func (f *Folder) excludeChanged(dir string) bool {
	return f.rules.scopes[dir].Exclude() != f.repository(dir).Exclude()
}

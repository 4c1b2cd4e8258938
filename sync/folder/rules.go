package folder

import (
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"ibeji/internal/api"
	"ibeji/internal/paths"
	"ibeji/sync/ignore"
	"ibeji/sync/plan"
)

// withheld is the note on a secret that only the twin's rules would let out.
const withheld = "it is named like a secret and was ignored, so a rule from the twin cannot share it; a ! line in an .ibejiignore saved here can"

// rules is what decides which paths are ignored.
type rules struct {
	// mu guards the two maps during a walk.
	mu sync.Mutex
	// scopes has the folders with rules of their own.
	scopes map[string]*ignore.Scope
	// repositories has each one's stamp, as of when its files were last listed.
	repositories map[string]string

	// own and twins are the ignored files that git tracks on each machine, and their folders.
	own, twins map[string]bool
	// rejudge is set when any path's verdict may have changed, and fromTwin if that
	// is the twin's doing. relist is set when own may have.
	rejudge, fromTwin, relist bool
}

var noRules = sync.OnceValue(ignore.Root)

func changesRules(path string) bool {
	_, name := plan.Split(path)
	return plan.IsRuleFile(name) || name == ignore.CacheTag || name == ".git"
}

// scopeOf returns the rules that apply inside dir.
func (r *rules) scopeOf(dir string) *ignore.Scope {
	r.mu.Lock()
	defer r.mu.Unlock()
	for dir != "" && r.scopes[dir] == nil {
		dir = plan.Parent(dir)
	}
	if scope := r.scopes[dir]; scope != nil {
		return scope
	}
	return noRules()
}

// enter records a folder's rules, and reports whether they are new.
func (r *rules) enter(dir string, outer *ignore.Scope, files ignore.Files, isRepository bool) (inner *ignore.Scope, changed bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, known := r.repositories[dir]; isRepository && !known {
		r.repositories[dir], r.relist = "", true
	} else if known && !isRepository {
		delete(r.repositories, dir)
		r.relist = true
	}
	inner = r.scopes[dir]
	switch {
	case files == ignore.Files{}:
		delete(r.scopes, dir)
		inner, changed = outer, inner != nil
	case !inner.Is(outer, files):
		inner, changed = outer.Enter(dir, files), true
		r.scopes[dir] = inner
	}
	r.relist = r.relist || changed
	return inner, changed
}

func (r *rules) forget(dir string) { r.enter(dir, nil, ignore.Files{}, false) }

// admits reports whether a path syncs, and whether only because the twin tracks it.
func (r *rules) admits(scope *ignore.Scope, path string, isDir bool, was record) (syncs, twinTracks bool) {
	if _, name := plan.Split(path); paths.IsGit(name) || paths.IsStaging(name) {
		return false, false
	}
	verdict := scope.Judge(path, isDir)
	if verdict != ignore.UnlessTracked {
		return verdict == ignore.Syncs, false
	}
	if path = plan.Unmarked(path); r.own[path] {
		return true, false
	}
	// Once in, it stays in, so that its removal by a switch of branch still arrives.
	twinTracks = r.twins[path] || was.TwinTracks
	return twinTracks, twinTracks
}

// withholds reports whether a file that the rules admit must stay here after all.
// wasIgnored is set if it, or a folder above it, was ignored until now.
func (f *Folder) withholds(path string, was record, wasIgnored, twinTracks bool) bool {
	_, name := plan.Split(plan.Unmarked(path))
	exposed := slices.Contains(f.kept.Withheld, name) || wasIgnored && f.rules.fromTwin || twinTracks
	if !exposed || was.Kind == plan.File || !paths.IsSecret(name) || f.rules.own[path] || f.Allows(api.CanPrivate) {
		return false
	}
	return !f.ownRuleAsksFor(path)
}

// rememberWithheld stores the names that a walk has withheld.
func (f *Folder) rememberWithheld(found []indexed) error {
	names := f.kept.Withheld
	for _, each := range found {
		if _, name := plan.Split(plan.Unmarked(each.Path)); each.Record.Kind == plan.Ignored && each.Record.Text == withheld && !slices.Contains(names, name) {
			names = append(slices.Clone(names), name)
		}
	}
	if len(names) == len(f.kept.Withheld) {
		return nil
	}
	return f.keep(func(k *kept) { k.Withheld = names })
}

// ownRuleAsksFor goes only by rule files that sync did not put here.
func (f *Folder) ownRuleAsksFor(path string) bool {
	for dir := path; dir != ""; {
		dir = plan.Parent(dir)
		rule := plan.Join(dir, plan.OwnRules)
		if seen := f.index.Get(rule); seen.Placed {
			if now, err := os.Lstat(filepath.Join(f.Root, rule)); err == nil && now.ModTime().UnixNano() == seen.Time {
				return false
			}
		}
	}
	return !f.rules.fromTwin && f.rules.scopeOf(plan.Parent(path)).AskedFor(path, false)
}

// justWrote knows a file that sync put here, when a restart came before its record was
// stored. The time tells one that a power cut has torn.
func (f *Folder) justWrote(path string, now record) bool {
	return slices.ContainsFunc(f.writes, func(write plan.Write) bool {
		return write.Path == path && (write.To.Hash == now.Hash || write.To.Time == now.Time)
	})
}

// refreshTracked asks git again if it has reason to, and reports whether own changed.
func (f *Folder) refreshTracked() bool {
	r := &f.rules
	repository := func(dir string) ignore.Repository { return ignore.Repository(filepath.Join(f.Root, dir)) }
	for dir, stamp := range r.repositories {
		if now := repository(dir).Stamp(); now != stamp {
			r.repositories[dir], r.relist = now, true
		}
	}
	if !r.relist {
		return false
	}
	r.relist = false
	own := map[string]bool{}
	for dir := range r.repositories {
		tracked, err := repository(dir).Tracked()
		if err != nil {
			slog.Warn("listing the files that git tracks", "folder", repository(dir), "error", err)
		}
		for _, inner := range tracked {
			// One that syncs, and not by grace of being tracked, needs no second look.
			path := plan.Join(dir, inner)
			if seen := f.index.Get(path); seen.Syncs() && !seen.TwinTracks && !r.own[path] {
				continue
			}
			if r.scopeOf(plan.Parent(path)).Judge(path, false) == ignore.UnlessTracked {
				addWithFolders(own, path)
			}
		}
	}
	changed := !maps.Equal(own, r.own)
	r.own = own
	return changed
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
		if f.index[dir][plan.GitRules].Kind != plan.Ignored || !scope.BringsBack() {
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
	return f.rules.scopes[dir].Exclude() != ignore.Repository(filepath.Join(f.Root, dir)).Exclude()
}

package folder

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"ibeji/internal/nofollow"
	"ibeji/internal/paths"
	"ibeji/sync/ignore"
	"ibeji/sync/plan"
)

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
	// held has the ignored folders that stay in, since a tracked file was deleted from them.
	held map[string]bool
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

// lapse reports whether one of a folder's rule files has gone, as it does for a moment during a save or a checkout.
func (r *rules) lapse(dir string, now ignore.Files) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.scopes[dir].Loses(now)
}

// lapsedSince is lapse by a folder's index, which alone remembers across a restart.
func lapsedSince(known plan.Folder[record], names []string, now ignore.Files) bool {
	had := func(name string) bool { return known.Get(name).Size > 0 || known.Get(name).Kind == plan.Ignored }
	return now.Git == "" && had(plan.GitRules) || now.Own == "" && had(plan.OwnRules) || had(".git") && !slices.Contains(names, ".git")
}

func (r *rules) forget(dir string) {
	delete(r.held, dir)
	r.enter(dir, nil, ignore.Files{}, false)
}

// admits reports whether a path syncs, and whether only because the twin tracks it.
func (r *rules) admits(scope *ignore.Scope, path string, isDir bool, was record) (syncs, twinTracks bool) {
	if _, name := plan.Split(path); paths.IsGit(name) || paths.IsStaging(name) {
		return false, false
	}
	verdict := scope.Judge(path, isDir)
	if verdict != ignore.UnlessTracked {
		return verdict == ignore.Syncs, false
	}
	if path = plan.Unmarked(path); r.own[path] || isDir && r.held[path] {
		return true, false
	}
	// Once in, it stays in, so that its removal by a switch of branch still arrives.
	twinTracks = r.twins[path] || was.TwinTracks
	return twinTracks, twinTracks
}

const maxRuleFile = 8 << 20

func isCache(dir int) bool {
	_, missing := nofollow.Lstat(dir, ignore.CacheTag)
	return missing == nil
}

// saveTime is how long a file may be missing or empty because it is being saved.
const saveTime = 200 * time.Millisecond

// awaitRules gives rules that have just gone the time to come back, since all that they
// ignore on either machine would sync meanwhile. It returns the folder's names as they then are.
func (w *walk) awaitRules(fd int, dir string, names []string) (ignore.Files, []string, error) {
	for {
		files, err := w.readRules(fd, dir, names)
		if err != nil || w.rules.fromTwin || !w.rules.lapse(dir, files) || time.Now().After(w.savesDue()) {
			return files, names, err
		}
		time.Sleep(saveTime / 20)
		if names, err = nofollow.List(fd); err != nil {
			return files, nil, err
		}
	}
}

// readRules fails if a rule file cannot be read, since then anything might be ignored.
func (w *walk) readRules(fd int, dir string, names []string) (files ignore.Files, err error) {
	for _, name := range names {
		switch name {
		case ".git":
			files.Exclude = w.repository(dir).Exclude()
		case plan.GitRules:
			files.Git, err = readRuleFile(fd, name)
		case plan.OwnRules:
			// git passes over a linked .gitignore too, but warns of it.
			if files.Own, err = readRuleFile(fd, name); errors.Is(err, unix.ELOOP) {
				err = errors.New("it is a symlink, which sync never follows; put a copy in its place")
			}
		}
		if err != nil && !nofollow.IsGone(err) {
			return files, fmt.Errorf("%s: %s", name, err.Error())
		}
	}
	return files, nil
}

func readRuleFile(dir int, name string) (string, error) {
	content, err := nofollow.ReadFile(dir, name, maxRuleFile)
	if errors.Is(err, unix.EFBIG) {
		err = errors.New("it is larger than 8 MiB")
	}
	return string(content), err
}

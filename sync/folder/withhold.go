package folder

import (
	"os"
	"path/filepath"
	"slices"

	"ibeji/internal/api"
	"ibeji/internal/paths"
	"ibeji/sync/ignore"
	"ibeji/sync/plan"
)

// withheld is the note on a secret that stays here although the space's rules would let it out.
const withheld = "it is named like a secret and has been ignored, by sync or by git, so only a ! line in an .ibejiignore saved here can share it"

// withholds reports whether a file that the rules admit must stay here after all.
// uncovered is set if it was ignored until now, and no rule that was saved here has changed that.
func (w *walk) withholds(path string, uncovered, twinTracks bool) bool {
	_, name := plan.Split(plan.Unmarked(path))
	if !paths.IsSecret(name) || w.rules.own[path] || w.Allows(api.CanPrivate) || w.ownRuleAsksFor(path) {
		return false
	}
	return slices.Contains(w.kept.Withheld, name) || uncovered || twinTracks || w.gitIgnores(path)
}

// gitIgnores finds the rules that do not apply in a space: those above its root, and the user's global ones.
func (w *walk) gitIgnores(path string) bool {
	repository, inner, found := ignore.Enclosing(filepath.Join(w.Root, path))
	if !found {
		return false
	}
	// A repository may track hundreds of keys for its tests, and git is not run for each.
	w.gitMu.Lock()
	defer w.gitMu.Unlock()
	tracked, listed := w.gitTracks[repository]
	if !listed {
		tracked, _ = repository.Tracked()
		w.gitTracks[repository] = tracked
	}
	_, isTracked := slices.BinarySearch(tracked, inner)
	return !isTracked && repository.Ignores(inner)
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

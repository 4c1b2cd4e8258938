package folder

import (
	"os"
	"path/filepath"
	"slices"

	"ibeji/internal/api"
	"ibeji/internal/paths"
	"ibeji/sync/plan"
)

// withheld is the note on a secret that only the twin's rules, or the lack of any, would let out.
const withheld = "it is named like a secret and was ignored, so neither the twin's rules nor a missing file of rules can share it; a ! line in an .ibejiignore saved here can"

// withholds reports whether a file that the rules admit must stay here after all.
// uncovered is set if it was ignored until now, and no rule that was saved here has changed that.
func (f *Folder) withholds(path string, was record, uncovered, twinTracks bool) bool {
	_, name := plan.Split(plan.Unmarked(path))
	exposed := slices.Contains(f.kept.Withheld, name) || uncovered || twinTracks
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

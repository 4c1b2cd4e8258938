package folder

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"ibeji/internal/api"
	"ibeji/internal/paths"
	"ibeji/sync/ignore"
	"ibeji/sync/plan"
)

// withheld is the note on a secret that stays here although the space's rules would let it out.
const withheld = "it is named like a secret and has been ignored, by sync or by git, so it stays here until git tracks it or a ! line in an .ibejiignore saved here names it"

// withholds reports whether a file that the rules admit must stay here after all.
// uncovered is set if it was ignored until now, and no rule that was saved here has changed that.
func (f *Folder) withholds(path string, uncovered, twinTracks bool) bool {
	_, name := plan.Split(plan.Unmarked(path))
	if !paths.IsSecret(name) || f.rules.own[path] || f.Allows(api.CanPrivate) || f.ownRuleAsksFor(path) {
		return false
	}
	// git also knows the rules that do not apply in a space: those above its root, and the user's global ones.
	repository, inner, inGit := ignore.Enclosing(filepath.Join(f.Root, path))
	if inGit && f.trackedSecrets.has(repository, inner) {
		return false
	}
	return slices.Contains(f.kept.Withheld, name) || uncovered || twinTracks || inGit && repository.Ignores(inner)
}

// trackedSecrets spares running git for each of the hundreds of keys that a repository's tests may have.
type trackedSecrets struct {
	mu sync.Mutex
	in map[ignore.Repository]stamped
}

type stamped struct {
	stamp string
	paths []string
}

func (t *trackedSecrets) has(repository ignore.Repository, path string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if stamp := repository.Stamp(); stamp != t.in[repository].stamp {
		tracked, _ := repository.Tracked()
		var secrets []string
		for _, each := range tracked {
			if paths.IsSecret(filepath.Base(each)) {
				// A copy, so that it does not keep the whole listing alive.
				secrets = append(secrets, strings.Clone(each))
			}
		}
		t.in[repository] = stamped{stamp, secrets}
	}
	return slices.Contains(t.in[repository].paths, path)
}

// reviewWithheld has the next look judge them again, since no event tells that git has begun to track one.
func (f *Folder) reviewWithheld() {
	for _, path := range f.IgnoredSecrets() {
		if f.index.Get(path).Text == withheld {
			f.dirty[path] = true
		}
	}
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

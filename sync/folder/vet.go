package folder

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"ibeji/internal/api"
	"ibeji/internal/nofollow"
	"ibeji/internal/paths"
	"ibeji/sync/plan"
)

// maxPath is in bytes. Each system has its own limit too, which is then reported.
const maxPath = 4000

var (
	// errChanged means that a path is not as it was when a step was planned.
	errChanged = nofollow.ErrChanged
	errTooLong = fmt.Errorf("its path is longer than %d bytes", maxPath)
	errIgnored = errors.New("it is ignored")
	errClash   = errors.New("this disk cannot tell its name from another in the same folder; rename one of them")
)

// checkPath refuses whatever is not a plain path inside the space, clear of git's own files.
func checkPath(path string) error {
	if len(path) > maxPath {
		return errTooLong
	}
	for name := range strings.SplitSeq(path, "/") {
		if name == "" || name == "." || name == ".." || strings.Contains(name, "\x00") || paths.IsGit(name) || paths.IsStaging(name) {
			return errors.New("sync never writes to such a path")
		}
	}
	return nil
}

// IsSound reports whether a path that the twin reports could be one in a space.
// Ignored entries may have names that sync would not write.
func IsSound(change plan.Change) bool {
	dir, name := plan.Split(change.Path)
	if change.Entry.Syncs() {
		return checkPath(change.Path) == nil && change.Entry.Size >= 0
	}
	return name != "" && plan.Join(dir, name) == change.Path && (dir == "" || checkPath(dir) == nil) && change.Entry.Kind <= plan.Unknown
}

// vet checks a step against the index and the rules. newDirs are the folders that
// the steps before it make.
func (f *Folder) vet(step plan.Step, newDirs map[string]int, mayWrite bool) error {
	if !mayWrite {
		return fmt.Errorf("%s is denied to the twin", api.CanWrite)
	}
	if err := checkStep(step); err != nil {
		return err
	}
	dir, name := plan.Split(step.Path)
	seen := f.index.Get(step.Path)
	_, inNewDir := newDirs[dir]
	switch {
	case inNewDir && step.Was.Kind != plan.Absent, !inNewDir && !seen.Same(step.Was):
		return errChanged
	case !inNewDir && dir != "" && f.index.Get(dir).Kind != plan.Dir:
		return errChanged
	case step.From != "" && f.index.Get(step.From).Hash != step.To.Hash:
		return errChanged
	case step.To.Kind == plan.Absent:
		return nil
	case !f.disk.keepsNames && strings.ContainsFunc(name, func(r rune) bool { return r > unicode.MaxASCII }):
		return errors.New("this disk would change the spelling of its name")
	}
	if syncs, _ := f.rules.admits(f.rules.scopeOf(dir), step.Path, step.To.Kind == plan.Dir, seen); !syncs && !plan.IsRuleFile(name) {
		return errIgnored
	}
	return nil
}

// checkStep refuses what no planner would send.
func checkStep(step plan.Step) error {
	if err := checkPath(step.Path); err != nil {
		return err
	}
	for _, other := range []string{step.From, step.Aside} {
		if other == "" {
			continue
		}
		if err := checkPath(other); err != nil {
			return err
		}
	}
	original, _ := plan.Original(step.Aside)
	sound := func(entry plan.Entry) bool { return entry.Syncs() && entry.Size >= 0 || entry == plan.Entry{} }
	switch {
	case !sound(step.Was), !sound(step.To),
		step.Was.Kind == plan.Absent && step.To.Kind == plan.Absent,
		step.From != "" && (step.To.Kind != plan.File || step.To.Unread()),
		step.Aside != "" && (original != step.Path || step.Aside == step.Path || step.To.Kind == plan.Absent):
		return errors.New("the step makes no sense")
	default:
		return nil
	}
}

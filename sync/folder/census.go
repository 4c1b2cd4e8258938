package folder

import (
	"maps"
	"slices"
	"sync"

	"ibeji/internal/paths"
	"ibeji/sync/plan"
)

// Census is what a folder holds.
type Census struct{ Files, Bytes int64 }

// census follows the index, so that other goroutines need not read that.
type census struct {
	mu     sync.Mutex
	totals Census
	// ruleFiles are counted among the totals too.
	ruleFiles int64
	// These are sets of paths: conflict copies, what could not be read, and ignored secrets.
	conflicts, unknown, secrets map[string]bool
}

// Census returns the totals as of the last scan. Any goroutine may call it.
func (f *Folder) Census() Census {
	f.census.mu.Lock()
	defer f.census.mu.Unlock()
	return f.census.totals
}

// IgnoredSecrets lists the ignored files that are named like secrets, such as .env.
// Any goroutine may call it.
func (f *Folder) IgnoredSecrets() []string { return f.census.list(f.census.secrets) }

func (c *census) list(set map[string]bool) []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Sorted(maps.Keys(set))
}

// isUnfilled reports whether the folder has no files but its rules, which come ahead of the rest.
func (c *census) isUnfilled() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.totals.Files == c.ruleFiles
}

// count adds an entry or, with a sign of -1, takes it away.
func (c *census) count(path string, seen record, sign int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, name := plan.Split(path)
	if seen.Kind == plan.File || seen.Kind == plan.Link {
		c.totals.Files += sign
		c.totals.Bytes += sign * seen.Size
		if plan.IsRuleFile(name) {
			c.ruleFiles += sign
		}
	}
	_, isCopy := plan.Original(path)
	mark := func(set map[string]bool, belongs bool) {
		if belongs && sign > 0 {
			set[path] = true
		} else if belongs {
			delete(set, path)
		}
	}
	mark(c.conflicts, isCopy && seen.Syncs())
	mark(c.unknown, seen.Kind == plan.Unknown)
	mark(c.secrets, seen.Kind == plan.Ignored && paths.IsSecret(name))
}

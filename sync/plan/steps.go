package plan

import "slices"

// LinkMoves lets each new file take its content from one that the steps remove,
// so that a rename sends none.
func LinkMoves(steps []Step) {
	removed := map[Hash][]string{}
	for _, step := range steps {
		if step.Was.Kind == File && step.To.Kind == Absent && step.Was.Size > 0 && !step.Unshared {
			removed[step.Was.Hash] = append(removed[step.Was.Hash], step.Path)
		}
	}
	for i, step := range steps {
		if sources := removed[step.To.Hash]; len(sources) > 0 && step.NeedsContent() {
			steps[i].From, removed[step.To.Hash] = sources[0], sources[1:]
		}
	}
}

// RuleSteps returns the steps that write a rule file, with those that make its
// folders. It also takes the removal of one, unless a folder above it goes too.
func RuleSteps(steps []Step) []Step {
	replaced := map[string]bool{}
	for _, step := range steps {
		if step.Was.Kind == Dir {
			replaced[step.Path] = true
		}
	}
	keep := map[string]bool{}
	for _, step := range steps {
		if dir, name := Split(step.Path); IsRuleFile(name) && step.Was.Kind != Dir && step.To.Kind != Dir && !WithinAny(dir, replaced) {
			for path := step.Path; path != "" && step.To.Kind != Absent; path = Parent(path) {
				keep[path] = true
			}
			keep[step.Path] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(steps), func(step Step) bool { return !keep[step.Path] })
}

// Differences counts the replica's files that the master has otherwise, and those that it lacks.
func Differences(sides [2]Tree[Entry]) (differing, extra int) {
	for path, entry := range sides[Replica].Under("") {
		theirs := sides[Master].Get(path)
		switch {
		case !entry.Syncs() || theirs.Kind == entry.Kind && theirs.Hash == entry.Hash && theirs.Text == entry.Text:
		case theirs.Syncs():
			differing++
		case theirs.Kind == Absent && entry.Kind != Dir:
			extra++
		}
	}
	return differing, extra
}

// HoldsAny reports whether a side has anything that syncs.
func HoldsAny(side Tree[Entry]) bool {
	for _, entry := range side[""] {
		if entry.Syncs() {
			return true
		}
	}
	return false
}

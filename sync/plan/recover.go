package plan

import (
	"cmp"
	"maps"
	"slices"
)

// Write is a step that a side has logged, and that the stored base does not cover
// yet. It is on disk before the step is taken.
type Write struct {
	// Batch orders writes across both sides.
	Batch uint64
	Side  Side
	Path  string
	// Was.Time and To.Time are the file's times on the side written to.
	Was, To Entry
	// Unshared is set if the other side never had Was.
	Unshared bool
	// SourceTime is the time of the file that it is a copy of.
	SourceTime int64
	// Boots says which start of each machine the write was made in.
	Boots [2]string
	// Done is logged afterwards, so a crash can lose it.
	Done bool
}

// Recover returns the changes that bring a stored base up to date with the
// writes made since, given what each side holds now. With them, neither sync's
// own writes nor the damage of a power cut can pass for a person's edit.
func Recover(sides [2]Tree[Entry], writes []Write, boots [2]string) (changes []Change) {
	slices.SortStableFunc(writes, func(a, b Write) int { return cmp.Compare(a.Batch, b.Batch) })
	histories := map[string][]Write{}
	for _, write := range writes {
		histories[write.Path] = append(histories[write.Path], write)
		if write.wasMade(sides[write.Side].Get(write.Path)) {
			changes = append(changes, Change{write.Path, write.To})
		}
	}
	for _, path := range slices.Sorted(maps.Keys(histories)) {
		history, now := histories[path], [2]Entry{sides[Master].Get(path), sides[Replica].Get(path)}
		loser, found := Replica, false
		for _, side := range []Side{Replica, Master} {
			if isStale(side, now[side], history, boots) && (!found || age(now[side], history) > age(now[loser], history)) {
				loser, found = side, true
			}
		}
		if !found {
			continue
		}
		// To call a stale entry the base is to say that it holds no edit. But what a
		// write failed to set aside is one, and with no base it is kept.
		base := now[loser]
		base.Torn = base.Kind == File && !slices.ContainsFunc(history, func(write Write) bool { return write.To.Same(base) })
		if base.Kind != Dir && slices.ContainsFunc(history, func(write Write) bool { return write.Unshared && write.Was.Same(base) }) {
			base = Entry{}
		}
		changes = append(changes, Change{path, base})
	}
	return changes
}

// wasMade goes by what the path now holds, if it has to. A change of mode keeps the file's
// time, which then proves nothing.
func (w Write) wasMade(now Entry) bool {
	return w.Done || now.Same(w.To) || w.To.Time != w.Was.Time && isCopy(now, w.To.Time)
}

// isCopy goes by the time, which a torn file keeps and an edit does not.
func isCopy(entry Entry, time int64) bool { return entry.Kind == File && entry.Time == time }

// isStale reports whether a side holds something that nobody has touched, and that
// is still not the last version.
func isStale(side Side, now Entry, history []Write, boots [2]string) bool {
	if now.Kind != Absent && !now.Syncs() || now.Same(history[len(history)-1].To) {
		return false
	}
	return slices.ContainsFunc(history, func(write Write) bool {
		restarted := write.Boots[side] != boots[side]
		switch {
		case write.Side != side:
			return restarted && isCopy(now, write.SourceTime)
		case now.Kind == Absent:
			// Where a disk cannot swap two files, a replacement passes through this. One that
			// a later write has overtaken is over.
			overtaken := slices.ContainsFunc(history, func(later Write) bool { return later.Done && later.Batch > write.Batch })
			return restarted || !write.Done && write.Was.Kind != Absent && !overtaken
		case now.Kind == File:
			return restarted && (isCopy(now, write.To.Time) || isCopy(now, write.Was.Time))
		default:
			return restarted && (now.Same(write.To) || now.Same(write.Was))
		}
	})
}

// age is how many versions back an entry is. A torn file is older than any.
func age(entry Entry, history []Write) int {
	for back := range history {
		if write := history[len(history)-1-back]; entry.Same(write.To) {
			return 2 * back
		} else if entry.Same(write.Was) {
			return 2*back + 1
		}
	}
	return 2 * len(history)
}

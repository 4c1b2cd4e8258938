package folder

import (
	"hash/maphash"
	"ibeji/sync/plan"
	"iter"
	"maps"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// listing is what a walk remembers of a folder, so that the next need not list it again.
type listing struct {
	changed int64
	// names is a checksum, which shows whether the index still has exactly what was listed.
	names uint64
}

var namesSeed = maphash.MakeSeed()

func checksum(names iter.Seq[string]) (sum uint64) {
	for name := range names {
		sum += maphash.String(namesSeed, name)
	}
	return sum
}

// unchangedNames returns a folder's names, unless it has changed since the last walk of the whole tree.
func (w *walk) unchangedNames(stat *unix.Stat_t, known plan.Folder[record]) (names []string, unchanged bool) {
	last, listed := w.listings[stat.Ino]
	if !listed || last.changed != stat.Ctim.Nano() || last.names != checksum(maps.Keys(known)) {
		return nil, false
	}
	return slices.AppendSeq(make([]string, 0, len(known)), maps.Keys(known)), true
}

// remember keeps a listing that was made after stat. A disk with no fine times, as FAT or a
// network's, may not mark a folder when its names change.
func (w *walk) remember(stat *unix.Stat_t, names []string) {
	if tickOf(stat) == fineTick && time.Unix(0, stat.Ctim.Nano()).Before(w.began.Add(-fineTick)) {
		now := listing{stat.Ctim.Nano(), checksum(slices.Values(names))}
		w.foundMu.Lock()
		defer w.foundMu.Unlock()
		w.listed[stat.Ino] = now
	}
}

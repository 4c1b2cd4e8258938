package folder

import (
	"errors"
	"maps"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"ibeji/internal/host"
	"ibeji/internal/nofollow"
	"ibeji/sync/plan"
)

// fewPaths is up to how many are flushed one by one. Flushing the whole disk is
// quicker for many, but also waits for what other programs have written.
const fewPaths = 32

// manyPaths is how many make the flush long enough to be worth starting early.
const manyPaths = 1000

// flushEvery leaves alone a first sync that is over soon, whose disk is busy enough.
const flushEvery = 700 * time.Millisecond

// Settlement is all that has happened up to a batch, on its way to being durable.
// The order is Flush on both sides, then Settle on the master, then on the replica.
// So the stored base is never ahead of either disk.
type Settlement struct {
	folder *Folder
	batch  uint64
	paths  []string
	index  []indexed
	base   []plan.Change
	// page is encoded while the disk is waited for.
	page []byte
}

// Unsettled reports whether there is anything to flush or store.
func (f *Folder) Unsettled() bool { return len(f.unsaved)+len(f.unflushed)+len(f.writes) > 0 }

// BeginSettlement takes what is to be flushed and stored, which on the master includes
// the changes to the base. Work may go on meanwhile.
func (f *Folder) BeginSettlement(batch uint64, base []plan.Change) *Settlement {
	s := &Settlement{folder: f, batch: batch, base: base, paths: slices.Collect(maps.Keys(f.unflushed))}
	s.index = make([]indexed, 0, len(f.unsaved))
	for path := range f.unsaved {
		s.index = append(s.index, indexed{path, f.index.Get(path)})
	}
	f.unflushed, f.unsaved = map[string]bool{}, map[string]bool{}
	return s
}

// Abandon gives the work back, for a later settlement.
func (s *Settlement) Abandon() {
	for _, path := range s.paths {
		s.folder.unflushed[path] = true
	}
	for _, each := range s.index {
		s.folder.unsaved[each.Path] = true
	}
}

// Flush makes the files durable. Any goroutine may call it.
func (s *Settlement) Flush() error {
	encoded := make(chan error, 1)
	go func() {
		var err error
		s.page, err = encodePage(nil, page{Index: s.index, Base: s.base, Settled: s.batch})
		encoded <- err
	}()
	return errors.Join(s.flushFiles(), <-encoded)
}

func (s *Settlement) flushFiles() error {
	if len(s.paths) == 0 {
		return nil
	}
	defer s.folder.at(Point{Flushed: true})
	if len(s.paths) > fewPaths {
		return flushDiskOf(s.folder.Root)
	}
	root, err := unix.Open(s.folder.Root, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(root)
	cursor := nofollow.Cursor{Root: root}
	defer cursor.Close()
	for _, path := range s.paths {
		// What has gone since needs no flush, and its going is a later change.
		dir, name, err := cursor.At(path)
		if err != nil {
			continue
		}
		if opened, missing := nofollow.OpenFile(dir, name); missing == nil {
			err = host.FlushAhead(int(opened.Fd))
			opened.Close()
		}
		if err == nil {
			err = unix.Fsync(dir)
		}
		if err != nil && !host.Unsupported(err) {
			return err
		}
	}
	return nil
}

// flushUntil has the disk work on a first sync as it arrives, and once more when all has. Its
// files are final as they are written. The flush that counts comes later, and finds little to do.
func (f *Folder) flushUntil(staged <-chan struct{}) {
	for arriving := true; arriving; _ = flushDiskOf(f.Root) {
		select {
		case <-staged:
			arriving = false
		case <-time.After(flushEvery):
		}
	}
}

func flushDiskOf(path string) error {
	opened, err := os.Open(path)
	if err != nil {
		return err
	}
	defer opened.Close()
	return host.FlushDisk(int(opened.Fd()))
}

// Settle stores what the settlement began with.
func (s *Settlement) Settle() error {
	f := s.folder
	if err := f.journal.write(s.page, true); err != nil {
		s.Abandon()
		return err
	}
	f.writes, f.journal.settled = unsettled(f.writes, s.batch), max(f.journal.settled, s.batch)
	return f.journal.tidy(f.Census().Files)
}

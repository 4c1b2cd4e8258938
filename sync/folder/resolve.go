package folder

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"ibeji/internal/api"
	"ibeji/internal/host"
	"ibeji/sync/plan"
	"ibeji/sync/trash"
)

// The methods here act as a person at the folder would, and sync then carries the
// result across like any other change. Any goroutine may call them.

// Conflicts lists the conflict copies.
func (f *Folder) Conflicts() []string {
	return slices.DeleteFunc(f.census.list(f.census.conflicts), func(path string) bool {
		_, err := os.Lstat(filepath.Join(f.Root, path))
		return err != nil
	})
}

// Discard puts a conflict copy in the trash.
func (f *Folder) Discard(path string) error { return f.throwAway(path, false) }

// Promote puts a conflict copy in its original's place, and that in the trash.
func (f *Folder) Promote(path string) error {
	original, _ := plan.Original(path)
	return f.replaceWith(filepath.Join(f.Root, path), original)
}

// Restore brings an item back. Whatever has its place goes to the trash first.
func (f *Folder) Restore(item trash.Item) error {
	source, err := f.Trash().Unearth(item, f.Root)
	if err != nil {
		return err
	}
	// Named so that it is ignored while it is being written.
	staged := filepath.Join(f.Root, plan.Parent(item.Path), ".#restoring-"+api.NewID())
	defer os.Remove(staged)
	if err := copyTree(source, staged); err != nil {
		return err
	}
	return f.replaceWith(staged, item.Path)
}

func (f *Folder) replaceWith(source, path string) error {
	if err := f.throwAway(path, true); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// It gets the present time, so that make takes it for a change.
	now := unix.NsecToTimespec(time.Now().UnixNano())
	_ = unix.UtimesNanoAt(unix.AT_FDCWD, source, []unix.Timespec{now, now}, unix.AT_SYMLINK_NOFOLLOW)
	return host.MoveIfFree(unix.AT_FDCWD, source, unix.AT_FDCWD, filepath.Join(f.Root, path))
}

// throwAway does not know what the twin has seen, so what it takes is kept for good.
func (f *Folder) throwAway(path string, replaced bool) error {
	source := filepath.Join(f.Root, path)
	if _, err := os.Lstat(source); err != nil {
		return err
	}
	slot, err := f.Trash().Slot(trash.Item{Time: time.Now(), Path: path, Unshared: true, Replaced: replaced}, f.Root)
	if err != nil {
		return err
	}
	if err = os.Rename(source, slot); errors.Is(err, unix.EXDEV) {
		if err = copyTree(source, slot); err == nil {
			err = os.RemoveAll(source)
		}
	}
	return err
}

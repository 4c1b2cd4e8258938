package folder

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"ibeji/internal/host"
	"ibeji/internal/nofollow"
	"ibeji/sync/plan"
	"ibeji/sync/trash"
)

// displace moves what is at a path to the trash and, with replace, puts the task's
// staged entry there in the same step. It then looks at what it moved, so a save
// that lands at the last moment is put back and not lost.
func (a *application) displace(t *task, dir int, name string, replace bool) error {
	slot, err := a.Trash().Slot(trash.Item{Time: a.began, Path: t.Path, Unshared: t.Unshared, Replaced: replace}, a.Root)
	if err == nil && a.disk.apart {
		err = copyTree(filepath.Join(a.Root, t.Path), slot)
		slot = filepath.Join(a.stagingPath(), t.staged+"-old")
	}
	if err != nil {
		return fmt.Errorf("its old version cannot be put in the trash: %s", err.Error())
	}
	const cwd = unix.AT_FDCWD
	if replace {
		if err := unix.Renameat(a.staging, t.staged, cwd, slot); err != nil {
			return err
		}
		if err = host.Swap(cwd, slot, dir, name); err == nil {
			return a.checkDisplaced(t.Path, cwd, slot, func() error {
				if err := host.Swap(cwd, slot, dir, name); err != nil {
					return err
				}
				return os.RemoveAll(slot)
			})
		}
		if backErr := unix.Renameat(cwd, slot, a.staging, t.staged); backErr != nil || !host.Unsupported(err) {
			return errors.Join(err, backErr)
		}
	}
	if err := unix.Renameat(dir, name, cwd, slot); err != nil {
		return err
	}
	if err := a.checkDisplaced(t.Path, cwd, slot, func() error { return host.MoveIfFree(cwd, slot, dir, name) }); err != nil || !replace {
		return err
	}
	a.at(Point{Wrote: t.Path})
	return a.moveIn(a.staging, t.staged, dir, name)
}

// checkDisplaced undoes a move if what was moved is not what the index has at path.
func (a *application) checkDisplaced(path string, dir int, name string, undo func() error) error {
	seen := a.index.Get(path)
	stat, err := nofollow.Lstat(dir, name)
	if err != nil || kindOf(&stat) == seen.Kind && (seen.Kind != plan.File || seen.sameFile(&stat)) {
		return nil
	}
	// If the name has been taken yet again, the later save is the one that counts.
	_ = undo()
	return errChanged
}

// copyTree copies a file, link or folder to another disk, durably.
func copyTree(from, to string) error {
	return filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		target := to + path[len(from):]
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			info, err := entry.Info()
			if err != nil {
				return err
			}
			return os.MkdirAll(target, info.Mode().Perm()|0o700)
		case entry.Type() == fs.ModeSymlink:
			link, err := os.Readlink(path)
			if err != nil {
				return err
			}
			return os.Symlink(link, target)
		case entry.Type().IsRegular():
			return copyFile(path, target)
		default:
			return nil
		}
	})
}

func copyFile(from, to string) error {
	source, err := os.OpenFile(from, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	if err = errors.Join(err, host.FlushAhead(int(target.Fd())), target.Close()); err != nil {
		os.Remove(to)
	}
	return err
}

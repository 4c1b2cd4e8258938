package host

import (
	"errors"

	"golang.org/x/sys/unix"
)

// Unsupported reports whether a disk refused a kind of rename that it lacks.
func Unsupported(err error) bool {
	return errors.Is(err, unix.EINVAL) || errors.Is(err, errors.ErrUnsupported)
}

// MoveIfFree renames, and fails with EEXIST if the new name is taken.
func MoveIfFree(fromDir int, from string, toDir int, to string) error {
	err := renameExclusive(fromDir, from, toDir, to)
	if !Unsupported(err) {
		return err
	}
	// This leaves a moment in which a new file of that name would be replaced.
	var stat unix.Stat_t
	if unix.Fstatat(toDir, to, &stat, unix.AT_SYMLINK_NOFOLLOW) == nil {
		return unix.EEXIST
	}
	return unix.Renameat(fromDir, from, toDir, to)
}

// FreeSpace returns the bytes that this user can still write to fd's disk.
func FreeSpace(fd int) (int64, error) {
	var disk unix.Statfs_t
	err := unix.Fstatfs(fd, &disk)
	return int64(disk.Bavail) * int64(disk.Bsize), err //nolint:unconvert // The types differ between systems.
}

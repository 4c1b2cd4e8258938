// Package nofollow works on files through their folder's descriptor, and follows
// no symlink. So a path that was checked cannot be bent elsewhere before it is used.
package nofollow

import (
	"errors"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// ErrChanged means that a path no longer holds what it was seen to.
var ErrChanged = errors.New("it keeps changing")

// IsGone reports whether an error only says that the tree has changed meanwhile.
func IsGone(err error) bool {
	return errors.Is(err, ErrChanged) || errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP)
}

// OpenDir opens a folder under root. "" is root itself.
func OpenDir(root int, dir string) (int, error) { return openDir(root, dir, unix.O_RDONLY) }

// Reach opens a folder by its absolute path, only to work on names in it. That needs no
// leave to list it, or any folder above.
func Reach(dir string) (int, error) {
	root, err := unix.Open("/", searchOnly|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	defer unix.Close(root)
	return openDir(root, strings.TrimPrefix(dir, "/"), searchOnly)
}

// openDir leaves any failure to the slow way, so that it is told alike on every system.
func openDir(root int, dir string, access int) (int, error) {
	if strings.Contains(dir, "/") {
		if fd, err := openAtOnce(root, dir, access|unix.O_DIRECTORY|unix.O_CLOEXEC); err == nil {
			return fd, nil
		}
	}
	return openByName(root, dir, access)
}

func openByName(root int, dir string, access int) (int, error) {
	parent, name := split(dir)
	if parent != "" {
		var err error
		if root, err = openByName(root, parent, searchOnly); err != nil {
			return -1, err
		}
		defer unix.Close(root)
	} else if name == "" {
		name = "."
	}
	return unix.Openat(root, name, access|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
}

func split(path string) (dir, name string) {
	i := strings.LastIndexByte(path, '/')
	return path[:max(i, 0)], path[i+1:]
}

// Cursor keeps one folder under Root open, since neighbouring paths share theirs.
type Cursor struct {
	Root int
	// NamesOnly opens each folder as Reach does, which needs no leave to list it.
	NamesOnly bool

	dir  string
	fd   int
	open bool
}

// At returns a path's folder and name. The descriptor lasts until the next call.
func (c *Cursor) At(path string) (fd int, name string, err error) {
	dir, name := split(path)
	if !c.open || dir != c.dir {
		c.Close()
		access := unix.O_RDONLY
		if c.NamesOnly {
			access = searchOnly
		}
		c.fd, err = openDir(c.Root, dir, access)
		c.dir, c.open = dir, err == nil
	}
	return c.fd, name, err
}

// OpenFile opens a regular file under Root.
func (c *Cursor) OpenFile(path string) (*File, error) {
	dir, name, err := c.At(path)
	if err != nil {
		return nil, err
	}
	return OpenFile(dir, name)
}

// Close leaves the cursor ready for use again.
func (c *Cursor) Close() {
	if c.open {
		unix.Close(c.fd)
	}
	c.open = false
}

// Lstat describes a name in a folder.
func Lstat(dir int, name string) (stat unix.Stat_t, err error) {
	err = unix.Fstatat(dir, name, &stat, unix.AT_SYMLINK_NOFOLLOW)
	return stat, err
}

// Mode returns the type and permissions that a stat holds.
func Mode(stat *unix.Stat_t) fs.FileMode {
	mode := fs.FileMode(stat.Mode & 0o777)
	for i, flag := range [...]fs.FileMode{fs.ModeSticky, fs.ModeSetgid, fs.ModeSetuid} {
		if stat.Mode&(unix.S_ISVTX<<i) != 0 {
			mode |= flag
		}
	}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		return mode
	case unix.S_IFDIR:
		return mode | fs.ModeDir
	case unix.S_IFLNK:
		return mode | fs.ModeSymlink
	case unix.S_IFIFO:
		return mode | fs.ModeNamedPipe
	case unix.S_IFSOCK:
		return mode | fs.ModeSocket
	default:
		return mode | fs.ModeDevice
	}
}

// List returns the names in a folder, exactly as its disk spells them.
func List(dir int) ([]string, error) {
	return readAll(dir, (*os.File).Readdirnames)
}

// Entries is List with each name's type, which most disks give at no cost.
func Entries(dir int) ([]fs.DirEntry, error) {
	return readAll(dir, (*os.File).ReadDir)
}

func readAll[T any](dir int, read func(*os.File, int) ([]T, error)) ([]T, error) {
	fd, err := OpenDir(dir, "")
	if err != nil {
		return nil, err
	}
	opened := os.NewFile(uintptr(fd), "")
	defer opened.Close()
	return read(opened, 0)
}

// ReadLink returns where a symlink points.
func ReadLink(dir int, name string) (string, error) {
	buf := make([]byte, unix.PathMax)
	n, err := unix.Readlinkat(dir, name, buf)
	if err == unix.EINVAL {
		return "", ErrChanged
	} else if err != nil {
		return "", err
	}
	return string(buf[:n]), nil
}

package folder

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"ibeji/internal/host"
	"ibeji/sync/plan"
)

// openDir opens a folder of the space one name at a time, following no symlink.
func openDir(root int, dir string) (int, error) {
	parent, name := plan.Split(dir)
	if parent != "" {
		var err error
		if root, err = openDir(root, parent); err != nil {
			return -1, err
		}
		defer unix.Close(root)
	} else if name == "" {
		name = "."
	}
	return unix.Openat(root, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
}

// dirCursor keeps one folder open, since neighbouring steps share theirs.
type dirCursor struct {
	root int
	dir  string
	fd   int
	open bool
}

// at returns a path's folder and name. The descriptor lasts until the next call.
func (c *dirCursor) at(path string) (fd int, name string, err error) {
	dir, name := plan.Split(path)
	if !c.open || dir != c.dir {
		c.close()
		c.fd, err = openDir(c.root, dir)
		c.dir, c.open = dir, err == nil
	}
	return c.fd, name, err
}

func (c *dirCursor) close() {
	if c.open {
		unix.Close(c.fd)
	}
	c.open = false
}

// openFile opens a regular file, and would not hang on a FIFO that took its place.
func openFile(dir int, name string) (*file, error) {
	fd, err := unix.Openat(dir, name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	opened := &file{fd: fd}
	if err = unix.Fstat(fd, &opened.stat); err == nil && opened.stat.Mode&unix.S_IFMT != unix.S_IFREG {
		err = errChanged
	}
	if err != nil {
		opened.close()
		return nil, err
	}
	return opened, nil
}

// errChanged means that a path is not as it was when a step was planned.
var errChanged = errors.New("it keeps changing")

// isGone reports whether an error only says that the tree has changed under us.
func isGone(err error) bool {
	return errors.Is(err, errChanged) || errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP)
}

func identify(fd int) (identity [2]int64, device uint64, err error) {
	var stat unix.Stat_t
	err = unix.Fstat(fd, &stat)
	return [2]int64{int64(stat.Ino), host.Born(fd)}, deviceOf(&stat), err
}

func deviceOf(stat *unix.Stat_t) uint64 {
	return uint64(stat.Dev) //nolint:unconvert // The type differs between systems.
}

// file is a bare descriptor. An os.File costs several more system calls for each.
type file struct {
	fd   int
	stat unix.Stat_t
}

func (f *file) ReadAt(buf []byte, offset int64) (n int, err error) {
	for n < len(buf) {
		got, err := unix.Pread(f.fd, buf[n:], offset+int64(n))
		switch {
		case err == unix.EINTR:
		case err != nil:
			return n, err
		case got == 0:
			return n, io.EOF
		default:
			n += got
		}
	}
	return n, nil
}

func (f *file) close() { unix.Close(f.fd) }

func lstat(dir int, name string) (stat unix.Stat_t, err error) {
	err = unix.Fstatat(dir, name, &stat, unix.AT_SYMLINK_NOFOLLOW)
	return stat, err
}

// list returns the names in a folder, exactly as its disk spells them.
func list(dir int) ([]string, error) {
	fd, err := openDir(dir, "")
	if err != nil {
		return nil, err
	}
	opened := os.NewFile(uintptr(fd), "")
	defer opened.Close()
	return opened.Readdirnames(0)
}

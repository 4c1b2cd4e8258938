package sftpd

import (
	"errors"
	"math"

	"github.com/pkg/sftp"
	"golang.org/x/sys/unix"

	"ibeji/internal/nofollow"
	"ibeji/internal/place"
)

func (s *session) setAttributes(r *sftp.Request) error {
	set, values := r.AttrFlags(), r.Attributes()
	if values == nil {
		return sftp.ErrSSHFxBadMessage
	}
	u, handle, path := use{write: true, verb: "change the attributes of"}, s.handleOf(r), r.Filepath
	if handle != nil {
		u.at, path = handle.at, handle.path
	} else {
		u.at = s.places.Find(path)
	}
	if set.Size {
		if err := s.call.Fits(path, int64(min(values.Size, math.MaxInt64))); err != nil {
			return s.refuse(err)
		}
	}
	stat, _ := u.at.Stat()
	u.isFolder = nofollow.Mode(&stat).IsDir()
	if err := s.allow(u); err != nil {
		return err
	}
	if handle != nil {
		return handle.setAttributes(set, values)
	}
	return setAt(u.at, set, values)
}

func (f *file) setAttributes(set sftp.FileAttrFlags, values *sftp.FileStat) error {
	if f.undo != nil {
		// scp ends by cutting the file to the length that it has sent.
		f.undo.mu.Lock()
		defer f.undo.mu.Unlock()
		if err := f.holdToLimit(0); err != nil {
			return err
		}
	}
	raw, err := f.SyscallConn()
	if err != nil {
		return err
	}
	closed := raw.Control(func(fd uintptr) { err = setOn(int(fd), set, values) })
	return errors.Join(closed, err)
}

func setAt(at place.Place, set sftp.FileAttrFlags, values *sftp.FileStat) error {
	access := unix.O_RDONLY
	if set.Size {
		access = unix.O_WRONLY
	}
	fd, err := at.Open(access, 0)
	if errors.Is(err, unix.EACCES) && set.Permissions && !set.Size {
		// Its present mode shuts even its owner out.
		err = at.In(func(dir int, name string) error { return unix.Fchmodat(dir, name, values.Mode&0o777|0o400, 0) })
		if err == nil {
			fd, err = at.Open(access, 0)
		}
	}
	if err != nil {
		return err
	}
	defer fd.Close()
	return setOn(int(fd), set, values)
}

func setOn(fd int, set sftp.FileAttrFlags, to *sftp.FileStat) (err error) {
	if set.Size {
		err = unix.Ftruncate(fd, int64(to.Size))
	}
	if set.UidGid && err == nil {
		err = unix.Fchown(fd, int(int32(to.UID)), int(int32(to.GID)))
	}
	if set.Permissions && err == nil {
		// A program that runs as this user for anyone is more than a write.
		bits := uint32(0o777)
		if stat, _ := nofollow.Fd(fd).Stat(); nofollow.Mode(&stat).IsDir() {
			bits |= unix.S_ISGID | unix.S_ISVTX
		}
		err = unix.Fchmod(fd, to.Mode&bits)
	}
	if set.Acmodtime && err == nil {
		err = unix.Futimes(fd, []unix.Timeval{{Sec: int64(to.Atime)}, {Sec: int64(to.Mtime)}})
	}
	return err
}

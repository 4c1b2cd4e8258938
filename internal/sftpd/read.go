package sftpd

import (
	"io"
	"io/fs"
	"path/filepath"
	"syscall"
	"time"

	"github.com/pkg/sftp"
	"golang.org/x/sys/unix"

	"ibeji/internal/nofollow"
	"ibeji/internal/place"
)

// Filelist lists a folder, or describes what a path or a handle leads to.
func (s *session) Filelist(r *sftp.Request) (sftp.ListerAt, error) {
	if r.Method == "List" {
		return s.list(s.places.Find(r.Filepath))
	}
	if handle := s.handleOf(r); handle != nil {
		info, err := handle.Stat()
		return infos{info}, err
	}
	return s.describe(s.follow(r.Filepath))
}

// Lstat describes a name itself.
func (s *session) Lstat(r *sftp.Request) (sftp.ListerAt, error) {
	return s.describe(s.places.Entry(r.Filepath))
}

// follow returns what a path leads to, and the folder that that is in.
func (s *session) follow(path string) (at, folder place.Place) {
	at = s.places.Find(path)
	return at, at.Parent()
}

func (s *session) look(at, folder place.Place) (stat unix.Stat_t, err error) {
	stat, err = at.Stat()
	if refusal := s.allowLook(at, folder, nofollow.Mode(&stat).IsDir()); refusal != nil {
		return unix.Stat_t{}, refusal
	}
	return stat, err
}

func (s *session) describe(at, folder place.Place) (sftp.ListerAt, error) {
	stat, err := s.look(at, folder)
	return infos{info{filepath.Base(at.Path), stat}}, err
}

// RealPath also answers for a last name that does not exist yet, as OpenSSH does.
func (s *session) RealPath(path string) (string, error) {
	at, folder := s.follow(path)
	if _, err := s.look(at, folder); err != nil && err != unix.ENOENT {
		return "", err
	}
	_, err := folder.Stat()
	return at.Path, err
}

// Readlink returns where a symlink points.
func (s *session) Readlink(path string) (target string, err error) {
	at, folder := s.places.Entry(path)
	if _, err := s.look(at, folder); err != nil {
		return "", err
	}
	err = at.In(func(dir int, name string) (err error) {
		target, err = nofollow.ReadLink(dir, name)
		return err
	})
	return target, err
}

// StatVFS describes a path's disk.
func (s *session) StatVFS(r *sftp.Request) (*sftp.StatVFS, error) {
	at, folder := s.follow(r.Filepath)
	var disk unix.Statfs_t
	_, err := s.look(at, folder)
	if err == nil {
		err = unix.Statfs(at.Path, &disk)
	}
	return &sftp.StatVFS{
		Bsize: uint64(disk.Bsize), Frsize: uint64(disk.Bsize), Blocks: disk.Blocks, Bfree: disk.Bfree, Bavail: disk.Bavail,
		Files: disk.Files, Ffree: disk.Ffree, Favail: disk.Ffree, Namemax: 255,
	}, err
}

type infos []fs.FileInfo

func (all infos) ListAt(into []fs.FileInfo, offset int64) (int, error) {
	if offset >= int64(len(all)) {
		return 0, io.EOF
	}
	return copy(into, all[offset:]), nil
}

// info is a stat as the library wants it.
type info struct {
	name string
	stat unix.Stat_t
}

func (i info) Name() string       { return i.name }
func (i info) Size() int64        { return i.stat.Size }
func (i info) Mode() fs.FileMode  { return nofollow.Mode(&i.stat) }
func (i info) ModTime() time.Time { return time.Unix(i.stat.Mtim.Unix()) }
func (i info) IsDir() bool        { return i.Mode().IsDir() }
func (i info) Sys() any {
	return &syscall.Stat_t{Nlink: i.stat.Nlink, Uid: i.stat.Uid, Gid: i.stat.Gid}
}

package sftpd

import (
	"io"
	"io/fs"
	"os/user"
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
	return at, s.places.Find(filepath.Dir(at.Path)).AsFolder()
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
	return target, at.In(func(dir int, name string) (err error) {
		target, err = nofollow.ReadLink(dir, name)
		return err
	})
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

func (s *session) list(at place.Place) (sftp.ListerAt, error) {
	if err := s.allow(use{at: at, verb: "list", isFolder: true}); err != nil {
		return nil, err
	}
	if at.Class == place.Open && !at.IsHome() && s.listedAbove(at) == "" {
		s.listed = append(s.listed, at.Path)
	}
	dir, err := at.Open(unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := nofollow.List(int(dir))
	if err == nil {
		err = s.holdListing(len(names))
	}
	if err != nil {
		return nil, err
	}
	listed := listing{session: s, counted: len(names)}
	for _, name := range append([]string{".", ".."}, names...) {
		if stat, gone := nofollow.Lstat(int(dir), name); gone == nil {
			listed.infos = append(listed.infos, info{name, stat})
		}
	}
	return listed, nil
}

// No more folders are opened while maxListed entries wait behind a session's handles.
const maxListed = 1 << 18

// listing is behind a folder's handle.
type listing struct {
	infos
	session *session
	counted int
}

func (s *session) holdListing(entries int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.listings >= maxOpen || s.entries >= maxListed {
		return unix.EMFILE
	}
	s.listings, s.entries = s.listings+1, s.entries+entries
	return nil
}

func (l listing) Close() error {
	l.session.mu.Lock()
	defer l.session.mu.Unlock()
	l.session.listings--
	l.session.entries -= l.counted
	return nil
}

// LookupUserName names an owner in a long listing.
func (s *session) LookupUserName(id string) string {
	return s.nameOf("user", id, func() (string, error) {
		account, err := user.LookupId(id)
		if err != nil {
			return "", err
		}
		return account.Username, nil
	})
}

// LookupGroupName names a group in a long listing.
func (s *session) LookupGroupName(id string) string {
	return s.nameOf("group", id, func() (string, error) {
		group, err := user.LookupGroupId(id)
		if err != nil {
			return "", err
		}
		return group.Name, nil
	})
}

func (s *session) nameOf(kind, id string, lookUp func() (string, error)) string {
	if _, known := s.names[kind+id]; !known {
		name, err := lookUp()
		if err != nil {
			name = id
		}
		s.names[kind+id] = name
	}
	return s.names[kind+id]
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

package sftpd

import (
	"os/user"

	"github.com/pkg/sftp"
	"golang.org/x/sys/unix"

	"ibeji/internal/nofollow"
	"ibeji/internal/place"
)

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

package sftpd

import (
	"github.com/pkg/sftp"
	"golang.org/x/sys/unix"

	"ibeji/internal/api"
	"ibeji/internal/host"
	"ibeji/internal/nofollow"
	"ibeji/internal/place"
)

// Filecmd makes every change but that of a file's content.
func (s *session) Filecmd(r *sftp.Request) error {
	switch r.Method {
	case "Setstat":
		return s.setAttributes(r)
	case "Mkdir":
		mode, _ := s.tap.take(r.Filepath, 0o777)
		return s.change(use{verb: "make the folder", isFolder: true}, r.Filepath, func(dir int, name string) error { return unix.Mkdirat(dir, name, mode) })
	case "Rmdir":
		return s.change(use{verb: "remove the folder", isFolder: true}, r.Filepath, func(dir int, name string) error { return unix.Unlinkat(dir, name, unix.AT_REMOVEDIR) })
	case "Remove":
		return s.change(use{verb: "delete"}, r.Filepath, func(dir int, name string) error { return unix.Unlinkat(dir, name, 0) })
	case "Symlink":
		// Here Filepath is the link's content. What it leads to is judged when it is followed.
		return s.change(use{verb: "make the symlink"}, r.Target, func(dir int, name string) error { return unix.Symlinkat(r.Filepath, dir, name) })
	case "Link":
		return s.rename(r, "give a second name to", func(fromDir int, from string, toDir int, to string) error {
			return unix.Linkat(fromDir, from, toDir, to, 0)
		})
	case "Rename":
		return s.rename(r, "rename", host.MoveIfFree)
	default:
		return sftp.ErrSSHFxOpUnsupported
	}
}

// PosixRename is the rename that replaces.
func (s *session) PosixRename(r *sftp.Request) error { return s.rename(r, "rename", unix.Renameat) }

// change acts on a name itself, and not on what it may link to.
func (s *session) change(u use, path string, do func(dir int, name string) error) error {
	u.write = true
	if u.at, _ = s.places.Entry(path); u.isFolder {
		u.at = u.at.AsFolder()
	}
	if err := s.allow(u); err != nil {
		return err
	}
	return u.at.In(do)
}

// rename needs leave for both names, so a private file cannot be given an open one.
func (s *session) rename(r *sftp.Request, verb string, do func(fromDir int, from string, toDir int, to string) error) error {
	from, _ := s.places.Entry(r.Filepath)
	to, _ := s.places.Entry(r.Target)
	stat, _ := from.Stat()
	isFolder := nofollow.Mode(&stat).IsDir()
	if isFolder {
		to = to.AsFolder()
	}
	for _, u := range []use{{at: from, verb: verb, isFolder: isFolder}, {at: to, verb: "give a file or folder the name", isFolder: isFolder}} {
		if u.at.HoldsState() {
			return s.refuse(api.Errorf(api.Denied, "%s holds ibeji's own state", u.at.Path).Hintf("leave it where it is"))
		}
		// A git configuration is private by the name of its folder, which this could change.
		if u.write = true; u.at.InGit() && !nofollow.Mode(&stat).IsRegular() {
			u.at.Class = max(u.at.Class, place.Private)
		}
		if err := s.allow(u); err != nil {
			return err
		}
	}
	return from.In(func(fromDir int, fromName string) error {
		// A prompt leaves time to put something else there.
		if now, err := nofollow.Lstat(fromDir, fromName); err == nil && nofollow.Mode(&now).Type() != nofollow.Mode(&stat).Type() {
			return nofollow.ErrChanged
		}
		return to.In(func(toDir int, toName string) error { return do(fromDir, fromName, toDir, toName) })
	})
}

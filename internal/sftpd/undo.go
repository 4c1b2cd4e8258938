package sftpd

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"sync"

	"github.com/pkg/sftp"
	"golang.org/x/sys/unix"

	"ibeji/internal/api"
	"ibeji/internal/nofollow"
	"ibeji/internal/text"
)

// undo is what a file was before a guest wrote to it. SFTP writes in place and gives
// no size first, so a file that turns out too large has to be put back.
type undo struct {
	mu sync.Mutex
	// before has no name, and is nil if there was no file.
	before *os.File
	used   bool
}

func (s *session) undoFor(u use) (*undo, error) {
	if !u.write || s.call.Who.Guest() == "" {
		return nil, nil
	}
	stat, err := u.at.Stat()
	if errors.Is(err, fs.ErrNotExist) || err == nil && !nofollow.Mode(&stat).IsRegular() {
		return &undo{}, nil
	} else if err := s.call.Fits(u.at.Path, stat.Size); err != nil {
		return nil, s.refuse(err)
	}
	fd, err := u.at.Open(unix.O_RDONLY, 0)
	if err != nil {
		return nil, err
	}
	original := os.NewFile(uintptr(fd), u.at.Path)
	defer original.Close()
	before, err := os.CreateTemp("", "ibeji-")
	if err != nil {
		return nil, err
	}
	if err = os.Remove(before.Name()); err == nil {
		_, err = io.Copy(before, original)
	}
	if err != nil {
		before.Close()
		return nil, err
	}
	return &undo{before: before}, nil
}

func (u *undo) close() {
	if u != nil && u.before != nil {
		u.before.Close()
	}
}

// holdToLimit refuses a write that ends past the limit, and all that come after it.
func (f *file) holdToLimit(end int64) error {
	if f.undo.used {
		return sftp.ErrSSHFxPermissionDenied
	}
	tooLarge := f.session.call.Fits(f.path, end)
	if tooLarge == nil {
		return nil
	}
	f.undo.used = true
	outcome := "it is as it was"
	if err := f.putBack(); err != nil {
		outcome = "putting it back failed: " + err.Error()
	}
	return f.session.refuse(api.Errorf(api.Denied, "%s is over the %s that a guest's file may have, and %s", f.path, text.Size(f.session.call.FileLimit), outcome).
		Hintf("%s", api.AsError(tooLarge).Hint))
}

func (f *file) putBack() error {
	if f.undo.before == nil {
		return f.at.In(func(dir int, name string) error { return unix.Unlinkat(dir, name, 0) })
	} else if err := f.Truncate(0); err != nil {
		return err
	}
	_, _ = f.Seek(0, io.SeekStart)
	_, err := io.Copy(f.File, io.NewSectionReader(f.undo.before, 0, f.session.call.FileLimit))
	return err
}

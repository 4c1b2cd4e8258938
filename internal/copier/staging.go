package copier

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"ibeji/internal/api"
	"ibeji/internal/host"
	"ibeji/internal/nofollow"
	"ibeji/internal/paths"
	"ibeji/internal/text"
)

// A staging folder holds what this try has made, what the one before had, and large
// files that have only partly arrived.
const (
	thisTry = "new"
	lastTry = "old"
)

const (
	// lockTime is longer than a try whose link has died can go on holding the folder.
	lockTime = 12 * time.Second
	// worthResuming is how much must have arrived for a cut to leave the folder behind.
	worthResuming = 1 << 20
)

// staging is where a copy is put together: in the folder that it lands in, so that it
// arrives by renames. The same request finds the same one again.
type staging struct {
	path string
	fd   int
	// keeps has the bits of a mode that the umask leaves to a new file.
	keeps fs.FileMode
}

func shortHash(parts ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("%x", sum[:8])
}

func (p *Plan) stagingPath() string {
	return filepath.Join(p.base.Path, paths.Staging+"-"+shortHash(p.Request.Sources, p.Request.Destination))
}

// checkRoom counts what an earlier try has left as room.
func (p *Plan) checkRoom() error {
	folder := p.base.Path
	if p.unmade {
		folder = p.Places.Home
	}
	disk, err := os.Open(folder)
	if err != nil {
		return nil
	}
	defer disk.Close()
	free, err := host.FreeSpace(int(disk.Fd()))
	if err != nil || free >= p.Outcome.Bytes {
		return nil
	}
	needed := p.Outcome.Bytes
	_ = filepath.Walk(p.stagingPath(), func(_ string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().IsRegular() {
			needed -= info.Size()
		}
		return nil
	})
	if free >= needed {
		return nil
	}
	return api.Errorf(api.Failed, "the copy needs %s, and the disk of %s on %s has %s free, so nothing was sent", text.Size(needed), p.base.Path, p.Places.Machine, text.Size(free)).
		Hintf("make room there; a file that is replaced takes up room until the new one is whole")
}

func openStaging(ctx context.Context, base int, path string) (*staging, error) {
	s := &staging{path: path}
	if err := s.lock(ctx, base); err != nil {
		return nil, err
	}
	_ = nofollow.Create(s.fd, ".gitignore", []byte("*\n"), 0o600, nil)
	if _, missing := nofollow.Lstat(s.fd, thisTry); missing == nil {
		os.RemoveAll(filepath.Join(path, lastTry))
		_ = unix.Renameat(s.fd, thisTry, s.fd, lastTry)
	}
	err := unix.Mkdirat(s.fd, thisTry, 0o777)
	if err != nil {
		s.close(false)
		return nil, err
	}
	stat, _ := nofollow.Lstat(s.fd, thisTry)
	s.keeps = nofollow.Mode(&stat).Perm()
	return s, nil
}

func (s *staging) lock(ctx context.Context, base int) (err error) {
	name := filepath.Base(s.path)
	for giveUp := time.After(lockTime); ; {
		if err := unix.Mkdirat(base, name, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		if s.fd, err = nofollow.OpenDir(base, name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		} else if err == nil {
			// Whoever held it may have removed it meanwhile.
			busy := errors.Is(unix.Flock(s.fd, unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK)
			opened, _ := nofollow.Fd(s.fd).Stat()
			if named, _ := nofollow.Lstat(base, name); !busy && named.Ino == opened.Ino {
				return nil
			}
			unix.Close(s.fd)
		}
		select {
		case <-time.After(20 * time.Millisecond):
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-giveUp:
			return api.Errorf(api.Busy, "the same copy is already under way").Hintf("wait for it to end")
		}
	}
}

func (s *staging) close(keep bool) {
	if !keep {
		os.RemoveAll(s.path)
	}
	unix.Close(s.fd)
}

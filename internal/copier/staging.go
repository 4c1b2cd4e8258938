package copier

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"ibeji/internal/api"
	"ibeji/internal/nofollow"
	"ibeji/internal/paths"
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
	// keptFor is how long it then stays, if another copy comes that way.
	keptFor = 7 * 24 * time.Hour
)

// staging is where a copy is put together: in the folder that it lands in, so that it
// arrives by renames. A copy to the same place finds the same one again.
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

// stagingPath is in the folder that is merged into, if there is just one, which may be a disk of its own.
func (p *Plan) stagingPath() string {
	folder := p.base.Path
	if len(p.Request.Sources) == 1 && p.items[0].fate == merged {
		folder = p.items[0].at.Path
	}
	return filepath.Join(folder, paths.Staging+"-"+shortHash(p.Outcome.Landed))
}

func openStaging(ctx context.Context, path string) (*staging, error) {
	s := &staging{path: path}
	base, err := nofollow.Reach(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	defer unix.Close(base)
	if err := s.lock(ctx, base); err != nil {
		return nil, err
	}
	_ = nofollow.Create(s.fd, ".gitignore", []byte("*\n"), 0o600, nil)
	// A try that made nothing leaves the one before it in place.
	if err := unix.Unlinkat(s.fd, thisTry, unix.AT_REMOVEDIR); err != nil && !errors.Is(err, fs.ErrNotExist) {
		os.RemoveAll(filepath.Join(path, lastTry))
		_ = unix.Renameat(s.fd, thisTry, s.fd, lastTry)
	}
	if err := unix.Mkdirat(s.fd, thisTry, 0o777); err != nil {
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
			return api.Errorf(api.Busy, "another copy to the same place is under way").Hintf("wait for it to end")
		}
	}
}

func (s *staging) close(keep bool) {
	if !keep {
		os.RemoveAll(s.path)
	}
	unix.Close(s.fd)
}

// clearAbandoned removes the staging folders beside one, that no copy has come back to.
func clearAbandoned(beside string) {
	folder := filepath.Dir(beside)
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), paths.Staging+"-") {
			continue
		}
		if fd, err := nofollow.Open(unix.AT_FDCWD, filepath.Join(folder, entry.Name()), unix.O_RDONLY|unix.O_DIRECTORY, 0); err == nil {
			stat, err := fd.Stat()
			old := err == nil && time.Since(time.Unix(stat.Mtim.Unix())) > keptFor
			(&staging{path: filepath.Join(folder, entry.Name()), fd: int(fd)}).close(!old || unix.Flock(int(fd), unix.LOCK_EX|unix.LOCK_NB) != nil)
		}
	}
}

package folder

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"ibeji/internal/host"
	"ibeji/internal/nofollow"
	"ibeji/internal/paths"
	"ibeji/internal/transfer"
	"ibeji/sync/plan"
)

// stagingName is where files are put together if the state folder is on another
// disk. It is there only while they are, and has git ignore it.
const stagingName = paths.Staging

// disk is what has been found out about the root's file system.
type disk struct {
	device uint64
	probed bool
	// apart is set if nothing can be renamed between the root and the state folder.
	apart bool
	// keepsModes and keepsNames are set if a file reads back as it was made.
	keepsModes, keepsNames bool
}

func (f *Folder) stagingPath() string {
	if f.disk.apart {
		return filepath.Join(f.Root, stagingName)
	}
	return filepath.Join(f.State, "staging")
}

// probe tries the disk once. One that cannot be written to is taken to be ordinary.
func (f *Folder) probe(root int) error {
	if f.disk.probed {
		return nil
	}
	state, err := nofollow.Lstat(unix.AT_FDCWD, f.State+"/.")
	if err != nil {
		return err
	}
	// Two mounts of one disk are apart too, which Linux says before it looks for the file.
	crossing := unix.Renameat(unix.AT_FDCWD, filepath.Join(f.State, "nothing"), root, stagingName)
	f.disk.apart = deviceOf(&state) != f.disk.device || errors.Is(crossing, unix.EXDEV)
	f.disk.probed, f.disk.keepsModes, f.disk.keepsNames = true, true, true

	staging, err := f.openStaging(root)
	if err != nil {
		return nil
	}
	defer f.closeStaging(staging, true)
	const composed = "probe-\u00e9"
	if nofollow.Create(staging, composed, nil, 0o600, nil) == nil {
		stat, err := nofollow.Lstat(staging, composed)
		names, _ := nofollow.List(staging)
		f.disk.keepsModes, f.disk.keepsNames = err != nil || stat.Mode&0o111 == 0, slices.Contains(names, composed)
	}
	return nil
}

func (f *Folder) openStaging(root int) (int, error) {
	if !f.disk.apart {
		if err := os.MkdirAll(f.stagingPath(), 0o700); err != nil {
			return -1, err
		}
		return unix.Open(f.stagingPath(), unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	}
	if err := unix.Mkdirat(root, stagingName, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return -1, err
	}
	staging, err := nofollow.OpenDir(root, stagingName)
	if err == nil {
		_ = nofollow.Create(staging, plan.GitRules, []byte("*\n"), 0o600, nil)
	}
	return staging, err
}

// closeStaging clears away what is left, but with keepPartial not the files that may yet be resumed.
func (f *Folder) closeStaging(staging int, keepPartial bool) {
	defer unix.Close(staging)
	names, _ := nofollow.List(staging)
	left := 0
	for _, name := range names {
		if keepPartial && strings.HasPrefix(name, transfer.PartialPrefix) {
			left++
		} else if name != plan.GitRules {
			os.RemoveAll(filepath.Join(f.stagingPath(), name))
		}
	}
	if f.disk.apart && left == 0 {
		os.RemoveAll(f.stagingPath())
	}
}

func identify(fd int) (identity [2]int64, device uint64, err error) {
	stat, err := nofollow.Fd(fd).Stat()
	return [2]int64{int64(stat.Ino), host.Born(fd)}, deviceOf(&stat), err
}

func deviceOf(stat *unix.Stat_t) uint64 {
	return uint64(stat.Dev) //nolint:unconvert // The type differs between systems.
}

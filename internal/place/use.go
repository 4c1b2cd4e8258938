package place

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"ibeji/internal/api"
	"ibeji/internal/nofollow"
)

// In calls use with the place's folder and name.
func (p Place) In(use func(dir int, name string) error) error {
	if p.Err != nil {
		return p.Err
	}
	dir, err := nofollow.Reach(filepath.Dir(p.Path))
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	return use(dir, filepath.Base(strings.TrimPrefix(p.Path, "/")))
}

// Open opens the place. It does not wait for a FIFO.
func (p Place) Open(flags int, perm uint32) (fd nofollow.Fd, err error) {
	err = p.In(func(dir int, name string) (err error) {
		fd, err = nofollow.Open(dir, name, flags, perm)
		return err
	})
	return fd, err
}

// Stat describes the place.
func (p Place) Stat() (stat unix.Stat_t, err error) {
	err = p.In(func(dir int, name string) (err error) {
		stat, err = nofollow.Lstat(dir, name)
		return err
	})
	return stat, err
}

// Explain words a failure at the place for a person.
func (p Place) Explain(err error) error {
	machine := p.landmarks.Machine
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	switch _, worded := errors.AsType[*api.Error](err); {
	case err == nil || worded:
		return err
	case errors.Is(err, fs.ErrNotExist) && strings.ContainsAny(filepath.Base(p.Path), "*?"):
		return api.Errorf(api.NotFound, "%s has no %s", machine, p.Path).Hintf("wildcards in a path are not expanded: name the folder, or each file")
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, unix.ENOTDIR):
		return api.Errorf(api.NotFound, "%s has no %s", machine, p.Path).Hintf("check the path, which starts from home unless it starts with /; `ibeji ls %s:FOLDER` lists a folder", machine)
	case errors.Is(err, fs.ErrPermission):
		return api.Errorf(api.Failed, "%s on %s: %v", p.Path, machine, err).Hintf("check its permissions, and those of its folders")
	default:
		return api.Errorf(api.Failed, "%s on %s: %v", p.Path, machine, err).Hintf("mend that, and try again")
	}
}

package state

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"ibeji/internal/api"
)

// File is a JSON file that holds one T and the version of its format.
type File[T any] struct {
	Path    string
	Version int
	// Check, if set, says what is wrong with a value that was read.
	Check func(T) error
}

type envelope[T any] struct {
	Version int `json:"version"`
	Data    T   `json:"data"`
}

// Load reads the file. One that is missing gives the zero T and false. One that
// is damaged or newer is an error, on which the daemon stops, so nothing
// overwrites it.
func (f File[T]) Load() (value T, found bool, err error) {
	content, err := os.ReadFile(f.Path)
	if errors.Is(err, os.ErrNotExist) {
		return value, false, nil
	}
	if err != nil {
		return value, false, api.Errorf(api.BadState, "%v", err).Hintf("make the file readable by you")
	}
	var stored envelope[json.RawMessage]
	err = json.Unmarshal(content, &stored)
	switch {
	case err != nil:
	case stored.Version > f.Version:
		return value, false, TooNew(f.Path, stored.Version, f.Version)
	case stored.Version < 1:
		err = errors.New("it has no format version")
	default:
		err = json.Unmarshal(stored.Data, &value)
	}
	if err == nil && f.Check != nil {
		err = f.Check(value)
	}
	if err != nil {
		return value, false, api.Errorf(api.BadState, "%s is damaged: %v", f.Path, err).
			Hintf("restore it from a backup, or move it away to start without it; it was left as it is")
	}
	return value, true, nil
}

// TooNew is the error for a file that a later ibeji has written.
func TooNew(path string, version, known int) error {
	return api.Errorf(api.BadState, "%s has format %d, and this ibeji reads up to %d", path, version, known).Hintf("upgrade ibeji; the file was left as it is")
}

// Save replaces the file.
func (f File[T]) Save(value T) error {
	content, err := json.MarshalIndent(envelope[T]{f.Version, value}, "", "  ")
	if err != nil {
		return err
	}
	return Replace(f.Path, append(content, '\n'), 0o600)
}

// Remove deletes the file for good.
func (f File[T]) Remove() error {
	if err := os.Remove(f.Path); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return syncFolder(filepath.Dir(f.Path))
}

// Replace writes a file so that a crash leaves the old content or the new.
func Replace(path string, content []byte, mode os.FileMode) error {
	folder := filepath.Dir(path)
	err := renameio.WriteFile(path, content, mode, renameio.WithTempDir(folder), renameio.IgnoreUmask())
	if err != nil {
		return api.Errorf(api.Failed, "cannot save %s: %v", path, err).Hintf("check that the folder is writable and its disk has room")
	}
	return syncFolder(folder)
}

// Refresh is Replace for a file that is made anew at each start, and is mostly right already.
func Refresh(path, content string, mode os.FileMode) error {
	if old, err := os.ReadFile(path); err == nil && string(old) == content {
		return nil
	}
	return Replace(path, []byte(content), mode)
}

func syncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	defer folder.Close()
	return folder.Sync()
}

// Package userfile changes other programs' settings, which people keep by hand.
package userfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"ibeji/internal/state"
)

const byteOrderMark = "\ufeff"

// Change gets a file's text, which is empty if there is no file, and returns what it is to be.
type Change func(content string) (string, error)

// WouldChange reports whether Edit would.
func WouldChange(path string, change Change) (bool, error) {
	f, err := read(path)
	if err != nil {
		return false, err
	}
	updated, err := change(f.content)
	return err == nil && updated != f.content, err
}

// Edit replaces a file atomically, if change alters it. Its mode stays, and so does a link to it.
func Edit(path string, change Change) (changed bool, err error) {
	f, err := read(path)
	if err != nil {
		return false, err
	}
	updated, err := change(f.content)
	if err != nil || updated == f.content {
		return false, err
	}
	if err := os.MkdirAll(filepath.Dir(f.target), 0o700); err != nil {
		return false, err
	}
	return true, state.Replace(f.target, []byte(f.mark+updated), f.mode)
}

// LineEnding returns the one that a file's text uses.
func LineEnding(content string) string {
	if strings.Contains(content, "\r\n") {
		return "\r\n"
	}
	return "\n"
}

type file struct {
	target, mark, content string
	mode                  fs.FileMode
}

func read(path string) (f file, err error) {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return file{target: path, mode: 0o600}, nil
	}
	if f.target, err = filepath.EvalSymlinks(path); err != nil {
		return f, err
	}
	info, err := os.Stat(f.target)
	if err != nil {
		return f, err
	}
	content, err := os.ReadFile(f.target)
	f.mode, f.content = info.Mode().Perm(), strings.TrimPrefix(string(content), byteOrderMark)
	f.mark = string(content[:len(content)-len(f.content)])
	return f, err
}

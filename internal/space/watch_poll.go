//go:build darwin && !cgo

package space

import (
	"errors"

	"ibeji/sync/watch"
)

// Without cgo there is only kqueue, which takes a descriptor for every file.
func systemWatcher(string, string, *watch.Watcher) (watch.Source, error) {
	return nil, errors.New("this build of ibeji has no FSEvents")
}

package api

import (
	"path/filepath"
	"strings"

	"ibeji/internal/paths"
)

// RemotePath reads a path on another machine as a caller gives it. A shell has already
// expanded ~/x, so one under the local home goes back to that form. DEVICE:PATH is taken as written.
func RemotePath(given, home string) (device, path string) {
	if device, path := SplitDevice(given); device != "" {
		return device, path
	}
	// The rest keeps its spelling: a last slash matters to a copy, and ".." is for that disk to read.
	if rest, ok := strings.CutPrefix(given, filepath.Clean(home)); ok && filepath.IsAbs(home) && home != "/" && paths.NamesHome("~"+rest) {
		return "", "~" + rest
	}
	return "", given
}

// SplitDevice reads DEVICE:PATH, in which "x" means "~/x". With no DEVICE it returns no path.
func SplitDevice(given string) (device, path string) {
	device, path, ok := strings.Cut(given, ":")
	switch {
	case !ok || !IsName(device):
		return "", ""
	case filepath.IsAbs(path) || paths.NamesHome(path):
		return device, path
	default:
		return device, "~/" + path
	}
}

// LocalPath makes a path on this machine absolute, and leaves its ending, which matters to a copy.
// folder is the working folder, and is empty if that has been deleted.
func LocalPath(given, folder string) (Raw, error) {
	switch {
	case filepath.IsAbs(given):
		return Raw(given), nil
	case folder == "":
		return "", Errorf(NotFound, "%q starts from the working folder, which no longer exists", given).Hintf("give an absolute path, or change to a folder that exists")
	default:
		return Raw(folder + "/" + given), nil
	}
}

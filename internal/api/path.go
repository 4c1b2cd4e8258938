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
	if relative, ok := paths.Relative(given, home); ok && filepath.IsAbs(given) && home != "/" {
		return "", filepath.Join("~", relative)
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

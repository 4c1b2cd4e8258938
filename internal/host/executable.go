package host

import (
	"os"
	"os/exec"
	"path/filepath"
)

// Executable returns this program's path as it was invoked, symlinks unresolved.
// That path survives an upgrade, where the file behind it does not.
func Executable() (string, error) {
	actual, err := os.Executable()
	if err != nil {
		return "", err
	}
	invoked, _ := exec.LookPath(os.Args[0])
	invoked, _ = filepath.Abs(invoked)
	if sameFile(actual, invoked) {
		return invoked, nil
	}
	return actual, nil
}

// StableExecutable is Executable for a setting that has to last. It prefers this program's name
// on PATH, which a package manager moves to each new version.
func StableExecutable() (string, error) {
	own, err := Executable()
	if onPath, missing := exec.LookPath("ibeji"); missing == nil && filepath.IsAbs(onPath) && sameFile(own, onPath) {
		return onPath, err
	}
	return own, err
}

func sameFile(one, other string) bool {
	a, errA := os.Stat(one)
	b, errB := os.Stat(other)
	return errA == nil && errB == nil && os.SameFile(a, b)
}

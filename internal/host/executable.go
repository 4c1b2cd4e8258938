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
	a, errA := os.Stat(actual)
	b, errB := os.Stat(invoked)
	if errA == nil && errB == nil && os.SameFile(a, b) {
		return invoked, nil
	}
	return actual, nil
}

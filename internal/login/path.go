package login

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// LookPath finds a program as a shell with this environment would, standing in
// dir. It fails with fs.ErrNotExist or fs.ErrPermission.
func (e Env) LookPath(name, dir string) (string, error) {
	folders := filepath.SplitList(e.Get("PATH"))
	if strings.Contains(name, "/") {
		folders = []string{""}
	}
	failure := fs.ErrNotExist
	for _, folder := range folders {
		// Not filepath.Join: cleaning would change what ".." means after a symlink.
		path := name
		if folder != "" {
			path = folder + "/" + name
		}
		if !filepath.IsAbs(path) {
			path = dir + "/" + path
		}
		info, err := os.Stat(path)
		switch {
		case err != nil, info.IsDir() && !strings.Contains(name, "/"):
		case info.IsDir(), unix.Access(path, unix.X_OK) != nil:
			failure = fs.ErrPermission
		default:
			return path, nil
		}
	}
	return "", failure
}

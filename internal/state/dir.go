// Package state owns the state folder: its layout, its lock, its versioned
// files and the settings in it.
package state

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"ibeji/internal/api"
)

// maxSocketPath is the longest path that macOS can bind a Unix socket to.
const maxSocketPath = 103

// Dir is the absolute path of the state folder.
type Dir string

// Locate returns $IBEJI_HOME, or else ~/.ibeji.
func Locate() (Dir, error) {
	path := os.Getenv("IBEJI_HOME")
	if path == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", api.Errorf(api.BadState, "cannot place the state folder: %v", err).Hintf("set HOME or IBEJI_HOME")
		}
		path = filepath.Join(home, ".ibeji")
	}
	path, err := filepath.Abs(path)
	if len(Dir(path).AgentSocket()) > maxSocketPath {
		return "", api.Errorf(api.BadState, "%s is too long a path to hold a Unix socket", path).
			Hintf("set IBEJI_HOME to a path of at most %d bytes", maxSocketPath-len(Dir("/").AgentSocket()))
	}
	return Dir(path), err
}

// IsCustom reports whether IBEJI_HOME is set. If so, nothing outside the
// folder, such as the keychain, may be touched.
func IsCustom() bool { return os.Getenv("IBEJI_HOME") != "" }

// Path names something in the folder.
func (d Dir) Path(names ...string) string {
	return filepath.Join(append([]string{string(d)}, names...)...)
}

// APISocket is where the daemon serves its HTTP API.
func (d Dir) APISocket() string { return d.Path("api.sock") }

// AgentSocket is where stock ssh gets its signatures.
func (d Dir) AgentSocket() string { return d.Path("ssh.sock") }

// JobSocket is where a detached job's holder listens. It is no longer than the others.
func (d Dir) JobSocket(id string) string { return d.Path("j", id) }

// Logs is the folder of the daemon's logs.
func (d Dir) Logs() string {
	if runtime.GOOS == "darwin" && !IsCustom() {
		return filepath.Join(filepath.Dir(string(d)), "Library", "Logs", "Ibeji")
	}
	return d.Path("logs")
}

// ownNames match all that ibeji keeps in the folder, but for the temporary files of a crash.
var ownNames = strings.Fields(`access.json api.sock browser config.toml daemon.lock environment-* hosts id_ed25519 identity.json invites.json j jobs
	logs phone-certificates.json phones.json running spaces spaces.json ssh ssh.sock trace tunnels.json twin.json wrong-codes.json wrong-links.json`)

// Delete removes what ibeji keeps in the folder, and the folder if that was all. IBEJI_HOME can name any folder.
func (d Dir) Delete() (err error) {
	for _, pattern := range ownNames {
		names, _ := fs.Glob(os.DirFS(string(d)), pattern)
		for _, name := range names {
			err = errors.Join(err, os.RemoveAll(d.Path(name)))
		}
	}
	err = errors.Join(err, os.RemoveAll(d.Logs()))
	_ = os.Remove(string(d))
	return err
}

// Prepare makes the folder if need be, and closes it to other users.
func (d Dir) Prepare() error {
	unusable := func(why any) error {
		return api.Errorf(api.BadState, "cannot keep state in %s: %v", d, why).Hintf("set IBEJI_HOME to a new folder of your own")
	}
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return unusable(err)
	}
	info, err := os.Stat(string(d))
	if err != nil {
		return unusable(err)
	}
	if owner := info.Sys().(*syscall.Stat_t).Uid; int(owner) != os.Getuid() || info.Mode()&os.ModeSticky != 0 {
		return unusable("it is shared with another user")
	}
	return os.Chmod(string(d), 0o700)
}

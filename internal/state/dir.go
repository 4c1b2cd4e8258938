// Package state owns the state folder: its layout, its lock, its versioned
// files and the settings in it.
package state

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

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

// Lock is held by the one daemon of a state folder, until it is closed or dies.
type Lock struct{ file *os.File }

// Lock takes the folder for this process.
func (d Dir) Lock() (*Lock, error) {
	file, err := os.OpenFile(d.Path("daemon.lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		pid, _ := os.ReadFile(file.Name())
		err = api.Errorf(api.AlreadyRunning, "a daemon is already running for %s (pid %s)", d, strings.TrimSpace(string(pid))).
			Hintf("use that one, or stop it with `ibeji daemon --stop`")
	}
	if err == nil {
		err = file.Truncate(0)
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	// The pid is only for messages, so a full disk need not stop the daemon.
	fmt.Fprintln(file, os.Getpid())
	return &Lock{file}, nil
}

// Locked reports whether a daemon holds the folder.
func (d Dir) Locked() bool {
	file, err := os.Open(d.Path("daemon.lock"))
	if err != nil {
		return false
	}
	defer file.Close()
	return syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB) != nil
}

// Watch calls lost if the folder is deleted or replaced before ctx ends. Whoever
// deletes the state does not expect the old pairing to live on in memory.
func (l *Lock) Watch(ctx context.Context, lost func()) {
	held, err := l.file.Stat()
	for err == nil {
		select {
		case <-ctx.Done():
			return
		case <-time.After(3 * time.Second):
		}
		if named, err := os.Stat(l.file.Name()); errors.Is(err, os.ErrNotExist) || err == nil && !os.SameFile(held, named) {
			lost()
		}
	}
}

// Close releases the lock.
func (l *Lock) Close() error { return l.file.Close() }

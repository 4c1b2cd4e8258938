package state

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"ibeji/internal/api"
)

// lockVariable names the descriptor of a lock that a daemon has passed to its successor.
const lockVariable = "IBEJI_LOCK"

// Lock is held by the one daemon of a state folder, until it is closed or dies.
type Lock struct{ file *os.File }

func (d Dir) openLock() (*os.File, error) {
	path := d.Path("daemon.lock")
	fd, err := strconv.Atoi(os.Getenv(lockVariable))
	if os.Unsetenv(lockVariable); err == nil {
		return os.NewFile(uintptr(fd), path), nil
	}
	return os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
}

// Lock takes the folder for this process.
func (d Dir) Lock() (*Lock, error) {
	file, err := d.openLock()
	if err != nil {
		return nil, err
	}
	take := func() error { return syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) }
	// Whoever only asks if it is locked holds it too, for an instant.
	for err = take(); errors.Is(err, syscall.EWOULDBLOCK) && !d.Locked(); err = take() {
		time.Sleep(time.Millisecond)
	}
	if errors.Is(err, syscall.EWOULDBLOCK) {
		err = api.Errorf(api.AlreadyRunning, "a daemon is already running for %s (pid %s)", d, d.LockedBy()).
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
	_, _ = file.WriteAt(fmt.Appendln(nil, os.Getpid()), 0)
	return &Lock{file}, nil
}

// Become turns this process into another daemon, and holds the lock throughout so that no third can start.
// The successor has to keep the descriptor from its children, as host.KeepDescriptorsPrivate does.
func (l *Lock) Become(executable string, args []string) error {
	if _, err := unix.FcntlInt(l.file.Fd(), unix.F_SETFD, 0); err != nil {
		return err
	}
	return syscall.Exec(executable, append([]string{executable}, args...), append(os.Environ(), fmt.Sprint(lockVariable, "=", l.file.Fd())))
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

// LockedBy returns the process ID of the daemon that holds the folder, for a message.
func (d Dir) LockedBy() string {
	pid, _ := os.ReadFile(d.Path("daemon.lock"))
	return strings.TrimSpace(string(pid))
}

// Watch calls lost if the folder is deleted or replaced before ctx ends. Whoever
// deletes the state does not expect the old pairing to live on in memory.
func (l *Lock) Watch(ctx context.Context, lost func()) {
	held, err := l.file.Stat()
	for err == nil && api.Sleep(ctx, 3*time.Second) {
		if named, err := os.Stat(l.file.Name()); errors.Is(err, os.ErrNotExist) || err == nil && !os.SameFile(held, named) {
			lost()
		}
	}
}

// Close releases the lock.
func (l *Lock) Close() error { return l.file.Close() }

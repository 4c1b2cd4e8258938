package host

import (
	"bytes"
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

func peerOf(socket int) (Peer, error) {
	credentials, err := unix.GetsockoptUcred(socket, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return Peer{}, err
	}
	return Peer{PID: int(credentials.Pid), UID: int(credentials.Uid)}, nil
}

// statOf returns a process's state, its parent and more.
func statOf(pid int) [][]byte {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	// The program's name comes first, and may itself hold spaces and brackets.
	return bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
}

// Stopped reports whether a process waits for SIGCONT.
func Stopped(pid int) bool {
	fields := statOf(pid)
	return len(fields) > 0 && string(fields[0]) == "T"
}

// parentOf fails for a process that has exited, even if it is not yet reaped.
func parentOf(pid int) (parent int, ok bool) {
	fields := statOf(pid)
	if len(fields) < 2 || string(fields[0]) == "Z" {
		return 0, false
	}
	parent, err := strconv.Atoi(string(fields[1]))
	return parent, err == nil
}

// Arguments returns a process's arguments, apart by NULs.
func Arguments(pid int) string {
	words, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return string(words)
}

// Processes lists every process.
func Processes() []int {
	entries, _ := os.ReadDir("/proc")
	var pids []int
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

func environment(pid int) []byte {
	pairs, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
	return pairs
}

// SignalMainThread signals the thread of this process that others' signals go to first.
func SignalMainThread(signal unix.Signal) { _ = unix.Tgkill(os.Getpid(), os.Getpid(), signal) }

// AwaitExit returns once a child has ended, or at once where it cannot tell. Waiting here first
// spares each child a thread, which Go would keep for ever.
func AwaitExit(pid int) {
	fd, err := unix.PidfdOpen(pid, unix.PIDFD_NONBLOCK)
	if err != nil {
		return
	}
	child := os.NewFile(uintptr(fd), "child")
	defer child.Close()
	if raw, err := child.SyscallConn(); err == nil {
		_ = raw.Read(func(uintptr) bool {
			return unix.Waitid(unix.P_PIDFD, fd, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil) != unix.EAGAIN
		})
	}
}

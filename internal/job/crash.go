package job

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"ibeji/internal/host"
)

// guard keeps a job from taking the daemon's death for the end of its input. A shell holds
// the pipe open too, and kills the job if the daemon goes without a word.
func (p *process) guard() (dismiss func()) {
	listening, silent, err := os.Pipe()
	if err != nil {
		return func() {}
	}
	defer listening.Close()
	var pid int
	err = withFd(p.plumbing.input, func(input int) (err error) {
		// Package os would put the input in blocking mode.
		pid, err = syscall.ForkExec("/bin/sh", []string{"sh", "-c", `read -r _; kill -s KILL -- "-$0"`, strconv.Itoa(p.pid())},
			&syscall.ProcAttr{Dir: "/", Files: []uintptr{listening.Fd(), uintptr(input)}, Sys: &syscall.SysProcAttr{Setsid: true}})
		return err
	})
	return func() {
		defer silent.Close()
		if err == nil {
			shell, _ := os.FindProcess(pid)
			_ = shell.Kill()
			_, _ = reap(shell)
		}
	}
}

// roll is a folder with an empty file for each job that lives in the daemon, named ID.PID.
// After a crash nothing else knows of them. A full disk costs only that.
type roll string

// entry is a job's file on the roll.
type entry string

// enter comes before the job starts, so the file has no PID yet.
func (r roll) enter(id string) entry {
	path := filepath.Join(string(r), id)
	if fd, err := syscall.Open(path, syscall.O_CREAT|syscall.O_CLOEXEC, 0o600); err == nil {
		syscall.Close(fd)
	}
	return entry(path)
}

func (e entry) withPID(pid int) entry {
	named := string(e) + "." + strconv.Itoa(pid)
	if syscall.Rename(string(e), named) != nil {
		return e
	}
	return entry(named)
}

func (e entry) leave() { _ = os.Remove(string(e)) }

// endOrphans ends the jobs of a daemon that crashed. Nobody could see or stop them, and they would
// run beside their callers' second tries.
func (r roll) endOrphans(workers *sync.WaitGroup) {
	_ = os.Mkdir(string(r), 0o700)
	files, _ := os.ReadDir(string(r))
	for _, file := range files {
		workers.Go(func() {
			defer entry(filepath.Join(string(r), file.Name())).leave()
			id, pid, _ := strings.Cut(file.Name(), ".")
			leader, _ := strconv.Atoi(pid)
			endSessions(orphanedSessions(id, leader), nil, syscall.SIGTERM)
		})
	}
}

// orphanedSessions goes by the mark on a job's processes, since its leader may be gone and its number given to another.
// If the crash came before the leader was known, each session with the mark counts.
func orphanedSessions(id string, leader int) (sessions []int) {
	for _, pid := range host.Processes() {
		session, err := unix.Getsid(pid)
		if err == nil && (leader == 0 || session == leader) && !slices.Contains(sessions, session) && host.Getenv(pid, IDVariable) == id {
			sessions = append(sessions, sessionsOf(session, id)...)
		}
	}
	return sessions
}

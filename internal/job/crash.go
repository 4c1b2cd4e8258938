package job

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"syscall"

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

// roll is a folder with a link for each job that lives in the daemon, from its ID to its
// process's. After a crash nothing else knows of them. A full disk costs only that.
type roll string

func (r roll) enter(id string, pid int) (leave func()) {
	link := filepath.Join(string(r), id)
	_ = os.Symlink(strconv.Itoa(pid), link)
	return func() { _ = os.Remove(link) }
}

// endOrphans ends the jobs of a daemon that crashed. Nobody could see or stop them, and they would
// run beside their callers' second tries.
func (r roll) endOrphans(workers *sync.WaitGroup) {
	_ = os.Mkdir(string(r), 0o700)
	links, _ := os.ReadDir(string(r))
	for _, link := range links {
		path := filepath.Join(string(r), link.Name())
		target, _ := os.Readlink(path)
		session, _ := strconv.Atoi(target)
		workers.Go(func() {
			defer os.Remove(path)
			if isJobsSession(session, link.Name()) {
				endSessions(sessionsOf(session, link.Name()), nil, syscall.SIGTERM)
			}
		})
	}
}

// isJobsSession tells a job's session from a later one with the same number. Its leader may be gone.
func isJobsSession(session int, id string) bool {
	return slices.ContainsFunc(host.Processes(), func(pid int) bool {
		return inSession(pid, session) && host.Getenv(pid, IDVariable) == id
	})
}

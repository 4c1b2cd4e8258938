// Package job runs commands: each in a session of its own, with its streams
// carried faithfully and its whole family ended when it must stop.
package job

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"ibeji/internal/api"
	"ibeji/internal/host"
	"ibeji/internal/login"
)

const (
	// maxJobs is far above real use, and below what exhausts a machine.
	maxJobs = 1024
	// askerVariable marks a job and its offspring as another machine's doing.
	askerVariable = "IBEJI_ASKER"
)

// Spec says what to run.
type Spec struct {
	// For is who asked, if that was another machine.
	For api.Asker
	// Program is looked up in Env. Args start with the name that it is to see.
	Program  string
	Args     []string
	Dir      string
	Env      login.Env
	Terminal *api.Terminal

	// Input is nil for none. Any error from it but io.EOF stops the job.
	Input io.Reader
	// Kind says where Input comes from. Only piped input has an end that matters.
	Kind           api.Input
	Stdout, Stderr io.Writer
}

// Runner starts jobs, and knows whose they are.
type Runner struct {
	// ID tells this daemon's jobs from those of another on the same machine.
	ID string

	mu sync.Mutex
	// sessions has every live job, by the pid of its leader.
	sessions map[int]api.Asker
}

// CannotRun is a failure to start for which a shell has an exit status.
type CannotRun struct {
	Status  int
	Message string
}

func (c *CannotRun) Error() string { return c.Message }

// Start starts a job. The caller must Wait for it.
func (r *Runner) Start(spec Spec) (*Job, error) {
	path, err := spec.Env.LookPath(spec.Program, spec.Dir)
	if err != nil {
		return nil, cannotRun(spec.Program, err)
	}
	plumbing, err := newPlumbing(spec)
	if err != nil {
		return nil, err
	}
	defer plumbing.closeChildEnds()

	j := &Job{ID: api.NewID(), runner: r, spec: spec, plumbing: plumbing}
	marks := []string{"PWD=" + spec.Dir, "IBEJI_JOB=" + j.ID}
	if spec.For != "" {
		marks = append(marks, askerVariable+"="+string(spec.For)+"/"+r.ID)
	}
	j.process, err = r.spawn(spec, path, &os.ProcAttr{
		Dir:   spec.Dir,
		Env:   spec.Env.With(marks...),
		Files: plumbing.child[:],
		Sys:   &syscall.SysProcAttr{Setsid: true, Setctty: spec.Terminal != nil},
	})
	if err != nil {
		plumbing.close()
		return nil, err
	}
	return j, nil
}

// spawn holds the lock throughout, so that no job can act before it is known.
func (r *Runner) spawn(spec Spec, path string, attributes *os.ProcAttr) (*os.Process, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.sessions) >= maxJobs {
		return nil, api.Errorf(api.Busy, "%d jobs are already running", maxJobs).Hintf("wait for some to end")
	}
	process, err := os.StartProcess(path, spec.Args, attributes)
	if errors.Is(err, syscall.ENOEXEC) {
		// A script with no #! line, which a shell would hand to sh.
		process, err = os.StartProcess("/bin/sh", slices.Concat([]string{"sh", path}, spec.Args[1:]), attributes)
	}
	if err != nil {
		return nil, cannotRun(spec.Program, errors.Unwrap(err))
	}
	if r.sessions == nil {
		r.sessions = map[int]api.Asker{}
	}
	r.sessions[process.Pid] = spec.For
	return process, nil
}

func cannotRun(program string, err error) error {
	switch {
	case errors.Is(err, syscall.ENOENT):
		return &CannotRun{127, program + ": the interpreter on its #! line was not found (is the file saved with CRLF?)"}
	case errors.Is(err, fs.ErrNotExist):
		return &CannotRun{127, program + ": command not found"}
	default:
		return &CannotRun{126, fmt.Sprintf("%s: %v", program, err)}
	}
}

func (r *Runner) forget(pid int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.sessions, pid)
}

// StartedFor says for which other machine a process, or an ancestor, was started.
// The session gives away one that cleared its environment, and the environment
// one that left the session or outlived the job.
func (r *Runner) StartedFor(pid int) (api.Asker, bool) {
	lineage := host.Lineage(pid)
	if len(lineage) == 0 && pid > 0 {
		return "unknown", true
	}
	for _, member := range lineage {
		session, _ := unix.Getsid(member)
		r.mu.Lock()
		who := r.sessions[session]
		r.mu.Unlock()
		if who != "" {
			return who, true
		}
		if who, ours := strings.CutSuffix(host.Getenv(member, askerVariable), "/"+r.ID); ours && who != "" {
			return api.Asker(who), true
		}
	}
	return "", false
}

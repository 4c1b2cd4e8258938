// Package job runs commands and shells: each in a session of its own, with its output kept,
// one driver at a time, and its whole family ended when it must stop.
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
	"time"

	"ibeji/internal/api"
	"ibeji/internal/login"
)

// maxJobs is far above real use, and below what exhausts a machine.
const maxJobs = 1024

var errTooMany = api.Errorf(api.Busy, "%d jobs are already running", maxJobs).Hintf("wait for some to end")

// Spec says what to run.
type Spec struct {
	Record
	// Program is looked up in Env. Args start with the name that it is to see.
	Program  string        `json:"-"`
	Args     []string      `json:"-"`
	Env      login.Env     `json:"-"`
	Terminal *api.Terminal `json:"tty"`
	// Merged gives stdout and stderr one pipe.
	Merged bool
	// Kind says where input comes from. Unless that is keys, it is Input, and any error
	// from that but io.EOF stops the job.
	Kind  api.Input
	Input io.Reader `json:"-"`
	// At the Deadline, if there is one, it is stopped for the reason Overdue.
	Deadline time.Time
	Overdue  *api.Error
}

// runner starts processes, and knows whose they are.
type runner struct {
	// id tells this daemon's jobs from those of another on the same machine.
	id string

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

// start starts a process. The caller must wait for it.
func (r *runner) start(spec Spec, stdout, stderr io.Writer) (*process, error) {
	dir := string(spec.Cwd)
	path, err := spec.Env.LookPath(spec.Program, dir)
	if err != nil {
		return nil, cannotRun(spec.Program, err)
	}
	plumbing, err := newPlumbing(spec, stdout, stderr)
	if err != nil {
		return nil, err
	}
	defer plumbing.closeChildEnds()
	p := &process{runner: r, spec: spec, plumbing: plumbing}
	p.system, err = r.spawn(spec, path, &os.ProcAttr{
		Dir:   dir,
		Env:   spec.Env.With(append(marksOf(spec, r.id), "PWD="+dir)...),
		Files: plumbing.child[:],
		Sys:   &syscall.SysProcAttr{Setsid: true, Setctty: spec.Terminal != nil},
	})
	if err != nil {
		plumbing.close()
		return nil, err
	}
	// A job can last for weeks, and these may hold secrets.
	p.spec.Env, p.spec.Args = nil, nil
	return p, nil
}

// spawn holds the lock throughout, so that no job can act before it is known.
func (r *runner) spawn(spec Spec, path string, attributes *os.ProcAttr) (*os.Process, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.sessions) >= maxJobs {
		return nil, errTooMany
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
	r.sessions[process.Pid] = spec.asker()
	return process, nil
}

func cannotRun(program string, err error) error {
	switch {
	case errors.Is(err, syscall.ENOENT):
		return &CannotRun{127, program + ": the interpreter on its #! line was not found (is the file saved with CRLF?)"}
	case errors.Is(err, fs.ErrNotExist):
		return &CannotRun{127, program + ": command not found" + forAShell(program)}
	default:
		return &CannotRun{126, fmt.Sprintf("%s: %v", program, err)}
	}
}

// forAShell returns advice if a command's first word is one that only a shell understands.
func forAShell(word string) string {
	if strings.ContainsAny(word, "= ") || slices.Contains([]string{"cd", "source", ".", "export"}, word) {
		return "; for a shell to read the command, quote all of it as one word"
	}
	return ""
}

func (r *runner) forget(pid int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.sessions, pid)
}

package job

import (
	"context"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"ibeji/internal/api"
	"ibeji/internal/host"
)

// stopGrace is the time between asking a job to end and killing it.
const stopGrace = 2 * time.Second

// Job is a running command.
type Job struct {
	ID string

	runner   *Runner
	spec     Spec
	process  *os.Process
	plumbing *plumbing
}

// Wait carries the job's streams until it exits. If ctx ends, its input is cut
// off or its output has nowhere to go, the job is ended and the error says why.
func (j *Job) Wait(ctx context.Context) (api.Exit, error) {
	defer j.runner.forget(j.process.Pid)
	defer j.plumbing.close()
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)

	var pumps sync.WaitGroup
	for source, sink := range j.plumbing.outputs {
		pumps.Go(func() {
			if pump(source, sink) != nil {
				abort(api.ErrCallerLeft)
				// A job that says goodbye must not block on it.
				_ = pump(source, io.Discard)
			}
		})
	}
	if j.spec.Input != nil {
		// This ends with the call, which closes Input. Waiting for it would
		// keep a finished command from returning.
		go func() {
			if err := j.plumbing.feed(j.spec); err != nil {
				abort(api.ErrCallerLeft)
			}
		}()
	}

	exited, ended := make(chan struct{}), make(chan struct{})
	spare := context.AfterFunc(ctx, func() {
		defer close(ended)
		j.end(api.Is(context.Cause(ctx), api.Abandoned), exited)
	})
	status, err := j.process.Wait()
	close(exited)
	if !spare() {
		<-ended
		err = context.Cause(ctx)
	}
	j.plumbing.startGrace()
	pumps.Wait()
	if err != nil {
		return api.Exit{}, err
	}
	return exitOf(status.Sys().(syscall.WaitStatus)), nil
}

// end stops the job and its offspring. A hang-up is gentler: as when a terminal
// closes, what runs under nohup stays, provided that the job itself goes.
func (j *Job) end(hangUp bool, exited <-chan struct{}) {
	giveUp := time.After(stopGrace)
	if hangUp || j.spec.Terminal != nil {
		j.signalSession(syscall.SIGHUP)
	}
	// Whatever stayed would take the closing of the pipe for the end of its input.
	if !hangUp || j.plumbing.midInput.Load() {
		j.signalSession(syscall.SIGTERM)
		exited = nil
	}
	j.signalSession(syscall.SIGCONT)
	for pause := time.Millisecond; len(host.SessionGroups(j.process.Pid)) > 0; pause *= 2 {
		select {
		case <-exited:
			return
		case <-giveUp:
			j.signalSession(syscall.SIGKILL)
			return
		case <-time.After(pause):
		}
	}
}

func (j *Job) signalSession(signal syscall.Signal) {
	for _, group := range host.SessionGroups(j.process.Pid) {
		_ = syscall.Kill(-group, signal)
	}
}

// Started reports whether a process is the job's own, or one of its offspring.
func (j *Job) Started(pid int) bool {
	session, _ := unix.Getsid(pid)
	return session == j.process.Pid || slices.Contains(host.Lineage(pid), j.process.Pid)
}

// Control signals the job's process group or resizes its terminal. What makes
// no sense for this job is ignored.
func (j *Job) Control(control api.RunControl) {
	if signal := unix.SignalNum("SIG" + control.Signal); signal != 0 {
		_ = syscall.Kill(-j.process.Pid, signal)
	}
	if control.Resize != nil && j.spec.Terminal != nil {
		_ = withFd(j.plumbing.input, func(fd int) error { return host.SetTerminalSize(fd, *control.Resize) })
	}
}

func exitOf(status syscall.WaitStatus) api.Exit {
	if !status.Signaled() {
		return api.Exit{Status: status.ExitStatus()}
	}
	name := strings.TrimPrefix(unix.SignalName(status.Signal()), "SIG")
	return api.Exit{Status: 128 + int(status.Signal()), Signal: name, CoreDumped: status.CoreDump()}
}

package job

import (
	"bytes"
	"context"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"ibeji/internal/api"
	"ibeji/internal/host"
)

var errInputCut = &api.Error{Code: api.Abandoned, Message: "its piped input was cut off, so the command was stopped", Hint: "run it again; with no input (</dev/null) it would have gone on"}

// process is a running command.
type process struct {
	runner   *runner
	spec     Spec
	system   *os.Process
	plumbing *plumbing
}

func (p *process) pid() int { return p.system.Pid }

// wait carries the streams until it exits. If ctx ends or its input is cut off, it is
// ended, and the error says why.
func (p *process) wait(ctx context.Context) (api.Exit, error) {
	defer p.runner.forget(p.system.Pid)
	defer p.plumbing.close()
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)

	var pumps sync.WaitGroup
	for source, sink := range p.plumbing.outputs {
		pumps.Go(func() { _ = pump(source, sink) })
	}
	if spec := p.spec; spec.Input != nil {
		// This ends with the call, which closes Input. Waiting for it would
		// keep a finished command from returning.
		go func() {
			if err := p.plumbing.feed(spec, p.guard); err != nil {
				abort(errInputCut)
			}
		}()
	}

	exited, ended := make(chan struct{}), make(chan struct{})
	spare := context.AfterFunc(ctx, func() {
		defer close(ended)
		p.end(api.Is(context.Cause(ctx), api.Abandoned), exited)
	})
	status, err := reap(p.system)
	close(exited)
	if !spare() {
		<-ended
		err = context.Cause(ctx)
	}
	p.plumbing.startGrace()
	pumps.Wait()
	if status == nil {
		return api.Exit{}, err
	}
	return exitOf(status.Sys().(syscall.WaitStatus)), err
}

// reap waits for a child without holding a thread meanwhile.
func reap(child *os.Process) (*os.ProcessState, error) {
	host.AwaitExit(child.Pid)
	return child.Wait()
}

// end stops the job and its offspring. A hang-up is gentler: as when a terminal
// closes, what runs under nohup stays, provided that the job itself goes.
func (p *process) end(hangUp bool, exited <-chan struct{}) {
	var signals []syscall.Signal
	if hangUp || p.spec.Terminal != nil {
		signals = append(signals, syscall.SIGHUP)
	}
	// Whatever stayed would take the closing of the pipe for the end of its input.
	if !hangUp || p.plumbing.midInput.Load() {
		signals, exited = append(signals, syscall.SIGTERM), nil
	}
	sessions := []int{p.system.Pid}
	if exited == nil {
		sessions = sessionsOf(p.system.Pid, p.spec.ID)
	}
	endSessions(sessions, exited, signals...)
}

// typeKeys passes on what is typed. A terminal has no end but the one that is typed.
func (p *process) typeKeys(keys []byte, end bool) {
	if _, _ = p.press(keys); end && p.spec.Terminal == nil {
		p.plumbing.input.Close()
	}
}

func (p *process) press(keys []byte) (int, error) {
	n, err := p.plumbing.input.Write(keys)
	if p.spec.Terminal != nil && bytes.ContainsAny(keys, "\r\x03") {
		p.wake()
	}
	return n, err
}

// wake continues a job that has stopped itself, as some editors do at Ctrl-Z. It has no shell above it for `fg`.
func (p *process) wake() {
	if host.Stopped(p.system.Pid) {
		_ = syscall.Kill(-p.system.Pid, syscall.SIGCONT)
	}
}

// interrupt is Ctrl-C. On a terminal that is for whatever runs in the foreground.
func (p *process) interrupt() {
	if p.spec.Terminal != nil {
		// Nothing waits for this, since the program may not be reading. It ends with the job.
		go p.typeKeys([]byte{0x03}, false)
	} else {
		p.control(api.RunControl{Signal: "INT"})
	}
}

// started reports whether a process is the job's own, or one of its offspring.
func (p *process) started(pid int) bool {
	return inSession(pid, p.system.Pid) || slices.Contains(host.Lineage(pid), p.system.Pid)
}

// control signals the job's process group or resizes its terminal. What makes
// no sense for this job is ignored.
func (p *process) control(control api.RunControl) {
	if signal := unix.SignalNum("SIG" + control.Signal); signal != 0 {
		if _ = syscall.Kill(-p.system.Pid, signal); signal == syscall.SIGINT || signal == syscall.SIGQUIT {
			p.wake()
		}
	}
	if control.Resize != nil && p.spec.Terminal != nil {
		_ = withFd(p.plumbing.input, func(fd int) error { return host.SetTerminalSize(fd, *control.Resize) })
	}
}

func exitOf(status syscall.WaitStatus) api.Exit {
	if !status.Signaled() {
		return api.Exit{Status: status.ExitStatus()}
	}
	name := strings.TrimPrefix(unix.SignalName(status.Signal()), "SIG")
	return api.Exit{Status: 128 + int(status.Signal()), Signal: name, CoreDumped: status.CoreDump()}
}

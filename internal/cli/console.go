package cli

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/signal"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"ibeji/internal/api"
	"ibeji/internal/host"
)

// console joins this process's streams, signals and terminal to a job's.
type console struct {
	input    api.Input
	terminal *api.Terminal

	controls api.Mailbox
	signals  chan os.Signal
	started  atomic.Bool
	relaying sync.WaitGroup
	end      context.CancelCauseFunc
	cooked   *term.State
}

// attachConsole returns a context that ends if the person gives up on the job.
func attachConsole(ctx context.Context, withTerminal bool) (context.Context, *console) {
	c := &console{input: kindOfInput(), controls: api.NewMailbox(), signals: make(chan os.Signal, 8)}
	ctx, c.end = context.WithCancelCause(ctx)
	// Other signals can simply end this process, which hangs the job up, unless
	// there is a terminal to put back first.
	caught := []os.Signal{syscall.SIGINT, syscall.SIGQUIT}
	if withTerminal {
		caught = append(caught, syscall.SIGWINCH, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
		c.terminal = &api.Terminal{Size: terminalSize(), Modes: host.TerminalModes(syscall.Stdin)}
		if c.input != api.TypedInput {
			// The terminal that is made there must not echo a pipe's content as output.
			const echo = 53
			c.terminal.Modes = map[uint8]uint32{echo: 0}
		}
	}
	signal.Notify(c.signals, caught...)
	c.relaying.Go(func() { c.relaySignals(ctx) })
	return ctx, c
}

func kindOfInput() api.Input {
	info, err := os.Stdin.Stat()
	switch {
	case err != nil:
		return api.NoInput
	case info.Mode()&os.ModeCharDevice == 0:
		return api.PipedInput
	case term.IsTerminal(syscall.Stdin) && host.InBackground(syscall.Stdin):
		return api.NoInput
	case term.IsTerminal(syscall.Stdin):
		return api.TypedInput
	}
	if null, err := os.Stat(os.DevNull); err == nil && os.SameFile(info, null) {
		return api.NoInput
	}
	return api.PipedInput
}

func terminalSize() api.Size {
	for _, fd := range []int{syscall.Stdin, syscall.Stdout, syscall.Stderr} {
		if size, ok := host.TerminalSize(fd); ok {
			return size
		}
	}
	return api.Size{Columns: 80, Rows: 24}
}

func (c *console) streams() api.Streams {
	return api.Streams{Input: os.Stdin, Stdout: pipeEnd{os.Stdout}, Stderr: pipeEnd{os.Stderr}, Controls: c.controls, Event: c.onStart}
}

// onStart is when the terminal goes raw. Until then Ctrl-C withdraws the request.
func (c *console) onStart(json.RawMessage) (err error) {
	if !c.started.Swap(true) && c.terminal != nil && c.input == api.TypedInput {
		c.cooked, err = term.MakeRaw(syscall.Stdin)
	}
	return err
}

func (c *console) relaySignals(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case caught := <-c.signals:
			number := caught.(syscall.Signal)
			switch {
			case number == syscall.SIGPIPE:
				// The write that failed reports it.
			case number == syscall.SIGWINCH:
				c.controls.Post(api.RunControl{Resize: new(terminalSize())})
			case c.started.Load() && (number == syscall.SIGINT || number == syscall.SIGQUIT):
				c.controls.Post(api.RunControl{Signal: strings.TrimPrefix(unix.SignalName(number), "SIG")})
			default:
				c.end(exitStatus(128 + int(number)))
			}
		}
	}
}

func (c *console) detach() {
	c.end(nil)
	c.relaying.Wait()
	if c.cooked != nil {
		_ = term.Restore(syscall.Stdin, c.cooked)
	}
}

// pipeEnd ends the command quietly when its reader has gone, as in `… | head`.
type pipeEnd struct{ io.Writer }

func (p pipeEnd) Write(data []byte) (int, error) {
	n, err := p.Writer.Write(data)
	if errors.Is(err, syscall.EPIPE) {
		return n, exitStatus(128 + int(syscall.SIGPIPE))
	}
	return n, err
}

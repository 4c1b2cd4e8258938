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
	relaying sync.WaitGroup
	end      context.CancelCauseFunc
	started  bool
	cooked   *term.State
}

// attachConsole returns a context that ends if the person gives up on the job.
func attachConsole(ctx context.Context, withTerminal bool) (context.Context, *console) {
	c := &console{input: kindOfInput(), controls: api.NewMailbox()}
	ctx, c.end = context.WithCancelCause(ctx)
	if withTerminal {
		c.terminal = &api.Terminal{Size: terminalSize(), Modes: host.TerminalModes(syscall.Stdin)}
		if c.input != api.TypedInput {
			// The terminal that is made there must not echo a pipe's content as output.
			const echo = 53
			c.terminal.Modes = map[uint8]uint32{echo: 0}
		}
	}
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

func (c *console) streams(ctx context.Context) api.Streams {
	return api.Streams{
		Input: os.Stdin, Stdout: pipeEnd{os.Stdout}, Stderr: pipeEnd{os.Stderr}, Controls: c.controls,
		Event: func(json.RawMessage) error { return c.takeOver(ctx) },
	}
}

// takeOver is called once the job has started. Until then a signal simply ends
// this process, which withdraws the request.
func (c *console) takeOver(ctx context.Context) (err error) {
	if c.started {
		return nil
	}
	c.started = true
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGQUIT)
	c.relaying.Go(func() { c.relay(ctx, signals) })
	if c.terminal == nil {
		return nil
	}
	// These still end the process, which hangs the job up, but the terminal is put back first.
	signal.Notify(signals, syscall.SIGWINCH, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	if size := terminalSize(); size != c.terminal.Size {
		c.controls.Post(api.RunControl{Resize: &size})
	}
	if c.input == api.TypedInput {
		c.cooked, err = term.MakeRaw(syscall.Stdin)
	}
	return err
}

func (c *console) relay(ctx context.Context, signals <-chan os.Signal) {
	for {
		select {
		case <-ctx.Done():
			return
		case caught := <-signals:
			switch number := caught.(syscall.Signal); number {
			case syscall.SIGWINCH:
				c.controls.Post(api.RunControl{Resize: new(terminalSize())})
			case syscall.SIGINT, syscall.SIGQUIT:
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

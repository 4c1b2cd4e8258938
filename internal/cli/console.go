package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"ibeji/internal/api"
	"ibeji/internal/cores"
	"ibeji/internal/host"
	"ibeji/internal/text"
)

const (
	// lastInterrupt is the Ctrl-C that gives up on a job, and hangs it up.
	lastInterrupt = 3
	// interruptGrace lets a job whose input was interrupted end by itself.
	interruptGrace = 2 * time.Second
	settleSignal   = syscall.SIGUSR2
)

// console joins this process's streams, signals and terminal to a job's.
type console struct {
	input    api.Input
	terminal *api.Terminal

	controls api.Mailbox
	relaying sync.WaitGroup
	end      context.CancelCauseFunc
	started  bool
	// ready is closed once signals are relayed, which reading the input relies on.
	ready  chan struct{}
	cooked atomic.Pointer[term.State]
	// interrupts counts the Ctrl-Cs. settled receives once those so far are counted.
	interrupts atomic.Int32
	settled    chan struct{}
	// interruptedAt is when the last one was, in Unix seconds.
	interruptedAt atomic.Int64
	// offline is set from when the link is lost until the job is reached again.
	offline atomic.Bool
}

// attachConsole returns a context that ends if the person gives up on the job.
func attachConsole(ctx context.Context, withTerminal bool) (context.Context, *console) {
	// A command that is over sooner would gain less than the change costs.
	time.AfterFunc(20*time.Millisecond, cores.Conserve)
	c := &console{input: kindOfInput(), controls: api.NewMailbox(), settled: make(chan struct{}, 1), ready: make(chan struct{})}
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

func (c *console) streams(ctx context.Context, serving func(port uint16)) api.Streams {
	return api.Streams{
		Input: c, Stdout: pipeEnd{&host.Pipe{File: os.Stdout}}, Stderr: pipeEnd{os.Stderr}, Controls: c.controls, Notice: c.remark,
		Event: api.OnEvent(func(event api.JobEvent) error {
			if c.offline.Store(false); event.Serving != 0 {
				serving(event.Serving)
			}
			return c.takeOver(ctx)
		}),
	}
}

// takeOver is called once the job has started. Until then a signal simply ends
// this process, which withdraws the request.
func (c *console) takeOver(ctx context.Context) error {
	if c.started {
		return nil
	}
	c.started = true
	defer close(c.ready)
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGQUIT, settleSignal)
	c.relaying.Go(func() { c.relay(ctx, signals) })
	if c.terminal == nil {
		if c.input == api.TypedInput {
			// After Ctrl-Z and bg, a read is to fail and not to stop the output too.
			signal.Ignore(syscall.SIGTTIN)
		}
		return nil
	}
	// These still end the process, which hangs the job up, but the terminal is put back first.
	signal.Notify(signals, syscall.SIGWINCH, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	if size := terminalSize(); size != c.terminal.Size {
		c.controls.Post(api.RunControl{Resize: &size})
	}
	if c.input == api.TypedInput {
		cooked, err := term.MakeRaw(syscall.Stdin)
		c.cooked.Store(cooked)
		return err
	}
	return nil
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
			case settleSignal:
				select {
				case c.settled <- struct{}{}:
				default:
				}
			case syscall.SIGINT, syscall.SIGQUIT:
				if c.interrupts.Add(1) == lastInterrupt {
					c.dieInterrupted()
				}
				c.interruptedAt.Store(time.Now().Unix())
				c.controls.Post(api.RunControl{Signal: strings.TrimPrefix(unix.SignalName(number), "SIG")})
			default:
				c.end(exitStatus(128 + int(number)))
			}
		}
	}
}

// noteCut repeats a Ctrl-C that may have gone into a link which was already dead.
func (c *console) noteCut() {
	const unnoticed = 15
	c.offline.Store(true)
	if time.Now().Unix()-c.interruptedAt.Swap(0) < unnoticed {
		c.controls.Post(api.RunControl{Signal: "INT"})
	}
}

// remark prints a line of ibeji's own amid the job's output.
func (c *console) remark(line string) {
	ending := "\n"
	if c.cooked.Load() != nil {
		ending = "\r\n"
	}
	fmt.Fprint(os.Stderr, "ibeji: "+text.Visible(line)+ending)
}

func (c *console) detach() {
	c.end(nil)
	c.relaying.Wait()
	c.restore()
}

func (c *console) restore() {
	if cooked := c.cooked.Swap(nil); cooked != nil {
		_ = term.Restore(syscall.Stdin, cooked)
	}
}

// dieInterrupted ends by the signal, which is what stops a shell's loop or script.
func (c *console) dieInterrupted() {
	c.restore()
	signal.Reset(syscall.SIGINT)
	_ = syscall.Kill(os.Getpid(), syscall.SIGINT)
	// The signal may have been ignored from the start.
	time.Sleep(100 * time.Millisecond)
	os.Exit(128 + int(syscall.SIGINT))
}

// Read is the job's input.
func (c *console) Read(buf []byte) (int, error) {
	<-c.ready
	n, err := os.Stdin.Read(buf)
	for errors.Is(err, syscall.EIO) && host.InBackground(syscall.Stdin) {
		time.Sleep(100 * time.Millisecond)
		n, err = os.Stdin.Read(buf)
	}
	if c.offline.Load() && c.cooked.Load() != nil && bytes.IndexByte(buf[:n], interruptKey) >= 0 {
		// Keys are being dropped, so it counts as it would without a terminal.
		_ = syscall.Kill(os.Getpid(), syscall.SIGINT)
	}
	if err != io.EOF || c.input != api.PipedInput {
		return n, err
	}
	// Ctrl-C also kills whatever fills the pipe, and then this is no true end. A
	// signal to ourselves comes in behind the one that would say so, and a second
	// behind the main thread's handling of that.
	_ = syscall.Kill(os.Getpid(), settleSignal)
	<-c.settled
	host.SignalMainThread(settleSignal)
	if <-c.settled; c.interrupts.Load() == 0 {
		return n, err
	}
	time.Sleep(interruptGrace)
	return n, exitStatus(128 + int(syscall.SIGINT))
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

package job

import (
	"bytes"
	"errors"
	"io"
	"os"
	"sync/atomic"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"ibeji/internal/api"
	"ibeji/internal/host"
)

const (
	// outputGrace is how long after a job's exit its background children are heard.
	outputGrace = 250 * time.Millisecond
	// maxBacklog is the most that a pipe can hold.
	maxBacklog = 1 << 20
	endOfFile  = 0x04
)

// plumbing is the pipes, or the terminal, between the daemon and a job.
type plumbing struct {
	child   [3]*os.File
	input   *os.File
	outputs map[*os.File]io.Writer
	// terminal stays open while the job runs. Otherwise its output would end when it redirects all
	// three streams, although it can still open /dev/tty, as to ask for a password.
	terminal *os.File
	// midInput is set while piped input has begun and not ended.
	midInput atomic.Bool
}

func newPlumbing(spec Spec, stdout, stderr io.Writer) (*plumbing, error) {
	p := &plumbing{outputs: map[*os.File]io.Writer{}}
	p.midInput.Store(spec.Kind == api.PipedInput)
	open := p.openPipes
	if spec.Terminal != nil {
		open = p.openTerminal
	}
	if err := open(spec, stdout, stderr); err != nil {
		p.closeChildEnds()
		p.close()
		return nil, err
	}
	return p, nil
}

func (p *plumbing) openPipes(spec Spec, stdout, stderr io.Writer) (err error) {
	for i, sink := range []io.Writer{stdout, stderr} {
		if i > 0 && spec.Merged {
			p.child[2] = p.child[1]
			break
		}
		var source *os.File
		if source, p.child[1+i], err = os.Pipe(); err != nil {
			return err
		}
		p.outputs[source] = sink
	}
	if spec.Input == nil && !spec.TakesKeys {
		p.child[0], err = os.Open(os.DevNull)
	} else {
		p.child[0], p.input, err = os.Pipe()
	}
	return err
}

func (p *plumbing) openTerminal(spec Spec, stdout, _ io.Writer) error {
	blocking, terminal, err := pty.Open()
	if err != nil {
		return err
	}
	defer blocking.Close()
	p.child, p.terminal = [3]*os.File{terminal, terminal, terminal}, terminal
	// The library leaves the master in blocking mode, where deadlines do not work.
	master, err := unix.FcntlInt(blocking.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	err = unix.SetNonblock(master, true)
	p.input = os.NewFile(uintptr(master), "terminal")
	p.outputs[p.input] = stdout
	fd := int(terminal.Fd())
	return errors.Join(err, host.SetTerminalModes(fd, spec.Terminal.Modes), host.SetTerminalSize(fd, spec.Terminal.Size))
}

func (p *plumbing) closeChildEnds() {
	for _, file := range p.child {
		if file != p.terminal {
			file.Close()
		}
	}
}

func (p *plumbing) close() {
	p.input.Close()
	p.terminal.Close()
	for source := range p.outputs {
		source.Close()
	}
}

// feed copies input to the job. Only input that really ended gives the job an
// end of file: with input that was cut off, it could act on half of it.
func (p *plumbing) feed(spec Spec, guard func() (dismiss func())) error {
	input := api.Chunks{Source: spec.Input}
	defer input.Release()
	if p.midInput.Load() && spec.Terminal == nil {
		defer guard()()
	}
	midLine := false
	for {
		data, err := input.Next()
		if err == io.EOF {
			p.midInput.Store(false)
		} else if len(data) > 0 && spec.Kind == api.UnknownInput && spec.Terminal == nil && !p.midInput.Swap(true) {
			defer guard()()
		}
		if len(data) > 0 {
			if _, err := p.input.Write(data); err != nil {
				// The job has closed its input, as it may.
				return nil
			}
			midLine = data[len(data)-1] != '\n'
		}
		switch {
		case err == nil:
			continue
		case err != io.EOF:
			return err
		case spec.Terminal == nil:
			p.input.Close()
		case midLine:
			// A terminal cannot be half closed, so the end is typed. The first only ends the line.
			_, _ = p.input.Write(bytes.Repeat([]byte{endOfFile}, 2))
		default:
			_, _ = p.input.Write([]byte{endOfFile})
		}
		return nil
	}
}

// startGrace is called when the job exits. A child that it left behind may hold
// the pipes open for ever.
func (p *plumbing) startGrace() {
	p.terminal.Close()
	for source := range p.outputs {
		_ = source.SetReadDeadline(time.Now().Add(outputGrace))
	}
}

// pump copies a job's output to the end, and fails only if sink does.
func pump(source *os.File, sink io.Writer) error {
	output := api.Chunks{Source: &outlet{File: source, backlog: maxBacklog}}
	defer output.Release()
	for {
		data, _ := output.Next()
		if len(data) == 0 {
			return nil
		} else if _, err := sink.Write(data); err != nil {
			return err
		}
	}
}

// outlet is a job's output. When the grace is over it still gives what the pipe holds, however slow the reader.
type outlet struct {
	host.Pipe
	backlog int
}

func (o *outlet) Read(buf []byte) (int, error) {
	n, err := o.Pipe.Read(buf)
	if errors.Is(err, os.ErrDeadlineExceeded) && o.backlog > 0 {
		err = withFd(o.File, func(fd int) (err error) {
			n, err = unix.Read(fd, buf)
			return err
		})
		o.backlog -= n
	}
	return max(n, 0), err
}

// withFd lends a file's descriptor. File.Fd would put it in blocking mode.
func withFd(file *os.File, use func(fd int) error) error {
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	controlErr := raw.Control(func(fd uintptr) { err = use(int(fd)) })
	return errors.Join(controlErr, err)
}

package sshd

import (
	"bytes"
	"context"
	"io"
	"sync"

	"golang.org/x/crypto/ssh"

	"ibeji/internal/api"
)

const interruptKey = 0x03

var errInterrupted = &api.Error{Code: api.Abandoned, Message: "interrupted before the command started", Hint: "nothing was run"}

// wholeInput tells input that ended from input that was cut off. The library
// gives io.EOF for both, so this asks the client whether it is still there.
type wholeInput struct{ channel ssh.Channel }

func (w wholeInput) Read(buf []byte) (int, error) {
	n, err := w.channel.Read(buf)
	if err == io.EOF {
		if _, gone := w.channel.SendRequest(keepalive, true, nil); gone != nil {
			return n, api.ErrCallerLeft
		}
	}
	return n, err
}

// closableOutput fails once the client has said that it can write no more.
type closableOutput struct{ session *session }

func (o closableOutput) Write(data []byte) (int, error) {
	if o.session.outputClosed.Load() {
		return 0, io.ErrClosedPipe
	}
	return o.session.channel.Write(data)
}

// watchForInterrupt reads ahead on a terminal session, where Ctrl-C is only a
// byte. Typed while a prompt waits, it has to withdraw the prompt.
func (s *session) watchForInterrupt(ctx context.Context) io.Reader {
	ahead := &typeahead{chunks: make(chan []byte, 64)}
	// This ends when the channel closes.
	go func() {
		defer close(ahead.chunks)
		buf := make([]byte, 4096)
		for {
			n, err := s.channel.Read(buf)
			if err != nil {
				return
			}
			if !s.started.Load() && bytes.IndexByte(buf[:n], interruptKey) >= 0 {
				s.leave(errInterrupted)
			}
			select {
			case ahead.chunks <- bytes.Clone(buf[:n]):
			case <-ctx.Done():
				return
			}
		}
	}()
	return ahead
}

type typeahead struct {
	chunks  chan []byte
	current []byte
}

func (t *typeahead) Read(buf []byte) (int, error) {
	if len(t.current) == 0 {
		var open bool
		if t.current, open = <-t.chunks; !open {
			return 0, io.EOF
		}
	}
	n := copy(buf, t.current)
	t.current = t.current[n:]
	return n, nil
}

// heldWriter holds a lock during each write.
type heldWriter struct {
	sink io.Writer
	lock sync.Locker
}

func (w heldWriter) Write(data []byte) (int, error) {
	w.lock.Lock()
	defer w.lock.Unlock()
	return w.sink.Write(data)
}

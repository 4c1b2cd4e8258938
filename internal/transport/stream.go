package transport

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"io"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"ibeji/internal/api"
)

// The requests on a Stream's channel.
const (
	// dataRequest stands in for the channel's own data, which the library cuts into packets of 32 KiB.
	dataRequest   = "data@ibeji"
	creditRequest = "credit@ibeji"
	// endRequest is an end of file. Without it, a cut would read as one.
	endRequest     = "end@ibeji"
	noticeRequest  = "notice@ibeji"
	failureRequest = "failure@ibeji"
)

const (
	// maxPiece is the most that one request carries. With its headers it just fits two of the
	// kernel's largest segments, and it stays in the processor's cache.
	maxPiece = api.ChunkSize + 16
	// pieceCost is what a piece takes from the window besides its bytes, as it does from memory.
	pieceCost = 128
	// A writer may run firstWindow ahead of the reader. Once that has read some, it allows the whole window.
	firstWindow, window = 256 << 10, 4 << 20
)

// Stream is either end of a channel between two daemons. Each direction is for one goroutine at a time.
type Stream struct {
	channel ssh.Channel
	socket  *Socket
	// Lasts ends once the channel is closed. What had arrived can still be read.
	Lasts context.Context
	// Shallow, if set before the first read, keeps to the first window.
	Shallow bool
	// rest is what Read has left of a piece.
	rest []byte

	mu                 sync.Mutex
	readable, writable sync.Cond
	arrived            [][]byte
	// credit is what we may still send, and granted what the other end may. owed is yet to be added to that.
	credit, granted, owed int
	// allowed is the window that the other end has.
	allowed       int
	ended, closed bool
	failure       api.Error
}

// NewStream takes over a channel of the connection's, and its requests. cut is what Read fails with if the
// other end does not say why it left. notice must not wait for long.
func (c *Conn) NewStream(channel ssh.Channel, requests <-chan *ssh.Request, cut *api.Error, notice func(string)) *Stream {
	lasts, end := context.WithCancel(context.Background())
	s := &Stream{channel: channel, socket: c.Socket, Lasts: lasts, failure: *cut, credit: firstWindow, granted: firstWindow, allowed: firstWindow}
	s.readable.L, s.writable.L = &s.mu, &s.mu
	// This ends with the channel.
	go func() {
		defer end()
		for request := range requests {
			if request.Type == noticeRequest && notice != nil {
				notice(string(request.Payload))
			} else if !s.take(request) {
				channel.Close()
			}
			_ = request.Reply(false, nil)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.closed = true
		s.readable.Broadcast()
		s.writable.Broadcast()
	}()
	return s
}

// take reports whether the other end has kept to its window.
func (s *Stream) take(request *ssh.Request) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch payload := request.Payload; {
	case s.granted < 0:
	case request.Type == dataRequest && len(payload) > 0 && !s.ended:
		if s.granted -= len(payload) + pieceCost; s.granted < 0 {
			s.closed = true
			s.readable.Signal()
			return false
		}
		s.arrived = append(s.arrived, payload)
		s.readable.Signal()
	case request.Type == creditRequest && len(payload) == 4:
		s.credit += int(binary.BigEndian.Uint32(payload))
		s.writable.Signal()
	case request.Type == endRequest:
		s.ended = true
		s.readable.Signal()
	case request.Type == failureRequest && !s.closed:
		_ = json.Unmarshal(payload, &s.failure)
	}
	return true
}

// Next returns the next bytes that arrive, without copying them. It gives io.EOF
// only if the other end called CloseWrite.
func (s *Stream) Next() (piece []byte, err error) {
	if len(s.rest) > 0 {
		piece, s.rest = s.rest, nil
		return piece, nil
	}
	piece, credit, err := s.await()
	if credit > 0 {
		// If this fails the channel has closed, which a later call says.
		_ = s.send(creditRequest, binary.BigEndian.AppendUint32(nil, uint32(credit)))
	}
	return piece, err
}

// await returns a piece, and the credit that is due once there is enough to be worth a packet.
func (s *Stream) await() (piece []byte, credit int, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.arrived) == 0 {
		if s.ended {
			return nil, 0, io.EOF
		} else if s.closed {
			return nil, 0, &s.failure
		}
		s.readable.Wait()
	}
	piece, s.arrived[0], s.arrived = s.arrived[0], nil, s.arrived[1:]
	if s.owed += len(piece) + pieceCost; s.owed >= s.allowed/4 && !s.closed {
		if !s.Shallow {
			s.owed, s.allowed = s.owed+window-s.allowed, window
		}
		credit, s.granted, s.owed = s.owed, s.granted+s.owed, 0
	}
	return piece, credit, nil
}

func (s *Stream) Read(buf []byte) (int, error) {
	piece, err := s.Next()
	n := copy(buf, piece)
	s.rest = piece[n:]
	return n, err
}

func (s *Stream) Write(data []byte) (sent int, err error) {
	for sent < len(data) {
		piece := data[sent:min(sent+maxPiece, len(data))]
		if !s.spend(len(piece) + pieceCost) {
			return sent, io.EOF
		} else if err := s.send(dataRequest, piece); err != nil {
			return sent, err
		}
		sent += len(piece)
	}
	return sent, nil
}

// spend waits for credit, unless the channel closes.
func (s *Stream) spend(cost int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.credit < cost && !s.closed {
		s.writable.Wait()
	}
	s.credit -= cost
	return !s.closed
}

// Stalled is how long the connection's writes have waited for the link, and not for their readers.
func (s *Stream) Stalled() time.Duration { return s.socket.Stalled() }

func (s *Stream) send(kind string, payload []byte) error {
	_, err := s.channel.SendRequest(kind, false, payload)
	return err
}

// CloseWrite ends this direction alone.
func (s *Stream) CloseWrite() error { return s.send(endRequest, nil) }

// Close ends both directions. A read or a write that waits is freed once the other end has heard.
func (s *Stream) Close() error { return s.channel.Close() }

// Notice sends a remark for a person.
func (s *Stream) Notice(remark string) { _ = s.send(noticeRequest, []byte(remark)) }

// Fail tells the other end why the stream is about to be closed.
func (s *Stream) Fail(why error) {
	encoded, _ := json.Marshal(api.AsError(why))
	_ = s.send(failureRequest, encoded)
}

package transport

import (
	"encoding/json"
	"io"

	"golang.org/x/crypto/ssh"

	"ibeji/internal/api"
)

// The requests on a StreamChannel.
const (
	// endRequest comes before an end of file. Without it, a cut would read as one.
	endRequest     = "end@ibeji"
	noticeRequest  = "notice@ibeji"
	failureRequest = "failure@ibeji"
)

// Stream is either end of a StreamChannel.
type Stream struct {
	ssh.Channel
	// Closed is closed once the channel is. What had arrived can still be read.
	Closed <-chan struct{}
	ended  chan struct{}
	// failure may be read after Closed.
	failure api.Error
}

// NewStream takes over a channel's requests. cut is what Read fails with if the
// other end does not say why it left. notice must not wait for long.
func NewStream(channel ssh.Channel, requests <-chan *ssh.Request, cut *api.Error, notice func(string)) *Stream {
	closed := make(chan struct{})
	s := &Stream{Channel: channel, Closed: closed, ended: make(chan struct{}), failure: *cut}
	// This ends with the channel.
	go func() {
		defer close(closed)
		for request := range requests {
			switch {
			case request.Type == failureRequest:
				_ = json.Unmarshal(request.Payload, &s.failure)
			case request.Type == noticeRequest && notice != nil:
				notice(string(request.Payload))
			case request.Type == endRequest && !s.hasEnded():
				close(s.ended)
			}
			_ = request.Reply(false, nil)
		}
	}()
	return s
}

func (s *Stream) hasEnded() bool {
	select {
	case <-s.ended:
		return true
	default:
		return false
	}
}

// Read gives io.EOF only if the other end called CloseWrite.
func (s *Stream) Read(buf []byte) (int, error) {
	n, err := s.Channel.Read(buf)
	if err == nil {
		return n, nil
	}
	select {
	case <-s.ended:
	case <-s.Closed:
	}
	if s.hasEnded() {
		return n, io.EOF
	}
	return n, &s.failure
}

// CloseWrite ends this direction alone.
func (s *Stream) CloseWrite() error {
	if _, err := s.SendRequest(endRequest, false, nil); err != nil {
		return err
	}
	return s.Channel.CloseWrite()
}

// Notice sends a remark for a person.
func (s *Stream) Notice(remark string) { _, _ = s.SendRequest(noticeRequest, false, []byte(remark)) }

// Fail tells the other end why the stream is about to be closed.
func (s *Stream) Fail(why error) {
	encoded, _ := json.Marshal(api.AsError(why))
	_, _ = s.SendRequest(failureRequest, false, encoded)
}

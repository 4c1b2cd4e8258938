package client

import (
	"cmp"
	"context"
	"encoding/json"
	"io"

	"golang.org/x/crypto/ssh"

	"ibeji/internal/api"
	"ibeji/internal/transport"
)

// Stream makes a call on the twin that is a plain stream of bytes each way, on the
// bulk connection. Reading it ends with the call's error, and never with io.EOF.
func (l *Link) Stream(ctx context.Context, header api.Header) (io.ReadWriteCloser, error) {
	p, err := l.await(ctx)
	if err != nil {
		return nil, err
	}
	opening, err := json.Marshal(header)
	if err != nil {
		return nil, err
	}
	channel, requests, err := cmp.Or(l.find(forBulk), p).OpenChannel(transport.StreamChannel, opening)
	if err != nil {
		return nil, lost(p.with.Name)
	}
	s := &stream{Channel: channel, failure: lost(p.with.Name), closed: make(chan struct{})}
	go func() {
		defer close(s.closed)
		for request := range requests {
			if request.Type == transport.FailureRequest {
				_ = json.Unmarshal(request.Payload, s.failure)
			}
			_ = request.Reply(false, nil)
		}
	}()
	return s, nil
}

type stream struct {
	ssh.Channel
	// failure may be read once closed is.
	failure *api.Error
	closed  chan struct{}
}

func (s *stream) Read(buf []byte) (int, error) {
	n, err := s.Channel.Read(buf)
	if err != nil {
		s.Close()
		<-s.closed
		err = s.failure
	}
	return n, err
}

package sshd

import (
	"context"
	"encoding/json"
	"io"

	"golang.org/x/crypto/ssh"

	"ibeji/internal/api"
	"ibeji/internal/transport"
)

// serveStream serves a call that has the channel's bytes to itself. A handler that
// returns may leave a read of them behind, which ends as the channel is closed.
func serveStream(ctx context.Context, channel ssh.Channel, requests <-chan *ssh.Request, opening []byte, handle api.Handler) {
	ctx, leave := context.WithCancelCause(ctx)
	defer leave(nil)
	go func() {
		ssh.DiscardRequests(requests)
		leave(api.ErrCallerLeft)
	}()
	var header api.Header
	err := json.Unmarshal(opening, &header)
	if err == nil {
		_, err = handle(ctx, header, api.Streams{
			Input: channel, Stdout: channel, Stderr: io.Discard,
			Notice: func(string) {}, Event: func(json.RawMessage) error { return nil }, Controls: api.NewMailbox(),
		})
	}
	if err != nil {
		failure, _ := json.Marshal(api.AsError(err))
		_, _ = channel.SendRequest(transport.FailureRequest, false, failure)
	}
}

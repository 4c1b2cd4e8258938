package sshd

import (
	"context"
	"encoding/json"
	"math"

	"golang.org/x/crypto/ssh"

	"ibeji/internal/api"
	"ibeji/internal/text"
)

// forwardChannel is what `ssh -L` and `-D` open for each connection.
const forwardChannel = "direct-tcpip"

// forwarded is a channel that is accepted only once the handler has connected.
type forwarded struct{ ssh.Channel }

// serveForward turns a stock client's forwarded connection into a call of api.Forward.
// Until it is accepted the client cannot withdraw it, so a prompt ends only with the connection.
func serveForward(ctx context.Context, offered ssh.NewChannel, handle api.Handler) {
	var target struct {
		Host       string
		Port       uint32
		Origin     string
		OriginPort uint32
	}
	if ssh.Unmarshal(offered.ExtraData(), &target) != nil || target.Port > math.MaxUint16 {
		_ = offered.Reject(ssh.ConnectionFailed, "the request is malformed")
		return
	}
	ctx, leave := context.WithCancelCause(ctx)
	defer leave(nil)
	var channel forwarded
	streams := api.BytesOnly(&channel)
	streams.Event = func(json.RawMessage) error {
		accepted, requests, err := offered.Accept()
		if err != nil {
			return api.ErrCallerLeft
		}
		channel.Channel = accepted
		// This ends with the channel.
		go func() {
			ssh.DiscardRequests(requests)
			leave(api.ErrCallerLeft)
		}()
		return nil
	}
	_, err := handle(ctx, api.Forward.Header("ssh", "", api.PortRequest{Host: target.Host, Port: uint16(target.Port)}), streams)
	if channel.Channel != nil {
		channel.Close()
		return
	}
	reason := ssh.Prohibited
	if api.Is(err, api.NotFound) {
		reason = ssh.ConnectionFailed
	}
	failure := api.AsError(err)
	_ = offered.Reject(reason, text.Visible("ibeji: "+string(failure.Code)+": "+failure.Message))
}

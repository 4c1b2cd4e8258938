package client

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"golang.org/x/crypto/ssh"

	"ibeji/internal/api"
	"ibeji/internal/transport"
)

// maxOpening is how much of a call travels with the opening of its channel,
// which lets a command cost one round trip.
const maxOpening = 16 << 10

// Call makes a call on the twin. It never tries twice: a call that was cut off
// may have begun.
func (l *Link) Call(ctx context.Context, header api.Header, streams api.Streams) (json.RawMessage, error) {
	began := time.Now()
	p, err := l.awaitWithin(ctx, &header.Timeout)
	if err != nil {
		return nil, err
	}
	if header.Patience > 0 {
		header.Patience = max(header.Patience-api.Duration(time.Since(began)), 1)
	}
	frame, err := header.Frame()
	if err != nil {
		return nil, err
	}
	cut := api.Errorf(api.Unreachable, "the link to %s was lost during the call, so its outcome is unknown", p.with.Name).
		Hintf("`ibeji trace` on %s shows how far it got", p.with.Name)
	cut.Cut = true
	opening := min(len(frame), maxOpening)
	channel, requests, err := p.OpenChannel(transport.CallChannel, frame[:opening])
	if refused, ok := errors.AsType[*ssh.OpenChannelError](err); ok {
		return nil, turnedAway(p.with.Name, refused)
	} else if err != nil {
		return nil, cut
	}
	stream := p.NewStream(channel, requests, cut, nil)
	stream.Shallow = header.OnScreen
	// If this fails, so does the conversation.
	_, _ = stream.Write(frame[opening:])
	reply, err := api.Converse(ctx, stream, streams)
	if errors.Is(err, api.ErrCut) {
		return nil, cut
	}
	return reply, err
}

func turnedAway(machine string, refused *ssh.OpenChannelError) error {
	return api.Errorf(api.Busy, "%s turned the call away: %s", machine, refused.Message).Hintf("try again in a moment")
}

// awaitWithin takes the wait for the link out of a call's time, if it has a limit.
func (l *Link) awaitWithin(ctx context.Context, timeout *api.Duration) (*peer, error) {
	if *timeout == 0 {
		return l.await(ctx)
	}
	name, _ := l.Resolve("")
	deadline := time.Now().Add(time.Duration(*timeout))
	ctx, cancel := context.WithDeadlineCause(ctx, deadline,
		api.Errorf(api.Deadline, "%s could not be reached in the %s allowed, so nothing ran", name, *timeout).Hintf("see `ibeji devices`"))
	defer cancel()
	p, err := l.await(ctx)
	*timeout = api.Duration(max(time.Until(deadline), 1))
	return p, err
}

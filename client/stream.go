package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"golang.org/x/crypto/ssh"

	"ibeji/internal/api"
	"ibeji/internal/transport"
)

// Stream makes a call on the twin that is a plain stream of bytes each way, on the
// bulk connection. If the call fails, so does reading, with its error.
func (l *Link) Stream(ctx context.Context, header api.Header, notice func(string)) (*transport.Stream, error) {
	p, err := l.await(ctx)
	if err != nil {
		return nil, err
	}
	opening, err := json.Marshal(header)
	if err != nil {
		return nil, err
	} else if len(opening) > api.MaxSources {
		return nil, api.ErrManySources
	}
	p = cmp.Or(l.find(forBulk), p)
	channel, requests, err := p.OpenChannel(transport.StreamChannel, opening)
	if refused, ok := errors.AsType[*ssh.OpenChannelError](err); ok {
		return nil, turnedAway(p.with.Name, refused)
	} else if err != nil {
		return nil, lost(p.with.Name)
	}
	return p.NewStream(channel, requests, lost(p.with.Name), notice), nil
}

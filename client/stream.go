package client

import (
	"cmp"
	"context"
	"encoding/json"

	"ibeji/internal/api"
	"ibeji/internal/transport"
)

// maxStreamOpening keeps well inside what one SSH packet can hold.
const maxStreamOpening = 128 << 10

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
	} else if len(opening) > maxStreamOpening {
		return nil, api.Errorf(api.Usage, "the request names more than 128 KiB of paths").Hintf("name their folder, or fewer at a time")
	}
	channel, requests, err := cmp.Or(l.find(forBulk), p).OpenChannel(transport.StreamChannel, opening)
	if err != nil {
		return nil, lost(p.with.Name)
	}
	return transport.NewStream(channel, requests, lost(p.with.Name), notice), nil
}

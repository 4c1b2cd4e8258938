package sshd

import (
	"context"
	"encoding/json"

	"ibeji/internal/api"
	"ibeji/internal/transport"
)

// serveStream serves a call that has the channel's bytes to itself. A handler that
// returns may leave a read of them behind, which ends as the channel is closed.
func serveStream(ctx context.Context, stream *transport.Stream, opening []byte, handle api.Handler) {
	ctx, leave := context.WithCancelCause(ctx)
	defer leave(nil)
	defer context.AfterFunc(stream.Lasts, func() { leave(api.ErrCallerLeft) })()
	var header api.Header
	err := json.Unmarshal(opening, &header)
	if err == nil {
		streams := api.BytesOnly(stream)
		streams.Notice = stream.Notice
		_, err = handle(ctx, header, streams)
	}
	if err != nil {
		stream.Fail(err)
	}
}

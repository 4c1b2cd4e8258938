// Package sftpd serves SFTP, for sftp, scp and sshfs. Each path is judged by package
// place, and all but the reading of open paths passes the gate again.
package sftpd

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/pkg/sftp"

	"ibeji/internal/op"
	"ibeji/internal/place"
)

// maxRead stays under the library's limit for a packet, less its header.
const maxRead = 255 << 10

// session is one client's. The library calls it from one goroutine, and its files from many.
type session struct {
	ctx     context.Context
	call    op.Call
	places  *place.Map
	modes   *modeTap
	answers []answer
	names   map[string]string

	mu   sync.Mutex
	open []*file
}

// Serve returns once the client has finished, or ctx ends.
func Serve(ctx context.Context, call op.Call, places *place.Map) error {
	s := &session{ctx: ctx, call: call, places: places, modes: newModeTap(call.Input, places.Home), names: map[string]string{}}
	server := sftp.NewRequestServer(connection{s}, sftp.Handlers{FileGet: s, FilePut: s, FileCmd: s, FileList: s},
		sftp.WithStartDirectory(places.Home), sftp.WithRSMaxTxPacket(maxRead))
	served := make(chan error, 1)
	// Nothing can interrupt its read, which ends as the caller closes the channel.
	go func() { served <- server.Serve() }()
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case err := <-served:
		if errors.Is(err, io.EOF) {
			return nil
		}
		return err
	}
}

// connection stops carrying once the session's leave has ended. The channel is not its to
// close: the exit status has to go first, or scp fails after a good copy.
type connection struct{ *session }

func (c connection) Read(buf []byte) (int, error) {
	n, err := c.modes.Read(buf)
	if c.ctx.Err() != nil {
		return 0, context.Cause(c.ctx)
	}
	return n, err
}

func (c connection) Write(data []byte) (int, error) {
	if c.ctx.Err() != nil {
		return 0, context.Cause(c.ctx)
	}
	return c.call.Stdout.Write(data)
}

func (connection) Close() error { return nil }

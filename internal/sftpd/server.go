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
	tap     *tap
	answers []answer
	// listed has the open folders that were listed, apart from those inside another.
	listed []string
	names  map[string]string

	mu sync.Mutex
	// open has the files behind handles, and opened counts all that there have been.
	open   map[string]*file
	opened int
	// listings counts the folders that are open, and entries what they hold.
	listings, entries int
}

// Serve returns once the client has finished, or ctx ends.
func Serve(ctx context.Context, call op.Call, places *place.Map) error {
	s := &session{ctx: ctx, call: call, places: places, tap: newTap(ctx, call.Input, call.Stdout, places.Home), names: map[string]string{}, open: map[string]*file{}}
	server := sftp.NewRequestServer(s.tap, sftp.Handlers{FileGet: s, FilePut: s, FileCmd: s, FileList: s},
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

package sshd

import (
	"bytes"
	"context"
	"io"
	"sync/atomic"

	"golang.org/x/crypto/ssh"

	"ibeji/internal/api"
	"ibeji/internal/transport"
)

// keepalive is a request that every client answers, if only to refuse it, and so shows that it is there.
const keepalive = "keepalive@openssh.com"

// serveCall serves a call in frames. A large request counts against its machine until the call ends.
func (s *Server) serveCall(ctx context.Context, call *callChannel, opening []byte, machine string) {
	var release func()
	defer func() {
		if release != nil {
			release()
		}
	}()
	api.ServeWithin(ctx, io.MultiReader(bytes.NewReader(opening), call), call, func(size int) (err error) {
		release, err = s.takeRequest(machine, size)
		return err
	}, s.Calls.Remote(machine))
}

// callChannel tells a caller that left from a link that was lost. The channel ends alike for both.
type callChannel struct {
	*transport.Stream
	conn   ssh.Conn
	closed atomic.Bool
}

func (c *callChannel) Read(buf []byte) (int, error) {
	n, err := c.Stream.Read(buf)
	if err != nil && !c.closed.Load() {
		if _, _, lost := c.conn.SendRequest(keepalive, true, nil); lost != nil {
			return n, api.ErrLinkLost
		}
	}
	return n, err
}

func (c *callChannel) Close() error {
	c.closed.Store(true)
	return c.Stream.Close()
}

package sshd

import (
	"context"
	"sync"

	"golang.org/x/crypto/ssh"

	"ibeji/internal/transport"
	"ibeji/pair"
)

const notPaired = "this machine has not paired with yours"

// servePairing offers one pairing channel, and nothing else.
func (s *Server) servePairing(window context.Context, conn *transport.Conn) {
	defer context.AfterFunc(window, func() { conn.Close() })()
	go ssh.DiscardRequests(conn.Requests)
	var responding sync.WaitGroup
	defer responding.Wait()
	opened := false
	for offered := range conn.Channels {
		if opened || offered.ChannelType() != transport.PairChannel {
			_ = offered.Reject(ssh.Prohibited, notPaired)
		} else if channel, requests, err := offered.Accept(); err == nil {
			opened = true
			responding.Go(func() {
				defer survive("a pairing")
				s.Pairer.Respond(conn, channel, requests)
			})
		}
	}
}

// serveJoiner answers one try at a code, and nothing else.
func (s *Server) serveJoiner(ctx context.Context, conn *transport.Conn) {
	ctx, cancel := context.WithTimeout(ctx, pair.JoinTime)
	defer cancel()
	context.AfterFunc(ctx, func() { conn.Close() })
	var answering sync.WaitGroup
	defer answering.Wait()
	answering.Go(func() {
		tried := false
		for request := range conn.Requests {
			if request.Type != transport.JoinRequest || tried {
				_ = request.Reply(false, nil)
			} else {
				tried = true
				_ = request.Reply(true, s.Invites.Respond(conn, request.Payload))
			}
		}
	})
	for offered := range conn.Channels {
		_ = offered.Reject(ssh.Prohibited, notPaired)
	}
}

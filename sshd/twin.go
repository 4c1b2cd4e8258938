package sshd

import (
	"context"
	"encoding/json"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"

	"ibeji/internal/api"
	"ibeji/internal/transport"
	"ibeji/pair"
)

const (
	// farewellTime lets calls that are being stopped tell their callers why.
	farewellTime = 3 * time.Second
	// guestSilence is how long a guest's dead connection goes unnoticed.
	guestSilence = 10 * time.Second
)

// ServeTwin serves a connection with the twin, or from a guest, until it, ctx or the pairing ends.
// SSH lets either end open channels, so this serves the connections that we
// dialled too, and one connection carries calls both ways.
func (s *Server) ServeTwin(ctx context.Context, conn *transport.Conn, with pair.Pairing) {
	ctx, stop := context.WithCancelCause(ctx)
	defer context.AfterFunc(with.Lasts, func() { stop(whyEnded(with)) })()
	var loops, handlers sync.WaitGroup
	loops.Go(func() { s.answerRequests(conn, with) })

	var open atomic.Int64
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case offered, ok := <-conn.Channels:
			if !ok {
				stop(api.ErrLinkLost)
			} else if release, err := s.takeChannel(with.Name, open.Load()); err != nil {
				_ = offered.Reject(ssh.ResourceShortage, err.Error())
			} else {
				open.Add(1)
				handlers.Go(func() {
					defer release()
					defer open.Add(-1)
					defer survive("a channel")
					s.serveChannel(ctx, conn, offered, with.Name)
				})
			}
		}
	}

	loops.Go(func() {
		for offered := range conn.Channels {
			_ = offered.Reject(ssh.ConnectionFailed, "the connection is ending")
		}
	})
	overdue := time.AfterFunc(farewellTime, func() { conn.Close() })
	handlers.Wait()
	overdue.Stop()
	conn.Close()
	loops.Wait()
}

func isGuest(with pair.Pairing) bool { return api.Asker(with.Name).Guest() != "" }

func whyEnded(with pair.Pairing) error {
	if isGuest(with) {
		return api.ErrInviteEnded
	}
	return api.Errorf(api.NotPaired, "the pairing has ended").Hintf("run `ibeji pair` on both machines")
}

// answerRequests must never wait: requests that pile up stall the whole connection.
func (s *Server) answerRequests(conn *transport.Conn, with pair.Pairing) {
	for request := range conn.Requests {
		if request.Type == "tcpip-forward" || request.Type == "streamlocal-forward@openssh.com" {
			s.Calls.NotOffered(with.Name, request.Type)
		}
		switch {
		case !isGuest(with):
			_ = request.Reply(s.Link.Request(conn, with, request))
		case request.Type == transport.HelloRequest:
			// A guest's connection is no part of the link, and carries no call of ours.
			conn.Socket.ExpectTraffic(guestSilence)
			hello, _ := json.Marshal(s.Invites.Hello().ForStrangers())
			_ = request.Reply(true, hello)
		default:
			_ = request.Reply(false, nil)
		}
	}
}

func (s *Server) serveChannel(ctx context.Context, conn *transport.Conn, offered ssh.NewChannel, machine string) {
	kind := offered.ChannelType()
	if kind == forwardChannel {
		serveForward(ctx, offered, s.Calls.Remote(machine))
		return
	}
	if !slices.Contains([]string{"session", transport.CallChannel, transport.StreamChannel, transport.CarryChannel}, kind) {
		// A former twin that waits to pair anew keeps knocking.
		if kind != transport.PairChannel {
			s.Calls.NotOffered(machine, kind)
		}
		_ = offered.Reject(ssh.Prohibited, "ibeji does not offer this")
		return
	}
	// Accepting comes before any prompt: until then, a caller's leaving goes unseen.
	channel, requests, err := offered.Accept()
	if err != nil {
		return
	}
	defer channel.Close()
	switch kind {
	case "session":
		serveSession(ctx, channel, requests, machine, s.Calls)
	case transport.StreamChannel:
		serveStream(ctx, conn.NewStream(channel, requests, api.ErrCallerLeft, nil), offered.ExtraData(), s.Calls.Remote(machine))
	case transport.CallChannel:
		s.serveCall(ctx, &callChannel{Stream: conn.NewStream(channel, requests, api.ErrCallerLeft, nil), conn: conn}, offered.ExtraData(), machine)
	default:
		// A carried connection authenticates like any other.
		go ssh.DiscardRequests(requests)
		s.serveSocket(ctx, carried{Channel: channel})
	}
}

// carried lets a channel stand where a socket is wanted. Nothing sets deadlines
// on it: it ends with the link that carries it.
type carried struct{ ssh.Channel }

func (carried) LocalAddr() net.Addr              { return &net.UnixAddr{Net: "carried"} }
func (carried) RemoteAddr() net.Addr             { return &net.UnixAddr{Net: "carried"} }
func (carried) SetDeadline(time.Time) error      { return nil }
func (carried) SetReadDeadline(time.Time) error  { return nil }
func (carried) SetWriteDeadline(time.Time) error { return nil }

// Package sshd is the restricted SSH server. It establishes who is there, and
// turns what they ask into calls. What is allowed is for the gate to say.
package sshd

import (
	"context"
	"log/slog"
	"net"
	"runtime/debug"
	"sync"

	"golang.org/x/crypto/ssh"

	"ibeji/internal/api"
	"ibeji/internal/lan"
	"ibeji/internal/quota"
	"ibeji/internal/transport"
	"ibeji/pair"
)

// Server serves the twin and guests, and strangers who come to pair or with a code.
type Server struct {
	Identity ssh.Signer
	Trust    *pair.Trust
	Pairer   *pair.Pairer
	Invites  *pair.Invites
	Calls    Calls
	Link     Link

	lobby quota.Lobby
	held  quota.Ledger
}

// Calls is the way to the gate.
type Calls interface {
	Remote(machine string) api.Handler
	NotOffered(machine, request string)
}

// Link answers the global requests that keep two daemons in touch.
type Link interface {
	Request(conn *transport.Conn, with pair.Pairing, request *ssh.Request) (ok bool, reply []byte)
}

// Serve accepts connections until ctx ends, and then waits for them to finish.
func (s *Server) Serve(ctx context.Context, listener net.Listener) {
	var serving sync.WaitGroup
	defer serving.Wait()
	defer context.AfterFunc(ctx, func() { listener.Close() })()
	transport.Accept(listener, func(socket net.Conn) {
		if !lan.IsLocal(lan.AddrPort(socket.RemoteAddr()).Addr()) {
			socket.Close()
			return
		}
		serving.Go(func() { s.serveSocket(ctx, socket) })
	})
}

func (s *Server) serveSocket(ctx context.Context, socket net.Conn) {
	defer socket.Close()
	defer survive("a connection")
	s.lobby.Enter(socket)
	defer s.lobby.Leave(socket)
	conn, who, err := s.handshake(ctx, socket)
	if err != nil {
		return
	}
	if who.joins {
		s.serveJoiner(ctx, conn)
		return
	} else if who.window != nil {
		s.servePairing(who.window, conn)
		return
	}
	release, err := s.held.Take(connections, who.pairing.Name, 1)
	if err != nil {
		turnAway(ctx, conn, err)
		return
	}
	defer release()
	s.lobby.Leave(socket)
	s.ServeTwin(ctx, conn, who.pairing)
}

// turnAway answers the first channel, since that is a refusal which stock ssh shows.
func turnAway(ctx context.Context, conn *transport.Conn, why error) {
	ctx, cancel := context.WithTimeout(ctx, transport.HandshakeTime)
	defer cancel()
	context.AfterFunc(ctx, func() { conn.Close() })
	go ssh.DiscardRequests(conn.Requests)
	for offered := range conn.Channels {
		_ = offered.Reject(ssh.ResourceShortage, why.Error())
	}
}

// survive keeps a fault in serving one thing from taking the daemon down.
func survive(what string) {
	if fault := recover(); fault != nil {
		slog.Error("panic while serving "+what, "panic", fault, "stack", string(debug.Stack()))
	}
}

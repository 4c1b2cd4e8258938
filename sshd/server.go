// Package sshd is the restricted SSH server. It establishes who is there, and
// turns what they ask into calls. What is allowed is for the gate to say.
package sshd

import (
	"context"
	"errors"
	"net"
	"sync"

	"golang.org/x/crypto/ssh"

	"ibeji/internal/api"
	"ibeji/internal/lan"
	"ibeji/internal/quota"
	"ibeji/internal/transport"
	"ibeji/pair"
)

// banner starts as it does because stock ssh tells only servers so named that
// its output has closed. Otherwise `ssh twin yes | head` would never end.
const banner = "SSH-2.0-OpenSSH_compatible_ibeji"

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
		s.serveStranger(who.window, conn)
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

// visitor is the twin or a guest, or else a stranger who joins, or may stay while the window is open.
type visitor struct {
	key     ssh.PublicKey
	pairing pair.Pairing
	window  context.Context
	joins   bool
}

func (s *Server) identify(user string, key ssh.PublicKey) (visitor, error) {
	if user == transport.JoinUser && s.Invites.Hears() {
		return visitor{key: key, joins: true}, nil
	} else if user == transport.JoinUser {
		return visitor{}, errUnknown
	}
	if pairing, ok := s.Trust.Current(); ok && transport.SameKey(key, pairing.Key) {
		return visitor{key: key, pairing: pairing}, nil
	}
	if window, open := s.Pairer.Window(); open && user == transport.PairUser && !transport.SameKey(key, s.Identity.PublicKey()) {
		return visitor{key: key, window: window}, nil
	}
	if guest, ok := s.Invites.Guest(key); ok && user != transport.PairUser {
		return visitor{key: key, pairing: guest}, nil
	}
	return visitor{}, errUnknown
}

var errUnknown = errors.New("unknown key")

func (s *Server) handshake(ctx context.Context, raw net.Conn) (*transport.Conn, visitor, error) {
	ctx, cancel := context.WithTimeout(ctx, transport.HandshakeTime)
	defer cancel()
	defer context.AfterFunc(ctx, func() { raw.Close() })()

	var who visitor
	config := &ssh.ServerConfig{
		Config:                  transport.Algorithms(),
		ServerVersion:           banner,
		PublicKeyAuthAlgorithms: []string{ssh.KeyAlgoED25519},
		// This runs for keys that are merely offered, so it must decide nothing.
		PublicKeyCallback: func(meta ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
			_, err := s.identify(meta.User(), key)
			return &ssh.Permissions{}, err
		},
		VerifiedPublicKeyCallback: func(meta ssh.ConnMetadata, key ssh.PublicKey, granted *ssh.Permissions, _ string) (_ *ssh.Permissions, err error) {
			who, err = s.identify(meta.User(), key)
			return granted, err
		},
	}
	config.AddHostKey(s.Identity)
	socket := transport.NewSocket(raw)
	conn, channels, requests, err := ssh.NewServerConn(socket, config)
	if err != nil {
		return nil, visitor{}, err
	}
	return &transport.Conn{Conn: conn, Channels: channels, Requests: requests, Socket: socket, PeerKey: who.key}, who, nil
}

// serveStranger offers one pairing channel, and nothing else.
func (s *Server) serveStranger(window context.Context, conn *transport.Conn) {
	defer context.AfterFunc(window, func() { conn.Close() })()
	go ssh.DiscardRequests(conn.Requests)
	var responding sync.WaitGroup
	defer responding.Wait()
	opened := false
	for offered := range conn.Channels {
		if opened || offered.ChannelType() != transport.PairChannel {
			_ = offered.Reject(ssh.Prohibited, "this machine has not paired with yours")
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
		_ = offered.Reject(ssh.Prohibited, "this machine has not paired with yours")
	}
}

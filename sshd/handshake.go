package sshd

import (
	"context"
	"errors"
	"net"

	"golang.org/x/crypto/ssh"

	"ibeji/internal/transport"
	"ibeji/pair"
)

// banner starts as it does because stock ssh tells only servers so named that
// its output has closed. Otherwise `ssh twin yes | head` would never end.
const banner = "SSH-2.0-OpenSSH_compatible_ibeji"

var errUnknown = errors.New("unknown key")

// visitor is whoever has proved to hold key. Just one of the other fields is set.
type visitor struct {
	key ssh.PublicKey
	// pairing is for the twin or a guest.
	pairing pair.Pairing
	// window is for a stranger who comes to pair, and may stay until it ends.
	window context.Context
	// joins is for a stranger who comes with a code.
	joins bool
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

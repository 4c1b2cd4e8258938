// Package transport is what both ends of ibeji's SSH connections agree on:
// algorithms, channel names, the hello, and how a dead connection is noticed.
package transport

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"ibeji/internal/lan"
)

// ibeji's own channel types. Either end of a link may open all but the last.
const (
	// CallChannel carries one call. Its first bytes come with the opening.
	CallChannel = "call@ibeji"
	// StreamChannel carries one call whose input and output are the channel's own
	// bytes, for bulk data. Its header comes with the opening. See Stream.
	StreamChannel = "stream@ibeji"
	// CarryChannel carries a whole SSH connection to the other end's server.
	CarryChannel = "ssh@ibeji"
	// PairChannel is the only one that a stranger can open.
	PairChannel = "pair@ibeji"
)

// ibeji's own global requests.
const (
	// HelloRequest makes a connection a link, and is then its heartbeat.
	HelloRequest = "hello@ibeji"
	// GoodbyeRequest says that the sender has unpaired.
	GoodbyeRequest = "goodbye@ibeji"
	// JoinRequest offers proof of an invite's code. It is all that a stranger who comes as JoinUser can send.
	JoinRequest = "join@ibeji"
)

// The user name says what a connection is for. The key says who it is.
const (
	LinkUser = "ibeji"
	PairUser = "ibeji-pair"
	JoinUser = "ibeji-join"
)

// HandshakeTime bounds a handshake, authentication included.
const HandshakeTime = 10 * time.Second

// Algorithms leaves out chacha20, which stock ssh prefers and Go runs slowly.
func Algorithms() ssh.Config {
	return ssh.Config{
		KeyExchanges: []string{ssh.KeyExchangeMLKEM768X25519, ssh.KeyExchangeCurve25519},
		Ciphers:      []string{ssh.CipherAES128GCM, ssh.CipherAES256GCM},
		MACs:         []string{ssh.HMACSHA256ETM, ssh.HMACSHA512ETM},
	}
}

// Conn is an authenticated connection, whichever end dialled. Its owner must
// drain Channels and Requests.
type Conn struct {
	ssh.Conn
	Channels <-chan ssh.NewChannel
	Requests <-chan *ssh.Request
	Socket   *Socket
	// PeerKey is the key that the other end proved it holds.
	PeerKey ssh.PublicKey
	Dialled bool
}

// Remote is the other end's address, or zero on a carried connection.
func (c *Conn) Remote() netip.AddrPort { return lan.AddrPort(c.RemoteAddr()) }

// Ignore refuses whatever the other end asks, until the connection ends.
func (c *Conn) Ignore() {
	go ssh.DiscardRequests(c.Requests)
	for offered := range c.Channels {
		_ = offered.Reject(ssh.Prohibited, "nothing is offered here")
	}
}

// SameKey compares two public keys.
func SameKey(a, b ssh.PublicKey) bool { return slices.Equal(a.Marshal(), b.Marshal()) }

// The ways in which a dial can fail, other than by the network.
var (
	ErrNotLocal = errors.New("the address is not on a local network")
	ErrSelf     = errors.New("this machine itself answers there")
	ErrWrongKey = errors.New("another key answers there")
	ErrRefused  = errors.New("this machine's key is not accepted there")
)

// DialTCP connects to a local address, and to no other.
func DialTCP(ctx context.Context, address netip.AddrPort) (*net.TCPConn, error) {
	if !lan.IsLocal(address.Addr()) {
		return nil, ErrNotLocal
	}
	var dialer net.Dialer
	return dialer.DialTCP(ctx, "tcp", netip.AddrPort{}, address)
}

// Dial connects as user. The host key must be pinned or, if that is nil, any
// but our own. ctx bounds only the dial and the handshake.
func Dial(ctx context.Context, address netip.AddrPort, user string, own ssh.Signer, pinned ssh.PublicKey) (*Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, HandshakeTime)
	defer cancel()
	tcp, err := DialTCP(ctx, address)
	if err != nil {
		return nil, err
	}
	conn := &Conn{Socket: NewSocket(tcp), Dialled: true}
	config := &ssh.ClientConfig{
		Config:            Algorithms(),
		User:              user,
		Auth:              []ssh.AuthMethod{ssh.PublicKeys(own)},
		HostKeyAlgorithms: []string{ssh.KeyAlgoED25519},
		HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error {
			// This runs again at each re-keying, where the key may not change.
			switch {
			case SameKey(key, own.PublicKey()):
				return ErrSelf
			case pinned == nil:
				pinned = key
			case !SameKey(key, pinned):
				return ErrWrongKey
			}
			return nil
		},
	}
	spare := context.AfterFunc(ctx, func() { tcp.Close() })
	conn.Conn, conn.Channels, conn.Requests, err = ssh.NewClientConn(conn.Socket, address.String(), config)
	switch {
	case !spare():
		return nil, fmt.Errorf("no answer: %w", ctx.Err())
	case err != nil && strings.Contains(err.Error(), "unable to authenticate"):
		// The library has no error value for this.
		return nil, ErrRefused
	case err != nil:
		return nil, err
	}
	conn.PeerKey = pinned
	return conn, nil
}

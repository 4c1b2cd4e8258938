package client

import (
	"context"
	"net"
	"os"
	"syscall"

	"golang.org/x/crypto/ssh"

	"ibeji/internal/transport"
)

func (p *peer) open(kind string, opening []byte) (ssh.Channel, error) {
	channel, requests, err := p.OpenChannel(kind, opening)
	if err == nil {
		go ssh.DiscardRequests(requests)
	}
	return channel, err
}

// Socket is a connection whose descriptor can be passed to another process.
type Socket interface {
	syscall.Conn
	Close() error
}

// SSHSocket returns a fresh connection to the twin's SSH server, for stock ssh:
// direct where we can dial, and otherwise carried by the twin's connection.
func (l *Link) SSHSocket(ctx context.Context) (Socket, error) {
	p, err := l.await(ctx)
	if err != nil {
		return nil, err
	}
	if direct := l.find(dialled); direct != nil {
		ctx, cancel := context.WithTimeout(ctx, roundTime)
		defer cancel()
		if socket, err := transport.DialTCP(ctx, direct.Remote()); err == nil {
			return socket, nil
		}
	}
	near, far, err := socketPair()
	if err != nil {
		return nil, err
	}
	channel, err := p.open(transport.CarryChannel, nil)
	if err != nil {
		near.Close()
		far.Close()
		return nil, lost(p.with.Name)
	}
	l.workers.Go(func() { transport.Splice(near, channel) })
	return far, nil
}

func socketPair() (near net.Conn, far *os.File, err error) {
	// Without the lock, a job that starts meanwhile would inherit both ends.
	syscall.ForkLock.RLock()
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(ends[0])
		syscall.CloseOnExec(ends[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, err
	}
	ours, far := os.NewFile(uintptr(ends[0]), "carried"), os.NewFile(uintptr(ends[1]), "carried")
	defer ours.Close()
	if near, err = net.FileConn(ours); err != nil {
		far.Close()
	}
	return near, far, err
}

package client

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"os"
	"strings"
	"syscall"
	"time"

	"golang.org/x/crypto/ssh"

	"ibeji/internal/api"
	"ibeji/internal/lan"
	"ibeji/internal/transport"
	"ibeji/pair"
)

const (
	// maxOpening is how much of a call travels with the opening of its channel,
	// which lets a command cost one round trip.
	maxOpening = 16 << 10
	// lookTime is how long a listing waits to learn that the twin is there after all.
	lookTime = 1500 * time.Millisecond
)

// Pairing returns whom the link leads to, if anyone.
func (l *Link) Pairing() (pair.Pairing, bool) { return l.options.Trust.Current() }

// Name is that machine's, or empty.
func (l *Link) Name() string {
	pairing, _ := l.Pairing()
	return pairing.Name
}

// Resolve returns the name of the device meant. Empty means the twin.
func (l *Link) Resolve(device string) (string, error) {
	pairing, paired := l.options.Trust.Current()
	switch {
	case !paired:
		return "", api.ErrUnpaired
	case device != "" && !strings.EqualFold(device, pairing.Name):
		return "", api.Errorf(api.NotPaired, "this machine is not paired with %q", device).Hintf("its twin is %s", pairing.Name)
	}
	return pairing.Name, nil
}

// Call makes a call on the twin. It never tries twice: a call that was cut off
// may have begun.
func (l *Link) Call(ctx context.Context, header api.Header, streams api.Streams) (json.RawMessage, error) {
	began := time.Now()
	p, err := l.awaitWithin(ctx, &header.Timeout)
	if err != nil {
		return nil, err
	}
	if header.Patience > 0 {
		header.Patience = max(header.Patience-api.Duration(time.Since(began)), 1)
	}
	frame, err := header.Frame()
	if err != nil {
		return nil, err
	}
	cut := api.Errorf(api.Unreachable, "the link to %s was lost during the call, so its outcome is unknown", p.with.Name).
		Hintf("`ibeji trace` on %s shows how far it got", p.with.Name)
	cut.Cut = true
	opening := min(len(frame), maxOpening)
	channel, requests, err := p.OpenChannel(transport.CallChannel, frame[:opening])
	if refused, ok := errors.AsType[*ssh.OpenChannelError](err); ok {
		return nil, turnedAway(p.with.Name, refused)
	} else if err != nil {
		return nil, cut
	}
	stream := transport.NewStream(channel, requests, cut, nil)
	// If this fails, so does the conversation.
	_, _ = stream.Write(frame[opening:])
	reply, err := api.Converse(ctx, stream, streams)
	if errors.Is(err, api.ErrCut) {
		return nil, cut
	}
	return reply, err
}

func turnedAway(machine string, refused *ssh.OpenChannelError) error {
	return api.Errorf(api.Busy, "%s turned the call away: %s", machine, refused.Message).Hintf("try again in a moment")
}

// awaitWithin takes the wait for the link out of a call's time, if it has a limit.
func (l *Link) awaitWithin(ctx context.Context, timeout *api.Duration) (*peer, error) {
	if *timeout == 0 {
		return l.await(ctx)
	}
	name, _ := l.Resolve("")
	deadline := time.Now().Add(time.Duration(*timeout))
	ctx, cancel := context.WithDeadlineCause(ctx, deadline,
		api.Errorf(api.Deadline, "%s could not be reached in the %s allowed, so nothing ran", name, *timeout).Hintf("see `ibeji devices`"))
	defer cancel()
	p, err := l.await(ctx)
	*timeout = api.Duration(max(time.Until(deadline), 1))
	return p, err
}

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

// Device describes the twin, after a quick try at reaching it if the link is down.
func (l *Link) Device(ctx context.Context) (api.Device, bool) {
	ctx, cancel := context.WithTimeout(ctx, lookTime)
	defer cancel()
	p, _ := l.await(ctx)
	pairing, paired := l.options.Trust.Current()
	if !paired {
		return api.Device{}, false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	device := api.Device{Name: pairing.Name, Addresses: lan.Strings(pairing.Addresses), Status: l.status(), Mode: l.mode, Version: l.version, Hosting: pairing.Hosting, Fingerprint: pairing.Key.Fingerprint()}
	if p != nil {
		for _, each := range l.peers {
			device.RoundTripMS = max(device.RoundTripMS, float64(time.Duration(each.roundTrip.Load()).Microseconds())/1000)
		}
	} else if l.problem != nil {
		device.Problem = api.AsError(l.problem)
	}
	return device, true
}

// Package client keeps the link to the twin: warm, so that a call costs no
// handshake, and self-healing, so that nobody has to think about it.
package client

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"ibeji/internal/api"
	"ibeji/internal/transport"
	"ibeji/pair"
)

const (
	// The pause between rounds of dialling doubles from the first to the longest.
	firstPause   = 100 * time.Millisecond
	longestPause = 3 * time.Second
	// carriedPause applies while the twin's own connection serves both ways.
	carriedPause = 30 * time.Second
	// inboundPatience is how long a call waits for a twin that must dial us.
	inboundPatience = longestPause + roundTime
)

// Options is what a Link needs of the rest of the daemon.
type Options struct {
	Identity ssh.Signer
	Trust    *pair.Trust
	Hello    func() transport.Hello
	Browse   pair.Browser
	// Serve answers the twin on a connection that we dialled, until it ends.
	Serve func(context.Context, *transport.Conn, pair.Pairing)
	// Parted is called when the twin says that it has unpaired.
	Parted func() error
	// Publish must not wait.
	Publish func(api.Event)
}

// Link is the set of live connections with the twin. Each machine dials the other,
// and any connection carries calls both ways, so one that works is enough.
type Link struct {
	options Options
	wake    chan struct{}
	workers sync.WaitGroup

	mu sync.Mutex
	// peers has the newest last.
	peers []*peer
	// problem says why the last round failed, and the other two are what the twin last said.
	problem error
	mode    api.Mode
	version string
	// Rounds are counted, so that a call can wait for one that began after it did.
	begun, ended int
	// urgent is set when a call is waiting on the next round.
	urgent bool
	// changed is closed and replaced whenever any of the above changes.
	changed chan struct{}
}

// New returns a link that does nothing until it is Run.
func New(options Options) *Link {
	return &Link{options: options, wake: make(chan struct{}, 1), changed: make(chan struct{})}
}

// Run keeps a connection of our own dialling, until ctx ends.
func (l *Link) Run(ctx context.Context) {
	pause, failingSince := firstPause, time.Now()
	var browsed time.Time
	for ctx.Err() == nil {
		var retry <-chan time.Time
		if pairing, paired := l.options.Trust.Current(); paired && l.find(dialled) == nil {
			// A twin that stays away is asked for less often: multicast wakes everyone.
			browse := l.beginRound() || time.Since(browsed) >= min(time.Since(failingSince)/4, carriedPause)
			if browse {
				browsed = time.Now()
			}
			if l.endRound(l.connect(ctx, pairing, browse)); l.find(anyPeer) != nil {
				pause = carriedPause
			}
			// A host is dialled again only when something wants it.
			if pairing.Hosting == nil {
				retry, pause = time.After(pause), min(2*pause, longestPause)
			}
		}
		idle := retry == nil || l.find(anyPeer) != nil
		select {
		case <-retry:
		case <-l.wake:
		case <-ctx.Done():
		}
		if idle {
			pause, failingSince = firstPause, time.Now()
		}
	}
}

// Wait returns once every connection has ended. Call it after Run and the server.
func (l *Link) Wait() { l.workers.Wait() }

// Wake has the link dial now, if it has anything to dial.
func (l *Link) Wake() { poke(l.wake) }

func poke(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

func (l *Link) beginRound() (urgent bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.begun++
	urgent, l.urgent = l.urgent, false
	return urgent
}

func (l *Link) endRound(problem error) {
	l.change(func() {
		l.ended = l.begun
		if problem != nil && (l.problem == nil || l.problem.Error() != problem.Error()) {
			slog.Info("cannot dial the twin", "why", problem)
		}
		l.problem = problem
	})
}

// noteIfInbound is called when the twin has just answered on a connection of its dialling.
func (l *Link) noteIfInbound(pairing pair.Pairing) {
	l.mu.Lock()
	cannotDial := l.problem != nil && !slices.ContainsFunc(l.peers, dialled)
	l.mu.Unlock()
	if cannotDial {
		l.update(pairing, func(twin pair.Twin) pair.Twin { twin.Inbound = true; return twin })
	}
}

// change applies a change of state, and tells whoever waits for one.
func (l *Link) change(apply func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	status, mode := l.status(), l.mode
	apply()
	close(l.changed)
	l.changed = make(chan struct{})
	if l.status() != status || l.mode != mode {
		slog.Info("link", "status", l.status(), "mode", l.mode)
		l.options.Publish(api.Event{Kind: api.DevicesChanged})
	}
}

func (l *Link) status() api.LinkStatus {
	switch {
	case slices.ContainsFunc(l.peers, anyPeer):
		return api.Live
	case l.problem != nil:
		return api.LinkStatus(api.AsError(l.problem).Code)
	default:
		return api.LinkStatus(api.Unreachable)
	}
}

func (l *Link) update(pairing pair.Pairing, change func(pair.Twin) pair.Twin) {
	changed, err := l.options.Trust.Update(pairing, change)
	if err != nil {
		slog.Warn("saving the twin's addresses", "error", err)
	}
	if changed {
		l.options.Publish(api.Event{Kind: api.DevicesChanged})
	}
}

// anyPeer passes over the connections of a pairing that has ended, which linger a moment.
func anyPeer(p *peer) bool { return p.with.Lasts.Err() == nil && !p.bulk }
func forBulk(p *peer) bool { return p.with.Lasts.Err() == nil && p.bulk }
func dialled(p *peer) bool { return anyPeer(p) && p.Dialled }

// find returns the newest match, which is the least likely to have died unnoticed.
func (l *Link) find(matches func(*peer) bool) *peer {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, p := range slices.Backward(l.peers) {
		if matches(p) {
			return p
		}
	}
	return nil
}

// await returns a live connection, dialling afresh if there is none.
func (l *Link) await(ctx context.Context) (*peer, error) {
	if p := l.find(anyPeer); p != nil {
		return p, nil
	}
	l.mu.Lock()
	wanted := l.begun + 1
	l.urgent = true
	l.mu.Unlock()
	l.Wake()

	for patience := time.After(inboundPatience); ; {
		l.mu.Lock()
		changed, tried, problem := l.changed, l.ended >= wanted, l.problem
		l.mu.Unlock()
		pairing, paired := l.options.Trust.Current()
		if p := l.find(anyPeer); p != nil {
			return p, nil
		} else if !paired {
			return nil, api.ErrUnpaired
		} else if problem == nil {
			problem = lost(pairing.Name)
		}
		if tried && (!pairing.Inbound || !api.Is(problem, api.Unreachable)) {
			return nil, problem
		}
		select {
		case <-changed:
		case <-pairing.Lasts.Done():
		case <-patience:
			return nil, problem
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func lost(name string) *api.Error {
	return api.Errorf(api.Unreachable, "the link to %s is down", name).Hintf("it comes back by itself; `ibeji devices` shows when")
}

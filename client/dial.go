package client

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"sync"
	"syscall"
	"time"

	"ibeji/internal/api"
	"ibeji/internal/transport"
	"ibeji/pair"
)

const (
	// roundTime bounds one round of dialling every address.
	roundTime = 3 * time.Second
	// headStart spares the twin needless handshakes when its last address still works.
	headStart = 150 * time.Millisecond
)

// connect is one round. If it succeeds, the link has a new connection.
func (l *Link) connect(ctx context.Context, pairing pair.Pairing, browse bool) error {
	round, cancel := context.WithTimeout(ctx, roundTime)
	defer cancel()
	conn, err := l.race(round, pairing.Twin, browse)
	if err != nil {
		return err
	}
	// The bulk connection goes first, so that it is there when the link comes up.
	main := &peer{Conn: conn, with: pairing}
	bulk := l.dialBulk(ctx, main)
	// Only the winner says hello, so the twin never picks a connection that we drop.
	if err = l.join(ctx, main); err == nil {
		l.workers.Go(func() { l.keepBulk(ctx, main, bulk) })
	}
	return err
}

// dialBulk adds a bulk connection, which ends with the main one. If it returns nil the link still works.
func (l *Link) dialBulk(ctx context.Context, main *peer) *peer {
	round, cancel := context.WithTimeout(ctx, roundTime)
	defer cancel()
	conn, err := transport.Dial(round, main.Remote(), transport.LinkUser, l.options.Identity, main.with.Key)
	if err != nil {
		return nil
	}
	bulk := &peer{Conn: conn, with: main.with, bulk: true}
	l.workers.Go(func() {
		_ = main.Wait()
		bulk.Close()
	})
	_ = l.join(ctx, bulk)
	return bulk
}

// keepBulk replaces a bulk connection that ends alone, or else typing would wait behind copies.
func (l *Link) keepBulk(ctx context.Context, main, bulk *peer) {
	for pause := longestPause; ; pause = min(2*pause, carriedPause) {
		if bulk != nil {
			_ = bulk.Wait()
		}
		if !api.Sleep(ctx, pause) || l.find(dialled) != main {
			return
		}
		bulk = l.dialBulk(ctx, main)
	}
}

func (l *Link) join(ctx context.Context, p *peer) error {
	l.workers.Go(func() { l.options.Serve(ctx, p.Conn, p.with) })
	p.Socket.ExpectTraffic(silenceLimit)
	if err := l.greet(p); err != nil {
		p.Close()
		return err
	}
	l.update(p.with, func(twin pair.Twin) pair.Twin { return twin.Reached(p.Remote()) })
	l.adopt(p)
	return nil
}

// race tries known and discovered addresses side by side, and returns the first
// at which the pinned key answers. A wrong key only means "try the next".
func (l *Link) race(ctx context.Context, twin pair.Twin, browse bool) (*transport.Conn, error) {
	ctx, finish := context.WithCancel(ctx)
	defer finish()
	var (
		dials    sync.WaitGroup
		mu       sync.Mutex
		winner   *transport.Conn
		failures = map[netip.AddrPort]error{}
	)
	dial := func(address netip.AddrPort) {
		mu.Lock()
		_, tried := failures[address]
		if !tried {
			failures[address] = context.Canceled
		}
		mu.Unlock()
		if tried {
			return
		}
		conn, err := transport.Dial(ctx, address, transport.LinkUser, l.options.Identity, twin.Key)
		mu.Lock()
		defer mu.Unlock()
		if failures[address] = err; err == nil && winner == nil {
			winner = conn
			finish()
		} else if err == nil {
			conn.Close()
			conn.Ignore()
		}
	}

	first := make(chan struct{})
	dials.Go(func() {
		defer close(first)
		if len(twin.Addresses) > 0 {
			dial(twin.Addresses[0])
		}
	})
	select {
	case <-first:
	case <-time.After(headStart):
	}
	for _, address := range twin.Addresses {
		dials.Go(func() { dial(address) })
	}
	if browse && ctx.Err() == nil {
		l.options.Browse(ctx, func(seen pair.Sighting) {
			if seen.ID == twin.Key.ID() {
				for _, address := range seen.Addresses {
					dials.Go(func() { dial(address) })
				}
			}
		})
	}
	dials.Wait()
	if winner != nil {
		return winner, nil
	}
	return nil, explain(twin, failures)
}

// explain says why no address worked.
func explain(twin pair.Twin, failures map[netip.AddrPort]error) error {
	for _, failure := range failures {
		if errors.Is(failure, transport.ErrRefused) && twin.Hosting != nil {
			return api.Errorf(api.NotPaired, "this machine is no longer a guest of %s", twin.Name).Hintf("ask for a new code, or forget it with `ibeji leave %s`", twin.Name)
		} else if errors.Is(failure, transport.ErrRefused) {
			return api.Errorf(api.NotPaired, "%s no longer knows this machine", twin.Name).Hintf("run `ibeji unpair` here, then `ibeji pair` on both")
		}
	}
	moved := "if its address changed, run `ibeji pair HOST`"
	if twin.Hosting != nil {
		moved = "if its address changed, ask for a new code"
	}
	if len(twin.Addresses) == 0 {
		return api.Errorf(api.Unreachable, "no address is known for %s", twin.Name).Hintf("%s", moved)
	}
	last := twin.Addresses[0]
	is := func(causes ...error) bool {
		return slices.ContainsFunc(causes, func(cause error) bool { return errors.Is(failures[last], cause) })
	}
	switch {
	case is(transport.ErrWrongKey):
		return api.Errorf(api.KeyMismatch, "what answers at %s does not have %s's key", last, twin.Name).
			Hintf("if ibeji was set up anew there, run `ibeji unpair` here and pair again; %s", moved)
	case is(syscall.ECONNREFUSED):
		return api.Errorf(api.Unreachable, "%s refuses connections at %s", twin.Name, last).Hintf("start its daemon by running `ibeji devices` there; %s", moved)
	case is(syscall.EHOSTUNREACH, syscall.ENETUNREACH, transport.ErrNotLocal):
		return api.Errorf(api.Unreachable, "there is no route to %s at %s", twin.Name, last).
			Hintf("check that both are awake and on one network (on macOS, that ibeji has Local Network access); %s", moved)
	default:
		return api.Errorf(api.Unreachable, "%s does not answer at %s", twin.Name, last).Hintf("check that it is awake and on this network; %s", moved)
	}
}

// Probe makes a new connection to the twin at one of some addresses, or else at its known ones, and drops it.
func (l *Link) Probe(ctx context.Context, addresses ...netip.AddrPort) (netip.AddrPort, error) {
	pairing, paired := l.options.Trust.Current()
	if !paired {
		return netip.AddrPort{}, api.ErrUnpaired
	} else if len(addresses) > 0 {
		pairing.Addresses = addresses
	}
	ctx, cancel := context.WithTimeout(ctx, roundTime)
	defer cancel()
	conn, err := l.race(ctx, pairing.Twin, false)
	if err != nil {
		return netip.AddrPort{}, err
	}
	conn.Close()
	conn.Ignore()
	return conn.Remote(), nil
}

// Move records a new address for the twin, if the pinned key answers at one of these.
func (l *Link) Move(ctx context.Context, pairing pair.Pairing, addresses []netip.AddrPort) (netip.AddrPort, error) {
	address, err := l.Probe(ctx, addresses...)
	if err == nil {
		_, err = l.options.Trust.Update(pairing, func(twin pair.Twin) pair.Twin { return twin.Reached(address) })
		l.Wake()
	}
	return address, err
}

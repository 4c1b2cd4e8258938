package client

import (
	"encoding/json"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"

	"ibeji/internal/api"
	"ibeji/internal/text"
	"ibeji/internal/transport"
	"ibeji/pair"
)

const (
	heartbeatEvery = 2500 * time.Millisecond
	// silenceLimit is how long a dead connection goes unnoticed.
	silenceLimit = 8 * time.Second
	goodbyeTime  = 2 * time.Second
)

// peer is one connection between the two daemons.
type peer struct {
	*transport.Conn
	with      pair.Pairing
	bulk      bool
	beatNow   chan struct{}
	roundTrip atomic.Int64
}

// adopt adds a connection to the link, and keeps it alive for as long as it lasts.
func (l *Link) adopt(p *peer) {
	p.beatNow = make(chan struct{}, 1)
	l.change(func() { l.peers = append(l.peers, p) })
	closed := make(chan struct{})
	l.workers.Go(func() {
		_ = p.Wait()
		close(closed)
		l.change(func() {
			l.peers = slices.DeleteFunc(l.peers, func(other *peer) bool { return other == p })
			l.problem = nil
		})
		l.Wake()
	})
	l.workers.Go(func() {
		// The dialler's beats and their replies keep both ends content. The other's only time the link.
		every := heartbeatEvery
		if !p.Dialled {
			every *= 4
		}
		for {
			select {
			case <-closed:
				return
			case <-p.beatNow:
			case <-time.After(every):
			}
			if l.greet(p) != nil {
				p.Close()
			} else if !p.Dialled {
				l.noteIfInbound(p.with)
			}
		}
	})
}

// greet exchanges hellos. It has no timer: the socket gives up on silence.
func (l *Link) greet(p *peer) error {
	own := l.options.Hello()
	own.Bulk = p.bulk
	encoded, _ := json.Marshal(own)
	began := time.Now()
	ok, reply, err := p.SendRequest(transport.HelloRequest, true, encoded)
	if err != nil || !ok {
		return lost(p.with.Name)
	}
	// Small changes are noise, and not worth waking a front end for.
	if now, before := int64(time.Since(began)), p.roundTrip.Load(); now > before*3/2 || now < before*2/3 {
		p.roundTrip.Store(now)
		l.options.Publish(api.Event{Kind: api.DevicesChanged})
	}
	return l.hear(p, own, reply)
}

// hear takes in what the twin says of itself.
func (l *Link) hear(p *peer, own transport.Hello, encoded []byte) error {
	var hello transport.Hello
	if json.Unmarshal(encoded, &hello) != nil {
		return lost(p.with.Name)
	}
	hello.Name = p.with.Name
	if !p.Dialled && p.beatNow == nil {
		p.bulk = hello.Bulk
	}
	if err := own.WorksWith(hello); err != nil {
		return err
	}
	l.update(p.with, func(twin pair.Twin) pair.Twin { return twin.Learned(hello.Candidates(p.Conn)) })
	if slices.Contains(api.Modes, hello.Mode) || hello.Mode == api.NoMode {
		l.change(func() { l.mode, l.version = hello.Mode, text.Shorten(hello.Version, 64) })
	}
	return nil
}

// Request answers a global request from the twin, on any connection.
func (l *Link) Request(conn *transport.Conn, with pair.Pairing, request *ssh.Request) (ok bool, reply []byte) {
	switch request.Type {
	case transport.GoodbyeRequest:
		if with.Lasts.Err() == nil {
			// The reply goes first, since parting closes the connection.
			_ = request.Reply(true, nil)
			request.WantReply = false
			slog.Info("the twin has unpaired", "error", l.options.Parted())
		}
		return true, nil
	case transport.HelloRequest:
		own, p := l.options.Hello(), &peer{Conn: conn, with: with}
		known := conn.Dialled || l.find(func(other *peer) bool { return other.Conn == conn }) != nil
		if err := l.hear(p, own, request.Payload); err != nil {
			l.change(func() { l.problem = err })
		} else if !known {
			conn.Socket.ExpectTraffic(silenceLimit)
			l.adopt(p)
			l.Wake()
		}
		reply, _ = json.Marshal(own)
		return true, reply
	default:
		return false, nil
	}
}

// Announce tells the twin at once of a change that the next heartbeat would bring.
func (l *Link) Announce() {
	if p := l.find(anyPeer); p != nil {
		poke(p.beatNow)
	}
}

// Goodbye tells the twin that the pairing is over, and reports whether it heard.
func (l *Link) Goodbye() bool {
	p := l.find(anyPeer)
	if p == nil {
		return false
	}
	defer time.AfterFunc(goodbyeTime, func() { p.Close() }).Stop()
	heard, _, _ := p.SendRequest(transport.GoodbyeRequest, true, nil)
	return heard
}

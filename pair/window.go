package pair

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"ibeji/internal/api"
	"ibeji/internal/transport"
)

const (
	windowTime  = 5 * time.Minute
	maxFailures = 5
)

// Person is whoever opened the window.
type Person interface {
	// Confirm shows the digits and waits for an answer, or for ctx.
	Confirm(ctx context.Context, question api.PairEvent) (match bool, err error)
	Noticef(format string, args ...any)
	// Sighted is given the machines that are pairing, after each look for them.
	Sighted([]api.Nearby)
}

// Pairer runs the pairing window.
type Pairer struct {
	Identity ssh.Signer
	Hello    func() transport.Hello
	Browse   Browser

	mu   sync.Mutex
	open *window
}

// Keeper stores the outcome of a pairing, and can take it back.
type Keeper struct {
	Keep   func(Twin) error
	Forget func() error
}

// window is owned by the goroutine in Pair, which takes one attempt at a time.
type window struct {
	*Pairer
	Keeper
	ctx      context.Context
	person   Person
	attempts chan attempt
}

// attempt is an exchange that is ready to start. done is closed after it.
type attempt struct {
	*exchange
	done chan struct{}
}

// Window returns a context that ends with the window, if one is open.
func (p *Pairer) Window() (context.Context, bool) {
	if w := p.current(); w != nil {
		return w.ctx, true
	}
	return nil, false
}

func (p *Pairer) current() *window {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.open
}

func (p *Pairer) swap(from, to *window) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.open != from {
		return false
	}
	p.open = to
	return true
}

// Pair opens the window, looks for target (or anyone), and returns the new twin.
func (p *Pairer) Pair(ctx context.Context, target string, person Person, keeper Keeper) (Twin, error) {
	var seeking sync.WaitGroup
	defer seeking.Wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	closes := time.Now().Add(windowTime).Round(0)

	w := &window{Pairer: p, Keeper: keeper, ctx: ctx, person: person, attempts: make(chan attempt)}
	if !p.swap(nil, w) {
		return Twin{}, api.Errorf(api.Busy, "`ibeji pair` is already open on this machine").Hintf("use that one, or end it first")
	}
	defer p.swap(w, nil)
	seeking.Go(func() { stop(w.seek(target)) })
	seeking.Go(func() {
		// By the wall clock, so that sleep does not hold the window open.
		for time.Now().Before(closes) && ctx.Err() == nil {
			api.Sleep(ctx, time.Second)
		}
		stop(api.Errorf(api.TimedOut, "no pairing was confirmed within %.0f minutes", windowTime.Minutes()).
			Hintf("run `ibeji pair` on both machines; if they do not find each other, give one the other's address"))
	})

	for failures := 0; failures < maxFailures; {
		select {
		case <-ctx.Done():
			return Twin{}, context.Cause(ctx)
		case next := <-w.attempts:
			twin, err := w.try(next.exchange)
			close(next.done)
			_, final := errors.AsType[*api.Error](err)
			switch {
			case err == nil, final:
				return twin, err
			case ctx.Err() == nil && !errors.Is(err, errNotBegun):
				failures++
				person.Noticef("the attempt with %s failed (%d of %d): %v", next.conn.Remote().Addr(), failures, maxFailures, err)
			}
		}
	}
	return Twin{}, api.Errorf(api.Denied, "%d attempts failed, which closed the pairing window", maxFailures).
		Hintf("if they were not yours, someone on this network is interfering; pair on a network that you trust")
}

// Respond serves a stranger's pairing channel, and closes the connection.
func (p *Pairer) Respond(conn *transport.Conn, channel ssh.Channel, requests <-chan *ssh.Request) {
	defer conn.Close()
	next := attempt{newExchange(conn, channel, requests), make(chan struct{})}
	var err error
	w := p.current()
	if next.opening, err = next.receiveSoon(); err != nil || w == nil {
		return
	}
	select {
	case w.attempts <- next:
		<-next.done
	case <-time.After(50 * time.Millisecond):
		_ = next.send(message{Busy: true})
	}
}

// try takes an attempt to its end. An *api.Error closes the window.
func (w *window) try(e *exchange) (Twin, error) {
	defer e.conn.Close()
	defer context.AfterFunc(w.ctx, func() { e.conn.Close() })()
	own := w.Hello()
	shown, err := e.agree(w.Identity.PublicKey(), own)
	if err != nil {
		return Twin{}, err
	}
	hello := e.opening.Hello
	twin := Twin{Name: hello.Name, Key: Key{e.conn.PeerKey}, Paired: time.Now(), Addresses: hello.Candidates(e.conn)}
	if strings.EqualFold(twin.Name, own.Name) {
		twin.Name = twin.Name[:min(len(twin.Name), 58)] + "-twin"
	}
	if err := w.confirm(e, api.PairEvent{Name: twin.Name, Address: e.conn.Remote().Addr().String(), Digits: shown}); err != nil {
		return Twin{}, err
	}
	if err := w.Keep(twin); err != nil {
		return Twin{}, api.AsError(err)
	}
	_ = e.send(message{Saved: true})
	if last, _ := e.receiveSoon(); !last.Saved {
		return Twin{}, errors.Join(errors.New("it did not finish"), w.Forget())
	}
	return twin, nil
}

// confirm returns nil once both people have said that the digits match.
func (w *window) confirm(e *exchange, question api.PairEvent) error {
	asking, dropQuestion := context.WithCancel(w.ctx)
	defer dropQuestion()
	theirs := make(chan error, 1)
	// This ends with the connection, which try closes.
	go func() {
		verdict, err := e.receive()
		if err != nil {
			err = errors.New("the other machine left")
		} else if !verdict.Match {
			err = declined("the person at " + question.Name)
		}
		theirs <- err
		if err != nil {
			dropQuestion()
		}
	}()

	match, err := w.person.Confirm(asking, question)
	if err != nil {
		e.conn.Close()
		return cmp.Or(<-theirs, err)
	}
	_ = e.send(message{Match: match})
	if !match {
		return declined("you")
	}
	if len(theirs) == 0 {
		w.person.Noticef("waiting for the person at %s to confirm", question.Name)
	}
	return <-theirs
}

func declined(who string) error {
	return api.Errorf(api.Declined, "%s did not confirm the digits, so nothing was paired", who).
		Hintf("run `ibeji pair` again; if the digits differed, another machine is answering in between")
}

// Package cockpit serves phones: prompts to answer and shells to drive, over HTTPS on the local network.
// It only establishes who is there. What they may do is the gate's to say.
package cockpit

import (
	"context"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"ibeji/internal/api"
	"ibeji/internal/gate"
	"ibeji/internal/host"
	"ibeji/internal/lan"
	"ibeji/internal/lockout"
	"ibeji/internal/op"
	"ibeji/internal/state"
)

// Options is what the cockpit needs of the rest of the daemon.
type Options struct {
	Dir state.Dir
	// Listen is the daemon's own. The cockpit takes the same address, which may be every one.
	Listen  netip.AddrPort
	Table   *op.Table
	Gate    *gate.Gate
	Publish func(api.Event)
}

// stored is phones.json.
type stored struct {
	On bool `json:"on"`
	// Port is kept, since it is part of the address that a phone knows.
	Port     uint16    `json:"port"`
	Visitors []visitor `json:"visitors"`
}

// Cockpit listens only while it is on.
type Cockpit struct {
	Options
	ctx     context.Context
	file    state.File[stored]
	guesses *lockout.Counter
	serving sync.WaitGroup

	mu     sync.Mutex
	stored stored
	// turnOff is set while it listens.
	turnOff    func()
	authority  *authority
	invitation secret
	stays      map[*stay]struct{}
}

// New returns a cockpit that does nothing until it is Run, and ends with ctx.
func New(ctx context.Context, options Options) (c *Cockpit, err error) {
	c = &Cockpit{Options: options, ctx: ctx, file: state.File[stored]{Path: options.Dir.Path("phones.json"), Version: 1}, stays: map[*stay]struct{}{}}
	if c.stored, _, err = c.file.Load(); err == nil {
		c.guesses, err = lockout.Open(options.Dir.Path("wrong-links.json"))
	}
	return c, err
}

// Run turns the cockpit on if it was left so, and returns once it has ended.
func (c *Cockpit) Run() {
	c.mu.Lock()
	if c.stored.On {
		if err := c.listen(); err != nil {
			slog.Warn("the cockpit stays off", "error", err)
		}
	}
	c.mu.Unlock()
	<-c.ctx.Done()
	c.serving.Wait()
}

// listen does nothing if the cockpit is on.
func (c *Cockpit) listen() (err error) {
	if c.turnOff != nil {
		return nil
	} else if !hasFrontEnd() {
		return api.Errorf(api.NotFound, "this build of ibeji lacks the phone's web app, since Node.js was missing when it was built").
			Hintf("install a release, or install Node.js and npm and run `make install` again")
	}
	names := []string{"localhost", strings.ToLower(host.Name()) + ".local"}
	if c.authority, err = openAuthority(c.Dir.Path("phone-certificates.json"), c.Table.Machine, names, time.Now()); err != nil {
		return err
	}
	port := c.stored.Port
	if port == 0 && c.Listen.Port() == lan.DefaultPort {
		port = lan.DefaultPort + 1
	}
	listener, err := net.Listen("tcp", netip.AddrPortFrom(c.Listen.Addr(), port).String())
	if err != nil {
		listener, err = net.Listen("tcp", netip.AddrPortFrom(c.Listen.Addr(), 0).String())
	}
	if err != nil {
		return err
	}
	if err := c.save(func(s *stored) { s.On, s.Port = true, lan.AddrPort(listener.Addr()).Port() }); err != nil {
		listener.Close()
		return err
	}
	ctx, stop := context.WithCancelCause(c.ctx)
	c.turnOff = func() {
		// A page keeps trying what is unreachable, and so is back once this is on again.
		stop(api.Errorf(api.Unreachable, "the cockpit has been turned off").Hintf("`ibeji phone` on the computer turns it on"))
		listener.Close()
	}
	server := &server{Cockpit: c, authority: c.authority}
	c.serving.Go(func() { server.serve(ctx, listener) })
	return nil
}

func (c *Cockpit) save(change func(*stored)) error {
	next := c.stored
	next.Visitors = slices.DeleteFunc(slices.Clone(next.Visitors), func(each visitor) bool { return !c.stands(each) })
	change(&next)
	err := c.file.Save(next)
	if err == nil {
		c.stored = next
	}
	return err
}

// TurnOff closes every connection. The phones stay enrolled, for when it is on again.
func (c *Cockpit) TurnOff() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.turnOff != nil {
		c.turnOff()
	}
	c.turnOff, c.invitation = nil, secret{}
	return c.save(func(s *stored) { s.On = false })
}

// URL is the cockpit's, or empty while it is off.
func (c *Cockpit) URL() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.url()
}

func (c *Cockpit) url() string {
	if c.turnOff == nil {
		return ""
	}
	at := netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), c.stored.Port)
	if addresses := lan.Likeliest(netip.AddrPortFrom(c.Listen.Addr(), c.stored.Port)); len(addresses) > 0 {
		at = addresses[0]
	}
	return "https://" + at.String() + "/"
}

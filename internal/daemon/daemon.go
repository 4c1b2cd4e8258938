// Package daemon wires the parts together, starts them, and stops them in order.
package daemon

import (
	"cmp"
	"context"
	"log/slog"
	"net/netip"
	"os"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"ibeji/client"
	"ibeji/internal/api"
	"ibeji/internal/cockpit"
	"ibeji/internal/cores"
	"ibeji/internal/desktop"
	"ibeji/internal/event"
	"ibeji/internal/gate"
	"ibeji/internal/heap"
	"ibeji/internal/host"
	"ibeji/internal/job"
	"ibeji/internal/lan"
	"ibeji/internal/localapi"
	"ibeji/internal/login"
	"ibeji/internal/notify"
	"ibeji/internal/op"
	"ibeji/internal/place"
	"ibeji/internal/ports"
	"ibeji/internal/push"
	"ibeji/internal/service"
	"ibeji/internal/space"
	"ibeji/internal/state"
	"ibeji/internal/stockssh"
	"ibeji/internal/trace"
	"ibeji/internal/transport"
	"ibeji/internal/tunnel"
	"ibeji/pair"
	"ibeji/sshd"
)

// Options says which daemon to be.
type Options struct {
	Dir     state.Dir
	Config  state.Config
	Account host.Account
	// Service is set if the system's service manager started it.
	Service bool
	// Become turns the process into its successor, once all has stopped. It returns only if that fails.
	Become func(lock *state.Lock, executable string) error
	// Ready is called once every socket is listening.
	Ready func(name string, listen netip.AddrPort)
}

// daemon holds what the parts share.
type daemon struct {
	Options
	name     string
	identity ssh.Signer
	trust    *pair.Trust
	gate     *gate.Gate
	trace    *trace.Log
	events   event.Hub
	sockets  sockets
	// successor is set if it has stopped to become that.
	successor string
}

// Run is the daemon, from taking the state folder until ctx ends or it is told to stop.
func Run(ctx context.Context, options Options) (err error) {
	d := &daemon{Options: options, name: cmp.Or(options.Config.Name.Text, host.Name())}
	if err := d.Dir.Prepare(); err != nil {
		return err
	}
	lock, err := d.Dir.Lock()
	if err != nil {
		return err
	}
	defer lock.Close()
	defer func() {
		if d.successor != "" && ctx.Err() == nil {
			err = d.Become(lock, d.successor)
		}
	}()
	if d.identity, err = pair.LoadIdentity(d.Dir, d.Config.Keychain && !state.IsCustom()); err != nil {
		return err
	}
	if d.trust, err = pair.OpenTrust(d.Dir.Path("twin.json")); err != nil {
		return err
	}
	if d.gate, err = gate.Open(d.name, d.Dir.Path("access.json"), d.events.Publish); err != nil {
		return err
	}
	defer d.gate.Close()
	if d.trace, err = trace.Open(d.Dir.Path("trace"), d.events.Publish); err != nil {
		return err
	}
	defer d.trace.Close()
	defer d.sockets.close()
	if err := d.sockets.open(d.Dir, d.Config.Listen.AddrPort); err != nil {
		return err
	}

	// Callers are told the cause, so it is ours and not the signal's.
	running, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	stop := func() {
		cancel(api.Errorf(api.Unreachable, "the daemon on %s stopped", d.name).Hintf("any ibeji command there starts it again"))
	}
	defer context.AfterFunc(ctx, stop)()
	var parts sync.WaitGroup
	defer parts.Wait()
	defer stop()
	parts.Go(func() { lock.Watch(running, stop) })
	cores.Conserve()
	parts.Go(func() { heap.Tend(running) })
	return d.serve(running, stop, func() {
		cancel(&api.Error{Code: api.Unreachable, Message: "the daemon on " + d.name + " is making way for another", Hint: "try again in a moment", Cut: true})
	})
}

func (d *daemon) serve(ctx context.Context, stop, makeWay func()) error {
	executable, err := host.Executable()
	if err != nil {
		return err
	}
	key, listen := pair.Key{PublicKey: d.identity.PublicKey()}, lan.AddrPort(d.sockets.ssh.Addr())
	hello := func() transport.Hello {
		return transport.NewHello(d.name, d.gate.Policy().Access(time.Now()).Mode, listen)
	}

	pairer := &pair.Pairer{Identity: d.identity, Hello: hello}
	discovery := &pair.Discovery{Key: key, Name: d.name, Listen: listen, Off: !d.Config.MDNS, Trust: d.trust, Pairer: pairer}
	pairer.Browse = discovery.Browse
	invites := &pair.Invites{Own: key, Hello: hello, Trust: d.trust, Grantor: service.Grantor{Gate: d.gate, Publish: d.events.Publish}}
	if err := invites.Load(d.Dir); err != nil {
		return err
	}
	server := &sshd.Server{Identity: d.identity, Trust: d.trust, Pairer: pairer, Invites: invites}
	pairing := &service.Pairing{
		Trust: d.trust, Pairer: pairer, Invites: invites, Gate: d.gate, Publish: d.events.Publish,
		SSH: stockssh.Files{Dir: d.Dir, Executable: executable, PublicKey: key.String()},
	}
	link := client.New(client.Options{
		Identity: d.identity, Trust: d.trust, Hello: hello, Browse: discovery.Browse,
		Serve: server.ServeTwin, Parted: pairing.Forget, Publish: d.events.Publish,
	})
	links, err := client.OpenLinks(ctx, link, d.Dir.Path("hosts"))
	if err != nil {
		return err
	}
	jobs := job.Start(ctx, d.Dir, executable, key.ID(), d.events.Publish)
	table := &op.Table{Machine: d.name, Gate: d.gate, Trace: d.trace, Relay: links, StartedFor: jobs.StartedFor, GuestFileLimit: int64(d.Config.GuestFileMB) * 1e6}
	spaces, err := space.Open(space.Options{Dir: d.Dir, Machine: d.name, Home: d.Account.Home, Gate: d.gate, Twin: link, Events: &d.events})
	if err != nil {
		return err
	}
	browser, err := desktop.WriteBrowser(d.Dir, executable)
	if err != nil {
		return err
	}
	tunnels, err := tunnel.Start(ctx, d.Dir.Path("tunnels.json"), links, d.events.Publish)
	if err != nil {
		return err
	}
	server.Calls, server.Link, pairing.Link, pairing.Links, pairing.Spaces, pairing.Tunnels = table, link, link, links, spaces, tunnels
	if err := pairing.Restore(); err != nil {
		return err
	}

	profile := login.Start(ctx, d.Account, os.Environ(), string(d.Dir))
	defer profile.Wait()
	pairing.Register(table)
	var tidying sync.WaitGroup
	defer tidying.Wait()
	places, listeners := &place.Map{Machine: d.name, Home: d.Account.Home, State: string(d.Dir), Spaces: spaces.Roots}, &ports.Lister{}
	commands := service.Commands{Machine: d.name, Profile: profile, Jobs: jobs, Gate: d.gate, Spaces: spaces, Ports: listeners, Browser: browser}
	commands.Register(table)
	service.Files{Places: places, Spaces: spaces}.Register(table)
	service.Copies{Places: places, Links: links, Tidying: &tidying, Publish: d.events.Publish}.Register(table)
	service.Ports{Machine: d.name, Lister: listeners, Tunnels: tunnels}.Register(table)
	service.Tunnels{Manager: tunnels, Links: links}.Register(table)
	service.Opener{Machine: d.name, Profile: profile, Tunnels: service.Tunnels{Manager: tunnels, Links: links}}.Register(table)
	service.Spaces{Manager: spaces}.Register(table)
	(&service.Info{Machine: d.name, Profile: profile}).Register(table)
	service.Access{Gate: d.gate, Changed: link.Announce, Events: &d.events}.Register(table)
	service.Doctor{Dir: d.Dir, Key: key, Trust: d.trust, Discovery: discovery, Link: link, Profile: profile, Spaces: spaces}.Register(table)
	self := api.Daemon{Name: d.name, Version: api.Version(), PID: os.Getpid(), Fingerprint: key.Fingerprint(), Executable: executable, Service: d.Service}
	next := &succession{dir: d.Dir, executable: executable, asked: make(chan string)}
	addresses := func() []string { return lan.Strings(lan.Likeliest(listen)) }
	guests := service.Guests{Invites: invites, Pairing: pairing, Jobs: jobs, Addresses: addresses}
	guests.Register(table)
	service.Daemon{Self: self, Addresses: addresses, Events: &d.events, Trace: d.trace, Stop: stop, HandOver: next.ask}.Register(table)

	(&service.Hooks{Publish: d.events.Publish}).Register(table)
	phones, err := cockpit.New(ctx, cockpit.Options{Dir: d.Dir, Listen: listen, Table: table, Gate: d.gate, Publish: d.events.Publish})
	if err != nil {
		stop()
		return err
	}
	pusher := &push.Pusher{Machine: d.name, URLs: d.Config.Push, Link: phones.URL, Waiting: d.gate.Approvals}
	service.Phones{Cockpit: phones, Pusher: pusher}.Register(table)

	spaces.Start(ctx)
	defer spaces.Close()
	var parts sync.WaitGroup
	// These listen before anything can happen.
	if len(d.Config.Push) > 0 {
		parts.Go(pusher.Listen(ctx, &d.events))
	}
	if d.Config.Notify {
		// No process stands behind an answer from the desktop, which is the person's own.
		parts.Go(notify.Listen(ctx, notify.System(profile.Base), &d.events, table.Local(0, "")))
	}
	parts.Go(guests.HoldToAccess(ctx, &d.events))
	parts.Go(jobs.Adopt)
	parts.Go(func() { server.Serve(ctx, d.sockets.ssh) })
	parts.Go(func() { link.Run(ctx) })
	parts.Go(func() { commands.HoldJobsToAccess(ctx, &d.events) })
	parts.Go(func() { discovery.Advertise(ctx) })
	parts.Go(func() { stockssh.ServeAgent(ctx, d.sockets.agent, d.identity) })
	parts.Go(func() { (&localapi.Server{Table: table, Links: links}).Serve(ctx, d.sockets.api) })
	parts.Go(func() {
		if successor, due := next.await(ctx, func() bool { return table.Idle() && jobs.Idle() }); due {
			d.successor = successor
			makeWay()
		}
	})
	parts.Go(phones.Run)
	d.Ready(d.name, listen)
	parts.Wait()
	link.Wait()
	links.Wait()
	tunnels.Wait()
	jobs.Close()
	slog.Info("stopped")
	return nil
}

// Package tunnel makes ports of the twin's appear on this machine's loopback. A tunnel
// is only a listener: each connection is a call of its own, so a lost link costs it nothing.
package tunnel

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"

	"ibeji/internal/api"
	"ibeji/internal/ports"
	"ibeji/internal/state"
	"ibeji/internal/transport"
)

const maxTunnels = 256

// Links is the way to other machines.
type Links interface {
	Resolve(device string) (string, error)
	Lost(device string) bool
	Stream(ctx context.Context, device string, header api.Header, notice func(string)) (*transport.Stream, error)
}

// far is a tunnel's other end. Its Device is spelled as the link has it.
type far = api.TunnelRequest

// record is what is stored of a tunnel that is kept.
type record struct {
	far
	LocalPort uint16 `json:"local_port"`
	// Agent is the one that opened it, whose grants its connections go by.
	Agent string `json:"agent,omitempty"`
}

// tunnel lives while it is kept or held.
type tunnel struct {
	record
	listeners []net.Listener
	// ctx ends with it, and so do its connections.
	ctx     context.Context
	end     context.CancelFunc
	kept    bool
	holds   int
	problem *api.Error
}

// Manager holds the tunnels.
type Manager struct {
	ctx     context.Context
	links   Links
	publish func(api.Event)
	file    state.File[[]record]
	workers sync.WaitGroup

	mu      sync.Mutex
	tunnels map[far]*tunnel
}

// Start opens the tunnels that were kept. All last until ctx ends, at most.
func Start(ctx context.Context, path string, links Links, publish func(api.Event)) (*Manager, error) {
	m := &Manager{ctx: ctx, links: links, publish: publish, file: state.File[[]record]{Path: path, Version: 1}, tunnels: map[far]*tunnel{}}
	records, _, err := m.file.Load()
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, each := range records {
		if t, err := m.ensure(each); err == nil {
			t.kept = true
		} else {
			slog.Warn("opening a tunnel again", "port", each.Port, "error", err)
		}
	}
	return m, err
}

// Wait returns once the context has ended every connection.
func (m *Manager) Wait() { m.workers.Wait() }

// List returns the tunnels, in order of their far ports.
func (m *Manager) List() []api.Tunnel {
	m.mu.Lock()
	defer m.mu.Unlock()
	listed := []api.Tunnel{}
	for _, t := range m.sorted() {
		listed = append(listed, m.describe(t))
	}
	return listed
}

func (m *Manager) sorted() []*tunnel {
	return slices.SortedFunc(maps.Values(m.tunnels), func(a, b *tunnel) int { return cmp.Or(cmp.Compare(a.Port, b.Port), cmp.Compare(a.Device, b.Device)) })
}

func (m *Manager) resolve(end far) far {
	end.Device, _ = m.links.Resolve(end.Device)
	return end
}

func (m *Manager) describe(t *tunnel) api.Tunnel {
	return api.Tunnel{Device: t.Device, Port: t.Port, LocalPort: t.LocalPort, Kept: t.kept, Problem: t.problem}
}

// Keep opens a tunnel that stays until it is closed.
func (m *Manager) Keep(end far, agent string) (api.Tunnel, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	t, err := m.ensure(record{far: end, Agent: agent})
	if err != nil {
		return api.Tunnel{}, err
	}
	wasKept := t.kept
	t.kept = true
	if err = m.save(); err != nil {
		t.kept = wasKept
		m.dropIfUnused(t)
	}
	return m.describe(t), err
}

// Hold opens a tunnel for as long as ctx lasts. One that was remapped takes its own number too, if that is now free.
func (m *Manager) Hold(ctx context.Context, end far, agent string) (api.Tunnel, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	t, err := m.ensure(record{far: end, Agent: agent})
	if err != nil {
		return api.Tunnel{}, err
	}
	if t.LocalPort != end.Port {
		_ = m.accept(t, end.Port)
	}
	t.holds++
	context.AfterFunc(ctx, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		t.holds--
		m.dropIfUnused(t)
	})
	return m.describe(t), nil
}

// Close ends a tunnel and its connections, whoever holds it.
func (m *Manager) Close(end far) (api.Tunnel, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	end = m.resolve(end)
	t := m.tunnels[end]
	if t == nil {
		return api.Tunnel{}, api.Errorf(api.NotFound, "there is no tunnel to port %d of %s", end.Port, end.Device).Hintf("`ibeji tunnel` lists them")
	}
	m.drop(t)
	return m.describe(t), m.save()
}

// Prune closes the tunnels to machines that this one can no longer use.
func (m *Manager) Prune() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, t := range m.tunnels {
		if m.links.Lost(t.Device) {
			m.drop(t)
		}
	}
	if len(m.tunnels) == 0 {
		return m.file.Remove()
	}
	return m.save()
}

func (m *Manager) save() error {
	records := []record{}
	for _, t := range m.sorted() {
		if t.kept {
			records = append(records, t.record)
		}
	}
	m.publish(api.Event{Kind: api.TunnelsChanged})
	return m.file.Save(records)
}

// ensure returns the tunnel to a port, and opens it if need be.
func (m *Manager) ensure(wanted record) (t *tunnel, err error) {
	if wanted.far = m.resolve(wanted.far); wanted.Device == "" {
		return nil, api.ErrUnpaired
	} else if t = m.tunnels[wanted.far]; t != nil {
		if wanted.Agent == "" {
			t.Agent = ""
		}
		return t, nil
	} else if m.ctx.Err() != nil {
		return nil, context.Cause(m.ctx)
	} else if len(m.tunnels) >= maxTunnels {
		return nil, api.Errorf(api.Busy, "%d tunnels are open already", maxTunnels).Hintf("close some with `ibeji tunnel PORT --close`")
	}
	t = &tunnel{record: wanted}
	t.ctx, t.end = context.WithCancel(m.ctx)
	for _, local := range candidates(wanted.Port, wanted.LocalPort) {
		if err = m.accept(t, local); err == nil {
			break
		}
	}
	if err != nil {
		t.end()
		return nil, api.Errorf(api.Failed, "no port can be had on this machine's loopback: %v", err).Hintf("check that the loopback interface is up")
	}
	m.tunnels[t.far] = t
	m.publish(api.Event{Kind: api.TunnelsChanged})
	return t, nil
}

// accept has a tunnel take connections on a local port.
func (m *Manager) accept(t *tunnel, local uint16) error {
	listeners, taken, err := listen(local)
	if err != nil {
		return err
	}
	t.listeners, t.LocalPort = append(t.listeners, listeners...), taken
	context.AfterFunc(t.ctx, func() { closeAll(listeners) })
	for _, listener := range listeners {
		m.workers.Go(func() {
			transport.Accept(listener, func(socket net.Conn) { m.workers.Go(func() { m.carry(t, socket.(*net.TCPConn)) }) })
		})
	}
	return nil
}

func (m *Manager) dropIfUnused(t *tunnel) {
	if !t.kept && t.holds == 0 && m.tunnels[t.far] == t {
		m.drop(t)
	}
}

// drop frees the port before it returns.
func (m *Manager) drop(t *tunnel) {
	t.end()
	closeAll(t.listeners)
	delete(m.tunnels, t.far)
	m.publish(api.Event{Kind: api.TunnelsChanged})
}

func (m *Manager) carry(t *tunnel, socket *net.TCPConn) {
	m.mu.Lock()
	header := api.Forward.Header("tunnel", t.Agent, api.PortRequest{Port: t.Port})
	m.mu.Unlock()
	ctx, leave := context.WithCancelCause(t.ctx)
	defer leave(nil)
	stream, err := m.links.Stream(ctx, t.Device, header, nil)
	if err != nil {
		_ = socket.SetLinger(0)
		socket.Close()
	} else {
		defer stream.Close()
		defer context.AfterFunc(stream.Lasts, func() { leave(api.ErrCallerLeft) })()
		err = ports.Join(ctx, socket, stream, stream)
	}
	// How a program at either end hangs up is no problem of the tunnel's.
	problem, _ := errors.AsType[*api.Error](err)
	if api.Is(err, api.Failed) {
		problem = nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if changed := (t.problem == nil) != (problem == nil); changed {
		defer m.publish(api.Event{Kind: api.TunnelsChanged})
	}
	t.problem = problem
}

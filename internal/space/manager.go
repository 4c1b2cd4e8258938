// Package space keeps this machine's spaces: their record, and a session of sync
// for each whenever the twin can be reached.
package space

import (
	"context"
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"ibeji/internal/api"
	"ibeji/internal/event"
	"ibeji/internal/gate"
	"ibeji/internal/paths"
	"ibeji/internal/state"
	"ibeji/internal/transport"
)

// via names sync in the trace.
const via = "sync"

// Twin is the way to the other machine.
type Twin interface {
	Resolve(device string) (string, error)
	Call(context.Context, api.Header, api.Streams) (json.RawMessage, error)
	Stream(ctx context.Context, header api.Header, notice func(string)) (*transport.Stream, error)
}

// Options is what spaces need of the rest of the daemon.
type Options struct {
	Dir           state.Dir
	Machine, Home string
	Gate          *gate.Gate
	Twin          Twin
	Events        *event.Hub
}

// Record is what is stored of a space. Only the last three fields ever change.
type Record struct {
	ID       string  `json:"id"`
	Name     string  `json:"name"`
	Root     api.Raw `json:"root"`
	Master   bool    `json:"master"`
	Mirror   bool    `json:"mirror,omitempty"`
	TwinRoot api.Raw `json:"twin_root"`
	// Existing is set on the master until the replica's own files have been dealt with.
	Existing *api.Existing `json:"existing,omitempty"`
	Paused   bool          `json:"paused,omitempty"`
}

// Manager holds the spaces.
type Manager struct {
	Options
	progressDue atomic.Bool
	file        state.File[[]Record]
	ctx         context.Context
	workers     sync.WaitGroup

	// mu also guards the changing fields of each space.
	mu     sync.Mutex
	spaces []*Space
}

// Open loads the record of spaces. None syncs before Start.
func Open(options Options) (*Manager, error) {
	m := &Manager{Options: options}
	m.file = state.File[[]Record]{Path: options.Dir.Path("spaces.json"), Version: 1, Check: func(records []Record) error {
		if slices.ContainsFunc(records, func(r Record) bool { return !api.IsName(r.ID) || !filepath.IsAbs(string(r.Root)) }) {
			return errors.New("a space lacks its ID or its folder")
		}
		return nil
	}}
	records, _, err := m.file.Load()
	for _, record := range records {
		m.spaces = append(m.spaces, m.newSpace(record))
	}
	return m, err
}

// Start syncs the spaces until ctx ends.
func (m *Manager) Start(ctx context.Context) {
	m.ctx = ctx
	listener := m.Events.Listen()
	for _, s := range m.All() {
		s.start()
	}
	m.workers.Go(func() {
		// Listening again makes up for events that were missed.
		for ; ctx.Err() == nil; listener = m.Events.Listen() {
			_ = listener.Each(ctx, func(event api.Event) error {
				if event.Kind == api.DevicesChanged || event.Kind == api.AccessChanged {
					for _, s := range m.All() {
						s.Wake()
					}
				}
				return nil
			})
			listener.Close()
		}
		listener.Close()
	})
}

// Close waits for the spaces to stop, once the context has ended.
func (m *Manager) Close() { m.workers.Wait() }

// All lists the spaces, oldest first.
func (m *Manager) All() []*Space {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(m.spaces), func(s *Space) bool { return s.offered })
}

// Roots lists the spaces' folders.
func (m *Manager) Roots() (roots []string) {
	for _, s := range m.All() {
		roots = append(roots, string(s.Root))
	}
	return roots
}

// Named finds a space by its name.
func (m *Manager) Named(name string) (*Space, error) {
	var names []string
	for _, s := range m.All() {
		if names = append(names, s.Name); s.Name == name {
			return s, nil
		}
	}
	missing := api.Errorf(api.NotFound, "%s has no space called %q", m.Machine, name)
	if len(names) == 0 {
		return nil, missing.Hintf("make one with `ibeji space add DIR`")
	}
	return nil, missing.Hintf("its spaces are: %s", strings.Join(names, ", "))
}

// Find finds the space that the twin refers to.
func (m *Manager) Find(ref api.SpaceRef) (*Space, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	i := slices.IndexFunc(m.spaces, func(s *Space) bool { return s.ID == ref.ID })
	switch {
	case i < 0:
		return nil, api.Errorf(api.NotFound, "%s has removed the space", m.Machine).Hintf("add it again with `ibeji space add`")
	case m.spaces[i].offered:
		return nil, api.Errorf(api.Busy, "%s is still adding the space", m.Machine).Hintf("wait a moment")
	}
	return m.spaces[i], nil
}

// Holding returns the space that a folder of this machine is in, or nil.
func (m *Manager) Holding(path string) *Space {
	all := m.All()
	if len(all) == 0 {
		return nil
	}
	resolved, _ := paths.Real(path)
	for _, s := range all {
		for _, spelling := range []string{path, resolved} {
			if _, inside := paths.Inside(spelling, string(s.Root)); inside {
				return s
			}
		}
	}
	return nil
}

// Matching returns the folder here that matches one of the twin's, if that is in a space.
func (m *Manager) Matching(twinPath string) (string, bool) {
	for _, s := range m.All() {
		if relative, ok := paths.Relative(twinPath, string(s.TwinRoot)); ok {
			return filepath.Join(string(s.Root), relative), true
		}
	}
	return "", false
}

// RemoveAll forgets every space, as when the pairing ends.
func (m *Manager) RemoveAll() (err error) {
	for _, s := range m.All() {
		err = errors.Join(err, s.Forget())
	}
	return err
}

// update changes the record, and stores it.
func (m *Manager) update(change func()) error {
	defer m.publish()
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
	records := []Record{}
	for _, s := range m.spaces {
		if !s.offered {
			records = append(records, s.Record)
		}
	}
	return m.file.Save(records)
}

// publish tells of a change, and then of the progress of any transfer for as long as that lasts.
func (m *Manager) publish() {
	const progressEvery = 250 * time.Millisecond
	m.Events.Publish(api.Event{Kind: api.SpacesChanged})
	if m.progressDue.CompareAndSwap(false, true) {
		time.AfterFunc(progressEvery, func() {
			if m.progressDue.Store(false); slices.ContainsFunc(m.All(), (*Space).transferring) {
				m.publish()
			}
		})
	}
}

func (m *Manager) twinName() string {
	name, _ := m.Twin.Resolve("")
	return name
}

// ask makes a call on the twin, for caller.
func (m *Manager) ask[Request, Reply any](ctx context.Context, caller Caller, op api.Op[Request, Reply], request Request) (reply Reply, err error) {
	encoded, err := m.Twin.Call(ctx, op.Header(via, caller.Agent, request), api.Streams{Notice: caller.Notice})
	if err == nil {
		err = json.Unmarshal(encoded, &reply)
	}
	return reply, err
}

// Caller is whom the twin is asked on behalf of. The zero one is the daemon itself.
type Caller struct {
	Agent  string
	Notice func(string)
}

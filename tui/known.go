package tui

import (
	"context"
	"slices"
	"sync"
	"time"

	"ibeji/internal/api"
)

// reconnectPause is between tries at a daemon that has gone.
const reconnectPause = 200 * time.Millisecond

// known is what the daemon has said.
type known struct {
	// lost says why the daemon cannot be heard, and starter starts one.
	lost    error
	starter func(context.Context) error

	self         api.Daemon
	knowsDevices bool
	twin         *api.Device
	hosts        []api.Device
	invites      []api.Invite
	access       api.Access
	spaces       []api.Space
	tunnels      []api.Tunnel
	approvals    []api.Approval
	trace        *traceView

	readers struct{ self, devices, access, spaces, tunnels, approvals, invites reader }
	// onSpaces is the view's, while it shows more of a space than its state.
	onSpaces func()
}

// listen passes on the daemon's events for as long as the TUI is open, across its restarts.
func (m *model) listen() {
	for {
		err := m.passEvents()
		// After falling behind, it only has to read everything afresh.
		if !api.Is(err, api.Busy) {
			m.later(func() { m.lost, m.approvals, m.prompt, m.dialog = err, nil, nil, nil })
		}
		if !api.Sleep(m.ctx, reconnectPause) {
			return
		}
	}
}

// passEvents hands over at once all that came during the last update, since each draws the whole screen.
func (m *model) passEvents() error {
	waiting := make(chan api.Event, 256)
	var passing sync.WaitGroup
	defer passing.Wait()
	defer close(waiting)
	passing.Go(func() {
		for first := range waiting {
			events := []api.Event{first}
			for range len(waiting) {
				events = append(events, <-waiting)
			}
			m.later(func() {
				for _, event := range events {
					m.hear(event)
				}
			})
		}
	})
	_, err := api.Events.Stream(m.ctx, m.Client, api.None{}, api.Streams{Event: api.OnEvent(func(event api.Event) error {
		waiting <- event
		return nil
	})})
	return err
}

func (m *model) hear(event api.Event) {
	// Ready stands for every kind, since anything may have changed before it.
	is := func(kinds ...api.EventKind) bool {
		return event.Kind == api.Ready || slices.Contains(kinds, event.Kind)
	}
	if event.Kind == api.Ready {
		m.lost = nil
		m.read(&m.readers.self, api.Status, api.None{}, func(self api.Daemon) { m.self = self })
		m.trace.load()
	}
	if is(api.DevicesChanged) {
		m.read(&m.readers.devices, api.Devices, api.None{}, m.takeDevices)
	}
	if is(api.AccessChanged) {
		m.read(&m.readers.access, api.GetAccess, api.None{}, func(access api.Access) { m.access = access })
	}
	if is(api.SpacesChanged) {
		m.read(&m.readers.spaces, api.Spaces, api.SpacesRequest{}, func(spaces []api.Space) {
			if m.spaces = spaces; m.onSpaces != nil {
				m.onSpaces()
			}
		})
	}
	if is(api.InvitesChanged, api.AccessChanged) {
		m.read(&m.readers.invites, api.Invites, api.None{}, func(invites []api.Invite) { m.invites = invites })
	}
	if is(api.TunnelsChanged) {
		m.read(&m.readers.tunnels, api.Tunnels, api.None{}, func(tunnels []api.Tunnel) { m.tunnels = tunnels })
	}
	if is(api.PromptOpened, api.PromptClosed) {
		m.read(&m.readers.approvals, api.Approvals, api.None{}, m.takeApprovals)
	}
	if event.Entry != nil {
		m.trace.add(*event.Entry)
	} else if event.News != nil {
		m.tell(event.News.Title + ": " + event.News.Text)
	}
}

func (m *model) takeDevices(devices []api.Device) {
	m.hosts = slices.DeleteFunc(slices.Clone(devices), func(device api.Device) bool { return device.Hosting == nil })
	// The hosts come last, after the twin.
	devices = devices[:len(devices)-len(m.hosts)]
	wasDown := m.twin != nil && m.twin.Status != api.Live
	if m.twin != nil && len(devices) == 0 {
		m.toast = toast{span: span{"the pairing with " + m.twin.Name + " has been ended", m.warn}}
		// Its answer would act on a twin that is not there.
		if m.dialog != nil && !m.dialog.lasting {
			m.dialog = nil
		}
	}
	if m.twin, m.knowsDevices = nil, true; len(devices) > 0 {
		m.twin = &devices[0]
		if wasDown && m.twin.Status == api.Live && m.showing != m.pairing {
			m.enterAgain()
		}
	}
}

// Package tui is `ibeji` by itself: pairing, and then a live view of all that goes on.
// It knows the daemon only through its API, and reads again only what an event says has changed.
package tui

import (
	"context"
	"errors"
	"sync"
	"time"

	tea "charm.land/bubbletea/v2"

	"ibeji/internal/api"
)

// Options says where the TUI stands.
type Options struct {
	Client api.Client
	// Executable is ibeji, which is run for whatever takes the whole terminal.
	Executable   string
	Home, Folder string
	// LacksService is set if one could be installed, and is not.
	LacksService bool
}

// view is one screen.
type view interface {
	title() string
	// enter is called as it comes into sight, and whenever the link has come back. ctx ends as it leaves.
	enter(ctx context.Context)
	draw(width, height int) []string
	keys() []binding
}

// model is changed only by Update. Other goroutines hand it functions to run there.
type model struct {
	Options
	ctx     context.Context
	send    func(tea.Msg)
	workers sync.WaitGroup
	// next is what the update in hand has asked the terminal for.
	next []tea.Cmd

	theme
	width, height int
	known

	views   []view
	chosen  int
	pairing *pairingView
	guests  *guestsView
	// alone is what stands in for the pairing view, on a machine with no twin.
	alone view
	// showing is the view that was last entered, and leave ends its context.
	showing view
	leave   context.CancelFunc

	dialog *dialog
	// prompt is the dialog of the oldest approval, which covers any other.
	prompt *dialog
	toast  toast
}

// Run takes over the terminal until the person quits.
func Run(ctx context.Context, options Options) error {
	// A daemon that cannot start is better told of on a plain terminal.
	self, err := api.Status.Call(ctx, options.Client, api.None{})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	m := newModel(ctx, options, self)
	program := tea.NewProgram(m)
	m.send = program.Send
	defer m.workers.Wait()
	defer cancel()
	m.workers.Go(m.listen)
	if _, err = program.Run(); errors.Is(err, tea.ErrInterrupted) {
		return nil
	}
	return err
}

func newModel(ctx context.Context, options Options, self api.Daemon) *model {
	m := &model{Options: options, ctx: ctx, theme: newTheme(true), leave: func() {}}
	m.self, m.Client.Via, m.starter = self, "tui", options.Client.StartDaemon
	// Whoever stops the daemon does not expect an open window to start it again.
	m.Client.StartDaemon = nil
	m.Client.Notice = func(notice string) { m.later(func() { m.tell(notice) }) }
	m.trace, m.pairing = newTraceView(m), newPairingView(m)
	m.guests = newGuestsView(m)
	m.views = []view{newDevicesView(m), newSpacesView(m), newJobsView(m), newPortsView(m), m.trace, m.guests}
	return m
}

// later runs a function in Update. Any other goroutine may call it.
func (m *model) later(apply func()) { m.send(apply) }

// unlessLeft is later, for what matters only while a view's context lasts.
func (m *model) unlessLeft(ctx context.Context, apply func()) {
	m.later(func() {
		if ctx.Err() == nil {
			apply()
		}
	})
}

// after runs a function in Update, once some time has passed.
func (m *model) after(pause time.Duration, apply func()) {
	m.next = append(m.next, tea.Tick(pause, func(time.Time) tea.Msg { return apply }))
}

func (m *model) Init() tea.Cmd { return tea.RequestBackgroundColor }

func (m *model) Update(message tea.Msg) (tea.Model, tea.Cmd) {
	switch message := message.(type) {
	case func():
		message()
	case tea.WindowSizeMsg:
		m.width, m.height = message.Width, message.Height
	case tea.BackgroundColorMsg:
		m.theme = newTheme(message.IsDark())
	case tea.KeyPressMsg:
		m.press(message)
	case tea.PasteMsg:
		if m.prompt == nil && m.dialog != nil && m.dialog.field != nil {
			m.dialog.field.insert(message.Content)
		}
	}
	if current := m.current(); current != m.showing {
		m.showing = current
		m.enterAgain()
	}
	next := m.next
	m.next = nil
	return m, tea.Batch(next...)
}

// current is nil while there is nothing to show.
func (m *model) current() view {
	switch {
	case m.lost != nil || !m.knowsDevices:
		return nil
	case m.twin == nil && m.alone != nil:
		return m.alone
	case m.twin == nil || m.pairing.finishing:
		return m.pairing
	default:
		return m.views[m.chosen]
	}
}

func (m *model) enterAgain() {
	m.leave()
	ctx, leave := context.WithCancel(m.ctx)
	if m.leave = leave; m.showing != nil {
		m.showing.enter(ctx)
	}
}

package tui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
)

// binding is both what a key does and what the screen says of it, so the two cannot part.
type binding struct {
	// keys are separated by spaces. The first is shown, unless shown is set. With no label, none is.
	keys, shown, label string
	do                 func()
}

func key(keys, label string, do func()) binding { return binding{keys: keys, label: label, do: do} }

func (b binding) name() string { return cmp.Or(b.shown, strings.Fields(b.keys)[0]) }

func dispatch(bindings []binding, pressed string) (found bool) {
	i := slices.IndexFunc(bindings, func(b binding) bool { return slices.Contains(strings.Fields(b.keys), pressed) })
	if i >= 0 {
		bindings[i].do()
	}
	return i >= 0
}

func (m *model) press(pressed tea.KeyPressMsg) {
	switch top := m.topDialog(); {
	case pressed.String() == "ctrl+c":
		m.quit()
	case pressed.String() == "ctrl+z":
		m.next = append(m.next, tea.Sequence(tea.Suspend, func() tea.Msg { return m.comeBack }))
	case m.tooSmall():
		dispatch([]binding{key("q", "", m.quit)}, pressed.String())
	case top != nil:
		top.press(m, pressed)
	default:
		m.toast = toast{}
		dispatch(m.bindings(), pressed.String())
	}
}

func (m *model) quit() { m.next = append(m.next, tea.Quit) }

func (m *model) bindings() (all []binding) {
	if m.showing != nil {
		all = m.showing.keys()
	} else if m.lost != nil {
		all = []binding{key("enter", "start it", m.startDaemon)}
	}
	if m.showing != nil && m.twin == nil {
		// Guests need no twin.
		next, label := view(m.guests), "guests"
		if m.alone != nil {
			next, label = nil, "pair a twin"
		}
		all = append(all, key("tab", label, func() { m.alone = next }))
	} else if m.showing != nil && m.showing != m.pairing {
		turn := func(by int) func() { return func() { m.chosen = (m.chosen + by + len(m.views)) % len(m.views) } }
		all = append(all, key("tab", "", turn(1)), key("shift+tab", "", turn(-1)))
		for i := range m.views {
			all = append(all, key(fmt.Sprint(i+1), "", func() { m.chosen = i }))
		}
	}
	return append(all, key("?", "help", m.showHelp), key("q", "quit", m.quit))
}

func (m *model) startDaemon() {
	m.workers.Go(func() {
		if err := m.starter(m.ctx); err != nil {
			m.later(func() { m.complain(err) })
		}
	})
}

func (m *model) showHelp() {
	rows := [][2]string{}
	for _, each := range m.bindings() {
		if each.label != "" && each.keys != "?" {
			rows = append(rows, [2]string{each.name(), each.label})
		}
	}
	rows = append(rows, [2]string{"1-6, tab", "change the view"}, [2]string{"j k g G", "move too, as do PgUp and PgDn"})
	m.open(&dialog{title: "Keys", body: func(width int) (lines []line) {
		for _, row := range rows {
			lines = append(lines, m.field(row[0], plain(row[1]), width)...)
		}
		return append(lines, m.prose(width+margin, "Quitting leaves the link up. `ibeji help` lists the commands.")...)
	}, answers: []binding{key("esc ? q enter", "close", nil)}})
}

// keyLines lays out the keys that have labels, on as many lines as they need.
func (t theme) keyLines(bindings []binding, width int, live bool) (lines []line) {
	name := t.accent
	if !live {
		name = t.dim
	}
	used := width
	for _, each := range bindings {
		if each.label == "" {
			continue
		}
		pair := line{{each.name(), name}, {" " + each.label, t.dim}}
		needs := pair[0].width() + pair[1].width()
		if used+2+needs > width {
			lines, used = append(lines, pair), needs
		} else {
			lines[len(lines)-1], used = append(append(lines[len(lines)-1], plain("  ")), pair...), used+2+needs
		}
	}
	return lines
}

// thenDo has each binding call another function afterwards.
func thenDo(bindings []binding, then func()) []binding {
	for i, each := range bindings {
		bindings[i].do = func() {
			each.do()
			then()
		}
	}
	return bindings
}

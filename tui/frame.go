package tui

import (
	"fmt"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"ibeji/internal/api"
	"ibeji/internal/paths"
	"ibeji/internal/text"
)

const (
	minWidth, minHeight = 50, 14
	toastTime           = 6 * time.Second
)

// toast is a remark above the keys. The next key clears it.
type toast struct {
	span
	shown time.Time
}

func (m *model) tell(remark string) {
	now := time.Now()
	m.toast = toast{span{remark, m.good}, now}
	m.after(toastTime, func() {
		if m.toast.shown.Equal(now) {
			m.toast = toast{}
		}
	})
}

func (m *model) complain(err error) { m.toast = toast{span: span{explain(err), m.bad}} }

func explain(err error) string { return api.AsError(err).Message + "; " + api.AsError(err).Hint }

func (m *model) tooSmall() bool { return m.width < minWidth || m.height < minHeight }

func (m *model) View() tea.View {
	return tea.View{Content: strings.Join(m.screen(), "\n"), AltScreen: true, WindowTitle: "ibeji"}
}

func (m *model) screen() (rows []string) {
	paintAll := func(lines []line) {
		for _, each := range lines {
			rows = append(rows, paint(append(line{plain(" ")}, each...), m.width, nil))
		}
	}
	if m.tooSmall() {
		paintAll(wrap(plain(fmt.Sprintf("ibeji needs a window of %d by %d. %s waiting.", minWidth, minHeight, text.Counted(len(m.approvals), "prompt"))), m.width-1))
		return rows
	}
	keys := m.keyLines(m.bindings(), m.width-2, true)
	foot := keys
	if m.toast.text != "" {
		remark := wrap(m.toast.span, m.width-2)
		foot = append(remark[:min(len(remark), 3)], foot...)
	}
	if m.topDialog() != nil {
		// These keys do nothing while a dialog has its own.
		foot = append(foot[:len(foot)-len(keys)], make([]line, len(keys))...)
	}
	paintAll(m.header())
	height := m.height - len(rows) - len(foot)
	switch {
	case m.showing != nil:
		rows = append(rows, m.showing.draw(m.width, height)...)
	case m.lost != nil:
		rows = append(rows, m.box(panel{title: "The daemon has stopped", lines: m.prose(m.width, "All this comes back by itself as soon as it runs again.")}, m.width, height)...)
	default:
		rows = append(rows, m.box(panel{lines: m.prose(m.width, "Looking for the twin…")}, m.width, height)...)
	}
	paintAll(foot)
	if top := m.topDialog(); top != nil {
		m.overlay(rows, top.draw(m.theme, m.width, m.height-2), m.width)
	}
	return rows
}

// widthForTitles has room for every view's.
const widthForTitles = 60

func (m *model) header() []line {
	status := line{{"ibeji", m.accent}, {"  " + m.self.Name, m.bold}}
	if m.twin == nil || m.showing == nil || m.showing == m.pairing {
		return []line{status}
	}
	status = append(status, span{" ⇄ ", m.dim}, span{m.twin.Name + "  ", m.bold}, m.linkStatus())
	if m.access.Paused {
		status = append(status, span{"  agents paused", m.warn})
	}
	if waiting := len(m.approvals); waiting > 1 {
		status = append(status, span{"  " + text.Counted(waiting, "prompt"), m.warn})
	}
	var tabs line
	for i, each := range m.views {
		tab := span{fmt.Sprintf(" %d %s ", i+1, each.title()), m.dim}
		if i == m.chosen {
			tab.style = m.accent.Reverse(true)
		} else if m.width < widthForTitles {
			tab.text = fmt.Sprintf(" %d ", i+1)
		}
		tabs = append(tabs, tab)
	}
	return []line{status, tabs}
}

func (m *model) linkStatus() span {
	if m.twin.Status == api.Live {
		return span{"● live", m.good}
	}
	return span{"○ " + string(m.twin.Status), m.bad}
}

// tidy writes a path here as a person would.
func (m *model) tidy(path string) string {
	if relative, within := paths.Relative(path, m.Home); within && m.Home != "/" {
		return strings.TrimSuffix("~/"+relative, "/.")
	}
	return path
}

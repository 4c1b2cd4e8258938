package tui

import (
	"slices"
	"strings"
	"time"

	"ibeji/internal/text"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
)

// stillTime is how long the keyboard has to have been still before a dialog that came unasked takes an answer.
const stillTime = 700 * time.Millisecond

// dialog covers the view, and takes its keys. An answer closes it.
type dialog struct {
	id, title string
	body      func(width int) []line
	// answers refuse or close, and grants work only once all of the body has been in sight.
	grants, answers []binding
	field           *textField
	// unasked is set for one that can appear under a person's fingers.
	unasked bool
	// lasting is set for one that could not be opened again, and so waits behind a prompt.
	lasting bool
	// shy is set while it covers a field that was being typed in, where any letter may be next.
	shy     bool
	expires time.Time

	scroller
	// readTo is how many lines have been in sight with none passed over.
	readTo  int
	armedAt time.Time
}

func (m *model) open(d *dialog) {
	m.dialog = d
	d.disarm(m)
}

// confirm asks before something that cannot be undone with one key.
func (m *model) confirm(title, explanation, verb string, do func()) {
	m.open(&dialog{title: title, body: saying(explanation), answers: []binding{key("y", verb, do), key("esc n q", "cancel", nil)}})
}

func saying(paragraphs ...string) func(int) []line {
	return func(width int) (lines []line) {
		for _, paragraph := range paragraphs {
			lines = append(lines, wrap(plain(paragraph), width)...)
		}
		return lines
	}
}

// askFor has the person type a line.
func (m *model) askFor(title, explanation, start string, take func(string)) *textField {
	field := &textField{typed: []rune(start), at: len([]rune(start))}
	m.open(&dialog{title: title, body: saying(explanation), field: field, answers: []binding{
		key("enter", "ok", func() { take(strings.TrimSpace(string(field.typed))) }), key("esc", "cancel", nil),
	}})
	return field
}

func (d *dialog) disarm(m *model) {
	if d.unasked {
		d.armedAt = time.Now().Add(stillTime)
		m.after(stillTime, func() {})
	}
}

func (d *dialog) armed() bool { return !time.Now().Before(d.armedAt) }

func (d *dialog) offered() []binding {
	if d.readTo < d.count || d.count == 0 {
		return d.answers
	}
	return slices.Concat(d.grants, d.answers)
}

func (d *dialog) press(m *model, pressed tea.KeyPressMsg) {
	if d.shy {
		d.shy = pressed.String() != "tab"
		return
	} else if !d.armed() {
		d.disarm(m)
		return
	}
	for _, answer := range d.offered() {
		if slices.Contains(strings.Fields(answer.keys), pressed.String()) {
			if m.prompt == d {
				m.closePrompt()
			} else {
				m.dialog = nil
			}
			if answer.do != nil {
				answer.do()
			}
			return
		}
	}
	if d.field != nil {
		d.field.press(pressed)
	} else if !dispatch(d.keys(), pressed.String()) {
		// Whoever presses other keys is typing, and has not seen this.
		d.disarm(m)
	}
}

// draw returns the dialog's rows, which are all of one width.
func (d *dialog) draw(t theme, width, height int) []string {
	const widest = 100
	width = min(width-4, widest)
	lines, inner := d.body(width-margin), width-margin
	if d.field != nil {
		lines = append(lines, nil, d.field.line(t, inner))
	}
	foot := t.keyLines(slices.Concat(d.grants, d.answers), inner, d.armed())
	if len(lines) != d.count {
		d.readTo = min(d.readTo, d.top)
	}
	shown, note := d.show(lines, height-3-len(foot))
	if d.top <= d.readTo {
		d.readTo = max(d.readTo, d.top+len(shown))
	}
	instead := func(keys ...binding) {
		lines := t.keyLines(keys, inner, d.armed())
		foot = append(lines, make([]line, max(len(foot)-len(lines), 0))...)
	}
	if d.shy {
		instead(key("tab", "leave your typing, and answer this", nil))
	} else if len(d.grants) > 0 && d.readTo < d.count {
		instead(append([]binding{{keys: "pgdown", shown: "↓ PgDn", label: "read it all, to allow it"}}, d.answers...)...)
	}
	p := panel{title: d.title, note: note, lines: slices.Concat(shown, []line{nil}, foot), border: t.accent}
	if !d.expires.IsZero() {
		p.title, p.border = d.title+" · "+text.Remaining(d.expires), t.warn.Bold()
	}
	return t.box(p, width, len(p.lines)+2)
}

// overlay puts rows in the middle of a screen, which fades behind them.
func (t theme) overlay(screen, rows []string, width int) {
	top, wide := max((len(screen)-len(rows))/2, 0), ansi.StringWidth(rows[0])
	left := (width - wide) / 2
	for i, row := range screen {
		behind, faded := ansi.Strip(row), ansi.Style{}.Faint()
		if i < top || i >= top+len(rows) {
			screen[i] = faded.Styled(behind)
		} else {
			screen[i] = paint(line{{ansi.Truncate(behind, left-1, ""), faded}}, left, nil) + rows[i-top] + " " +
				// The cut can fall inside a wide letter, which is then kept whole.
				faded.Styled(ansi.Truncate(ansi.TruncateLeft(behind, left+wide+1, ""), width-left-wide-1, ""))
		}
	}
}

// comeBack has a dialog that was out of sight count as just shown.
func (m *model) comeBack() {
	if top := m.topDialog(); top != nil {
		top.disarm(m)
	}
}

// topDialog is the one that has the keys, if any does.
func (m *model) topDialog() *dialog {
	if m.prompt != nil {
		return m.prompt
	}
	return m.dialog
}

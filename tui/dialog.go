package tui

import (
	"slices"
	"strings"
	"time"
	"unicode"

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

// textField is one line that is being typed.
type textField struct {
	typed []rune
	at    int
	// changed, if set, is given the text after each key.
	changed func(string)
}

func (f *textField) insert(s string) {
	s = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, s)
	f.typed, f.at = slices.Insert(f.typed, f.at, []rune(s)...), f.at+len([]rune(s))
	if f.changed != nil {
		f.changed(string(f.typed))
	}
}

func (f *textField) press(pressed tea.KeyPressMsg) {
	erase := func(from, to int) {
		f.typed, f.at = slices.Delete(f.typed, max(from, 0), min(to, len(f.typed))), max(from, 0)
	}
	switch pressed.String() {
	case "backspace", "ctrl+h":
		erase(f.at-1, f.at)
	case "delete":
		erase(f.at, f.at+1)
	case "ctrl+u":
		erase(0, f.at)
	case "ctrl+w":
		before := strings.TrimRight(string(f.typed[:f.at]), " /")
		erase(len([]rune(before[:strings.LastIndexAny(before, " /")+1])), f.at)
	case "left":
		f.at = max(f.at-1, 0)
	case "right":
		f.at = min(f.at+1, len(f.typed))
	case "home", "ctrl+a":
		f.at = 0
	case "end", "ctrl+e":
		f.at = len(f.typed)
	}
	f.insert(pressed.Text)
}

func (f *textField) line(t theme, width int) line {
	before, rest := string(f.typed[:f.at]), append(slices.Clone(f.typed[f.at:]), ' ')
	if over := ansi.StringWidth(before) - (width - 4); over > 0 {
		before = ansi.TruncateLeft(before, over, "…")
	}
	return line{{"› ", t.accent}, plain(before), {string(rest[0]), ansi.Style{}.Reverse(true)}, plain(string(rest[1:]))}
}

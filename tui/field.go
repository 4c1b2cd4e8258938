package tui

import (
	"slices"
	"strings"
	"unicode"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
)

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

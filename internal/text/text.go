// Package text makes other people's bytes safe to show and to quote, and words
// numbers, lists and times as every front end shows them.
package text

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rogpeppe/go-internal/diff"
)

// Visible spells out whatever a terminal or dialog would act on or hide:
// control characters, bidi marks, invisible letters and invalid UTF-8.
func Visible(s string) string {
	if !strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r > '~' }) {
		return s
	}
	var out strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&out, `\x%02x`, s[0])
		case r == '\n':
			// Not as \n, which a command can also hold, and there separates nothing.
			out.WriteRune('␊')
		case unicode.IsPrint(r) && !unicode.Is(unicode.Other_Default_Ignorable_Code_Point, r):
			out.WriteRune(r)
		default:
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
		s = s[size:]
	}
	return out.String()
}

// Shorten cuts s to about limit bytes, on a character boundary, and marks the cut.
func Shorten(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	return strings.ToValidUTF8(s[:limit], "") + "…"
}

// VisibleLine is Visible for a line of a file, which keeps its tabs.
func VisibleLine(line string) string {
	cells := strings.Split(line, "\t")
	for i, cell := range cells {
		cells[i] = Visible(cell)
	}
	return strings.Join(cells, "\t")
}

// Diff returns how two texts differ, line by line, with a little of what lies around each change.
func Diff(before, after string) string {
	// A missing last line break is remarked on only where it is a change.
	changesEnd := before != "" && after != "" && strings.HasSuffix(before, "\n") != strings.HasSuffix(after, "\n")
	ended := func(s string) []byte {
		if s != "" && !changesEnd && !strings.HasSuffix(s, "\n") {
			s += "\n"
		}
		return []byte(s)
	}
	// The first three lines would name files.
	lines := strings.SplitN(string(diff.Diff("", ended(before), "", ended(after))), "\n", 4)
	return lines[len(lines)-1]
}

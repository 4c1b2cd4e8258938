// Package text makes other people's bytes safe to show and to quote.
package text

import (
	"fmt"
	"strconv"
	"strings"
	"time"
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

// Quote returns word as one word of a POSIX shell command line.
func Quote(word string) string {
	if word != "" && !strings.ContainsFunc(word, needsQuotes) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// Join returns the shell command line that gives exactly these arguments.
func Join[S ~string](words []S) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = Quote(string(word))
	}
	// Unquoted, a leading NAME=value would be an assignment.
	if len(words) > 0 && quoted[0] == string(words[0]) && strings.Contains(quoted[0], "=") {
		quoted[0] = "'" + quoted[0] + "'"
	}
	return strings.Join(quoted, " ")
}

func needsQuotes(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-./:,=@%+", r)
}

// Shorten cuts s to about limit bytes, on a character boundary, and marks the cut.
func Shorten(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	return strings.ToValidUTF8(s[:limit], "") + "…"
}

// Counted returns a number with its noun.
func Counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// Size returns a number of bytes as people say it.
func Size(bytes int64) string {
	amount, units := float64(bytes), []string{"B", "kB", "MB", "GB", "TB"}
	for amount >= 999.5 && len(units) > 1 {
		amount, units = amount/1000, units[1:]
	}
	return fmt.Sprintf("%.3g %s", amount, units[0])
}

// VisibleLine is Visible for a line of a file, which keeps its tabs.
func VisibleLine(line string) string {
	cells := strings.Split(line, "\t")
	for i, cell := range cells {
		cells[i] = Visible(cell)
	}
	return strings.Join(cells, "\t")
}

// Clock shows a moment as briefly as is still clear.
func Clock(moment time.Time) string {
	moment = moment.Local()
	if moment.Format(time.DateOnly) == time.Now().Format(time.DateOnly) {
		return moment.Format(time.TimeOnly)
	}
	return moment.Format(time.DateTime)
}

// Diff returns how two texts differ, line by line, with a little of what lies around each change.
func Diff(before, after string) string {
	ended := func(s string) []byte {
		if s != "" && !strings.HasSuffix(s, "\n") {
			s += "\n"
		}
		return []byte(s)
	}
	// The first three lines would name files.
	lines := strings.SplitN(string(diff.Diff("", ended(before), "", ended(after))), "\n", 4)
	return lines[len(lines)-1]
}

// Remaining is the time until a moment, as a countdown shows it.
func Remaining(until time.Time) string {
	left := max(time.Until(until), 0)
	if left > 2*time.Minute {
		return fmt.Sprintf("%.0f min", left.Minutes())
	}
	return fmt.Sprintf("%.0f s", left.Seconds())
}

// Ending is Clock for the end of something, where zero is none.
func Ending(moment time.Time) string {
	if moment.IsZero() {
		return "never"
	}
	return Clock(moment)
}

package mcp

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"

	"ibeji/internal/text"
)

// pageSize bounds what a reply shows of a file or of output, and leaves room for its remarks.
const pageSize = 18_000

// page is some bytes as a model can read them.
type page struct {
	text string
	// size is how many bytes it stands for.
	size int
	// binary is set if they are no text at all. Otherwise, spelled is set if some had to be written
	// as \xNN, and stripped if escape sequences were removed.
	binary, spelled, stripped bool
}

func render(data []byte) page {
	p := page{size: len(data)}
	var out strings.Builder
	odd := 0
	for line := range bytes.Lines(data) {
		var spelled strings.Builder
		for len(line) > 0 {
			r, size := utf8.DecodeRune(line)
			if r == utf8.RuneError && size == 1 || r < ' ' && !strings.ContainsRune("\t\n\r\f\b\a\x1b", r) {
				odd++
				fmt.Fprintf(&spelled, `\x%02x`, line[0])
			} else {
				spelled.Write(line[:size])
			}
			line = line[size:]
		}
		// Line by line, so that a sequence which is never ended hides no more than that.
		shown, ended := strings.CutSuffix(spelled.String(), "\n")
		if strings.Contains(shown, "\x1b") {
			shown, p.stripped = ansi.Strip(shown), true
		}
		if out.WriteString(shown); ended {
			out.WriteByte('\n')
		}
	}
	if p.binary = odd > 8 && odd > len(data)/5; p.binary {
		p.text = fmt.Sprintf("[binary data: %s]\n", http.DetectContentType(data))
	} else {
		p.text, p.spelled = out.String(), odd > 0
	}
	return p
}

// firstPage renders the start of data in at most limit bytes. If more follows, it ends between
// two lines, or else two characters.
func firstPage(data []byte, more bool, limit int) page {
	for size := limit; ; size = size * 3 / 4 {
		part := data[:min(len(data), size)]
		if line := bytes.LastIndexByte(part, '\n'); len(part) < len(data) && line > len(part)/2 {
			part = part[:line+1]
		} else if more || len(part) < len(data) {
			part = wholeCharacters(part)
		}
		if p := render(part); len(p.text) <= limit {
			return p
		}
	}
}

// lastPage renders the end of data, which has more before it, in at most limit bytes.
func lastPage(data []byte, limit int) page {
	for size := limit; ; size = size * 3 / 4 {
		part := fromCharacter(data[max(len(data)-size, 0):])
		if line := bytes.IndexByte(part, '\n'); len(part) < len(data) && line >= 0 && line < len(part)/2 {
			part = part[line+1:]
		}
		if p := render(part); len(p.text) <= limit {
			return p
		}
	}
}

// wholeCharacters leaves off a last character that has not all arrived.
func wholeCharacters(data []byte) []byte {
	for start := len(data) - 1; start >= max(len(data)-utf8.UTFMax, 0); start-- {
		if utf8.RuneStart(data[start]) && !utf8.FullRune(data[start:]) {
			return data[:start]
		}
	}
	return data
}

// fromCharacter leaves off what is left of a character that began earlier.
func fromCharacter(data []byte) []byte {
	for skipped := 1; skipped < utf8.UTFMax && len(data) > 0 && !utf8.RuneStart(data[0]); skipped++ {
		data = data[1:]
	}
	return data
}

const spelledRemark = `bytes that are not UTF-8 text are written as \xNN`

// fitLines joins as many lines as fit in a page, with nothing in them left invisible.
func fitLines(lines []string) (joined string, count int) {
	var out strings.Builder
	for _, line := range lines {
		if line = text.Shorten(text.VisibleLine(line), pageSize/4); out.Len()+len(line) > pageSize {
			break
		}
		out.WriteString(line + "\n")
		count++
	}
	return strings.TrimSuffix(out.String(), "\n"), count
}

// sayLines says as many lines as fit, or with no lines says none.
func (c *call) sayLines(lines []string, none string) {
	switch joined, count := fitLines(lines); {
	case len(lines) == 0:
		c.say("%s", none)
	case count < len(lines):
		c.say("%s\n[%d more lines do not fit]", joined, len(lines)-count)
	default:
		c.say("%s", joined)
	}
}

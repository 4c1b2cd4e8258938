package mcp

import (
	"bytes"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"ibeji/internal/text"
)

// pageSize bounds what a reply shows of a file or of output, and leaves room for its remarks.
const pageSize = 18_000

// page is some bytes as a model can read them.
type page struct {
	text string
	// size is how many bytes it stands for, and binary how many of those are only counted.
	size, binary int
	// spelled is set if some had to be written as \xNN, and stripped if escape sequences were removed.
	spelled, stripped bool
}

// render goes line by line, so that neither binary data nor an escape that never ends hides the text around it.
func render(data []byte) page {
	p := page{size: len(data)}
	var out strings.Builder
	run := 0
	endRun := func() {
		if run > 0 {
			fmt.Fprintf(&out, "[%d bytes of binary data]\n", run)
		}
		p.binary, run = p.binary+run, 0
	}
	for line := range bytes.Lines(data) {
		shown, odd, nuls := spell(bytes.TrimSuffix(line, []byte("\n")))
		// A few may be a slip in a file, which is better seen.
		overstruck := odd > 4 && odd == bytes.Count(line, []byte("\b"))
		if overstruck {
			shown, odd = strings.TrimSuffix(string(line), "\n"), 0
		}
		// NULs alone may only be separators, as from find -print0.
		if odd-nuls > max(len(line)/5, 4) || nuls > max(len(line)/2, 4) || run > 0 && odd > 0 {
			run += len(line)
			continue
		}
		if endRun(); strings.Contains(shown, "\x1b") {
			shown, p.stripped = text.WithoutEscapes(toLineStart.Replace(shown)), true
		}
		if overstruck {
			shown, p.stripped = backspace(shown), true
		}
		if out.WriteString(shown); line[len(line)-1] == '\n' {
			out.WriteByte('\n')
		}
		p.spelled = p.spelled || odd > 0
	}
	endRun()
	p.text = out.String()
	return p
}

// toLineStart has the escapes that progress bars use in place of a carriage return.
var toLineStart = strings.NewReplacer("\x1b[G", "\r", "\x1b[0G", "\r", "\x1b[1G", "\r")

// backspace returns what a terminal shows of a line that was written over with backspaces.
func backspace(line string) string {
	var cells []rune
	start, at := 0, 0
	for _, r := range line {
		switch {
		case r == '\b':
			at = max(at-1, start)
		case r == '\r':
			cells = append(cells, r)
			start, at = len(cells), len(cells)
		case at < len(cells):
			cells[at], at = r, at+1
		default:
			cells, at = append(cells, r), at+1
		}
	}
	return string(cells)
}

// spell writes out the bytes that are no text, and counts them.
func spell(line []byte) (_ string, odd, nuls int) {
	var out strings.Builder
	for len(line) > 0 {
		r, size := utf8.DecodeRune(line)
		// A bell can end an escape sequence.
		isText := !unicode.IsControl(r) || strings.ContainsRune("\t\r\f\x1b", r) || r == '\a' && strings.Contains(out.String(), "\x1b]")
		if isText && (r != utf8.RuneError || size > 1) {
			out.Write(line[:size])
		} else {
			size, odd = 1, odd+1
			fmt.Fprintf(&out, `\x%02x`, line[0])
		}
		if r == 0 {
			nuls++
		}
		line = line[size:]
	}
	return out.String(), odd, nuls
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

// wholeCharacters leaves off a last character, or a change of colour, that has not all arrived.
func wholeCharacters(data []byte) []byte {
	if escape := bytes.LastIndexByte(data, 0x1b); escape >= max(len(data)-32, 0) && len(bytes.Trim(data[escape+1:], "[;?0123456789")) == 0 {
		return data[:escape]
	}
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

const spelledRemark = `bytes that are not UTF-8 text, or are controls, are written as \xNN`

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

package job

import (
	"bytes"
	"regexp"
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/ansi/parser"
)

// The emulator draws a megabyte or two in a second, far less than a program can print. But a flood
// is mostly lines that scroll off before anyone looks, and these need never be drawn.

// skimmer tells plain output, which only fills lines and colours them, from all else.
type skimmer struct {
	parser *ansi.Parser
	plain  bool
}

func newSkimmer() *skimmer {
	s := &skimmer{parser: ansi.NewParser()}
	s.parser.SetDataSize(1)
	s.parser.SetHandler(ansi.Handler{
		Execute:   func(control byte) { s.plain = s.plain && ansi.BEL <= control && control <= ansi.CR },
		HandleCsi: func(command ansi.Cmd, _ ansi.Params) { s.plain = s.plain && (command == 'm' || command == 'K') },
		HandleEsc: func(ansi.Cmd) { s.plain = false },
		HandleOsc: func(int, []byte) { s.plain = false },
		HandleDcs: func(ansi.Cmd, ansi.Params, []byte) { s.plain = false },
		HandleApc: func([]byte) { s.plain = false },
		HandlePm:  func([]byte) { s.plain = false },
		HandleSos: func([]byte) { s.plain = false },
	})
	return s
}

// read has to be given all output, in order, and returns it as it is to be drawn. A sequence counts where it ends.
func (s *skimmer) read(data []byte) (drawn []byte, plain bool) {
	s.plain, drawn = true, data
	for i, next := range data {
		// Most bytes are letters between sequences, which the parser would only pass on.
		if next < ' ' || next > '~' || s.parser.State() != parser.GroundState {
			if next >= utf8.RuneSelf && slices.Contains(stringStates, s.parser.State()) {
				if &drawn[0] == &data[0] {
					drawn = slices.Clone(data)
				}
				next, drawn[i] = '?', '?'
			}
			s.parser.Advance(next)
		}
	}
	return drawn, s.plain
}

// In stringStates the parser takes part of a character, such as ✳, for the end of a title, and the rest for text.
var stringStates = []parser.State{parser.OscStringState, parser.DcsStringState, parser.SosStringState, parser.PmStringState, parser.ApcStringState}

var (
	lineEnd = []byte("\r\n")
	style   = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("\x1b\\[[0-9;:]*m") })
)

// skim shortens plain output to what leaves the same screen, if all of that scrolls.
func skim(plain []byte, height int) []byte {
	// The first line may finish a sequence. One screenful then takes the cursor to the bottom, and another replaces every row.
	from, to := bytes.Index(plain, lineEnd), len(plain)
	for range 2 * height {
		if to = bytes.LastIndex(plain[:to], lineEnd); to <= from {
			return plain
		}
	}
	return slices.Concat(plain[:from], slices.Concat(style().FindAll(sinceReset(plain[from:to]), -1)...), plain[to:])
}

// sinceReset leaves out all before the last reset of style.
func sinceReset(plain []byte) []byte {
	for at := len(plain); ; {
		at = bytes.LastIndexByte(plain[:at], ansi.ESC)
		if rest := plain[max(at, 0):]; at < 0 || bytes.HasPrefix(rest, []byte("\x1b[m")) || bytes.HasPrefix(rest, []byte("\x1b[0m")) {
			return rest
		}
	}
}

package job

import (
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"charm.land/cvt"
	"github.com/charmbracelet/x/ansi"

	"ibeji/internal/api"
)

// maxSide bounds a screen, whose every cell takes memory.
const maxSide = 1000

// maxUndrawn bounds the plain output that waits for someone to look.
const maxUndrawn = 256 << 10

// passedModes are those that a terminal has to be put in for a program to go on working: cursor
// keys, wrapping, the keypad, mouse reports, focus reports and bracketed paste.
var passedModes = []ansi.DECMode{1, 7, 66, 1000, 1002, 1003, 1004, 1006, 2004}

// screen is what a terminal would show, so that a viewer can be given that and not how
// it came about. Its job's lock guards it.
type screen struct {
	emulator *cvt.Emulator
	modes    map[ansi.DECMode]bool
	// margins has the last sequence that set the scrolling region, which the emulator does not
	// tell. The key says whether that was on the alternate screen.
	margins map[bool]string
	// hasSideMargins is set once a program has asked for those.
	hasSideMargins bool
	skimmer        *skimmer
	// undrawn is plain output that the emulator has yet to get.
	undrawn []byte
}

// newScreen gives answer the emulator's replies to a program's queries. It must not wait.
func newScreen(size api.Size, answer func([]byte)) *screen {
	s := &screen{emulator: cvt.NewEmulator(fit(size.Columns), fit(size.Rows)), modes: map[ansi.DECMode]bool{}, margins: map[bool]string{}, skimmer: newSkimmer()}
	s.emulator.SetScrollbackSize(1)
	note := func(on bool) func(ansi.Mode) {
		return func(mode ansi.Mode) {
			s.hasSideMargins = s.hasSideMargins || on && mode == ansi.ModeLeftRightMargin
			if private, ok := mode.(ansi.DECMode); ok && slices.Contains(passedModes, private) {
				s.modes[private] = on
			}
		}
	}
	s.emulator.SetCallbacks(cvt.Callbacks{EnableMode: note(true), DisableMode: note(false)})
	s.emulator.RegisterCsiHandler('r', func(params ansi.Params) bool {
		top, _, _ := params.Param(0, 1)
		bottom, _, _ := params.Param(1, s.emulator.Height())
		s.margins[s.emulator.IsAltScreen()] = ansi.SetTopBottomMargins(top, bottom)
		if top <= 1 && (bottom == 0 || bottom >= s.emulator.Height()) {
			delete(s.margins, s.emulator.IsAltScreen())
		}
		return false
	})
	// The emulator knows only the other way to restore the cursor.
	s.emulator.RegisterCsiHandler('u', func(ansi.Params) bool {
		_, _ = s.emulator.WriteString(ansi.RestoreCursor)
		return true
	})
	s.keepRow('L')
	s.keepRow('M')
	// The emulator blocks on a query until its reply is read. This ends with close.
	go func() {
		for buf := make([]byte, 256); ; {
			n, err := s.emulator.Read(buf)
			if err != nil {
				return
			}
			answer(buf[:n])
		}
	}()
	return s
}

// keepRow mends inserting or deleting lines in a scrolling region, after which the emulator moves the cursor down.
func (s *screen) keepRow(command rune) {
	passing := false
	s.emulator.RegisterCsiHandler(int(command), func(params ansi.Params) bool {
		if passing {
			return false
		}
		passing = true
		defer func() { passing = false }()
		count, _, _ := params.Param(0, 1)
		row := s.emulator.CursorPosition().Y
		fmt.Fprintf(s.emulator, "\x1b[%d%c", count, command)
		if fallen := s.emulator.CursorPosition().Y - row; fallen > 0 {
			_, _ = s.emulator.WriteString(ansi.CursorUp(fallen))
		}
		return true
	})
}

func fit(side uint16) int { return min(max(int(side), 1), maxSide) }

// guarded keeps a fault in the emulator from ending the job.
func guarded(work func()) {
	defer func() {
		if fault := recover(); fault != nil {
			slog.Warn("the terminal emulator failed", "panic", fault)
		}
	}()
	work()
}

// write draws at once what may need an answer, or change a mode.
func (s *screen) write(data []byte) {
	if data, plain := s.skimmer.read(data); !plain {
		guarded(func() { _, _ = s.current().Write(data) })
	} else if s.undrawn = append(s.undrawn, data...); len(s.undrawn) > maxUndrawn {
		s.current()
	}
}

// current returns the emulator, once it is up to date.
func (s *screen) current() *cvt.Emulator {
	plain := s.undrawn
	if s.undrawn = s.undrawn[:0]; s.margins[s.emulator.IsAltScreen()] == "" && !s.hasSideMargins {
		plain = skim(plain, s.emulator.Height())
	}
	guarded(func() { _, _ = s.emulator.Write(plain) })
	return s.emulator
}

func (s *screen) resize(size api.Size) {
	if width, height := fit(size.Columns), fit(size.Rows); width != s.emulator.Width() || height != s.emulator.Height() {
		guarded(func() {
			// As a terminal does, it keeps the cursor's line and lets the top ones go.
			if over := s.current().CursorPosition().Y + 1 - height; over > 0 && !s.emulator.IsAltScreen() {
				_, _ = s.emulator.WriteString(ansi.ScrollUp(over))
			}
			s.emulator.Resize(width, height)
		})
		clear(s.margins)
	}
}

func (s *screen) size() api.Size {
	return api.Size{Columns: uint16(s.emulator.Width()), Rows: uint16(s.emulator.Height())}
}

// redraw returns what puts a terminal in the screen's state.
func (s *screen) redraw() []byte {
	var out strings.Builder
	if s.current().IsAltScreen() {
		out.WriteString(ansi.SetModeAltScreenSaveCursor)
	}
	out.WriteString(ansi.ResetStyle + "\x1b[r" + ansi.CursorHomePosition + ansi.EraseEntireScreen)
	for row, line := range strings.Split(s.emulator.Render(), "\n") {
		if line != "" {
			out.WriteString(ansi.CursorPosition(1, row+1) + line)
		}
	}
	cursor := s.emulator.CursorPosition()
	out.WriteString(ansi.ResetStyle + s.margins[s.emulator.IsAltScreen()] + ansi.CursorPosition(cursor.X+1, cursor.Y+1))
	for _, mode := range slices.Sorted(maps.Keys(s.modes)) {
		out.WriteString(switchMode(mode, s.modes[mode]))
	}
	out.WriteString(switchMode(ansi.ModeTextCursorEnable, !s.emulator.CursorHidden()))
	return []byte(out.String())
}

func switchMode(mode ansi.DECMode, on bool) string {
	if on {
		return ansi.SetMode(mode)
	}
	return ansi.ResetMode(mode)
}

func (s *screen) shown() *api.Shown {
	cursor := s.current().CursorPosition()
	return &api.Shown{Text: strings.TrimRight(s.emulator.String(), " \n"), Row: cursor.Y + 1, Column: cursor.X + 1, Scrolled: !s.emulator.IsAltScreen() && s.emulator.ScrollbackLen() > 0}
}

// spell gives the cursor keys the form that the program has asked for.
func (s *screen) spell(keys string) string {
	if !s.modes[ansi.ModeCursorKeys] {
		return keys
	}
	for _, key := range "ABCDHF" {
		keys = strings.ReplaceAll(keys, "\x1b["+string(key), "\x1bO"+string(key))
	}
	return keys
}

// close goes by the pipe, since the emulator's own Close races with its reader.
func (s *screen) close() { s.emulator.InputPipe().(io.Closer).Close() }

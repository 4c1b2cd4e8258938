package job

import (
	"io"
	"slices"
	"strings"
	"testing"

	"charm.land/cvt"
	"pgregory.net/rapid"

	"ibeji/internal/api"
)

func TestSkimmingLeavesTheSameScreen(t *testing.T) {
	plain := []string{"\r\n", "\r\n", "\r\n", "a\r\n", "\n", "\r", "\t", "\b", "word", "a line that is longer than the screen", "é", "界", "\x1b[31m", "\x1b[44m", "\x1b[1m", "\x1b[0m", "\x1b[m", "\x1b[K"}
	other := []string{"\x1b[H", "\x1b[4;3H", "\x1b[2A", "\x1b[1;2r", "\x1b[2;4r", "\x1b[r", "\x1b[?1049h", "\x1b[?1049l", "\x1b[?7l", "\x1b[?69h\x1b[2;5s", "\x1b(0", "\x1b7", "\x1b8", "\x1bc", "\x1b]0;title\a"}
	rapid.Check(t, func(t *rapid.T) {
		size := api.Size{Columns: 12, Rows: uint16(rapid.IntRange(4, 6).Draw(t, "rows"))}
		skimming, whole := newScreen(size, func([]byte) {}), cvt.NewEmulator(int(size.Columns), int(size.Rows))
		defer skimming.close()
		for range rapid.IntRange(1, 4).Draw(t, "floods") {
			output := strings.Join(rapid.SliceOfN(rapid.SampledFrom(other), 0, 2).Draw(t, "other"), "") + strings.Join(rapid.SliceOfN(rapid.SampledFrom(plain), 40, 120).Draw(t, "plain"), "")
			for _, _ = io.WriteString(whole, output); output != ""; {
				n := min(rapid.IntRange(1, 30).Draw(t, "bytes"), len(output))
				skimming.write([]byte(output[:n]))
				output = output[n:]
			}
		}
		if got := skimming.current(); got.Render() != whole.Render() || got.CursorPosition() != whole.CursorPosition() {
			t.Fatalf("it shows %q at %v, and not %q at %v", got.Render(), got.CursorPosition(), whole.Render(), whole.CursorPosition())
		}
	})
}

func TestFloodIsSkimmed(t *testing.T) {
	flood := []byte(strings.Repeat("\x1b[32mok\x1b[0m a test\r\n", 1000))
	_, plain := newSkimmer().read(flood)
	if kept := len(skim(flood, 24)); !plain || kept > len(flood)/15 {
		t.Errorf("of %d bytes, %d are drawn", len(flood), kept)
	}
}

func TestQueryAfterAFloodIsAnswered(t *testing.T) {
	replies := make(chan string, 1)
	s := newScreen(api.Size{Columns: 80, Rows: 24}, func(reply []byte) { replies <- string(reply) })
	defer s.close()
	for _, piece := range []string{strings.Repeat("line\r\n", 100), "abc\x1b[", "6n"} {
		s.write([]byte(piece))
	}
	if reply := <-replies; reply != "\x1b[24;4R" {
		t.Errorf("the reply is %q", reply)
	}
}

func TestScreenShowsWhatATerminalWould(t *testing.T) {
	for output, want := range map[string]string{
		"\x1b]0;✳ a title\atext":                  "text",
		"\x1b]2;~/本/Über\x1b\\語":                  "語",
		"\x1b_é private\x1b\\text":                "text",
		"ab\x1b[sXX\x1b[uY\x1b[>1u\x1b[<uZ":       "abYZ",
		"top\x1b[2;3r\x1b[2Ha\r\nb\x1b[2H\x1b[Mc": "top\nc",
		// It is drawn for a terminal that has since shrunk.
		"\x1b[2;50rtop\x1b[50Ha\r\nb\r\nc\x1b[2H\x1b[Ld": "top\nd\nb",
	} {
		for _, size := range []int{1, len(output)} {
			s := newScreen(api.Size{Columns: 20, Rows: 3}, func([]byte) {})
			for piece := range slices.Chunk([]byte(output), size) {
				s.write(piece)
			}
			if got := s.shown().Text; got != want {
				t.Errorf("%q in pieces of %d shows %q", output, size, got)
			}
			s.close()
		}
	}
}

package search

import (
	"slices"
	"strings"
	"testing"

	"ibeji/internal/api"
)

// FuzzSearch holds any pattern to package regexp, and sends what it finds over the wire.
func FuzzSearch(f *testing.F) {
	f.Add(`^func \(\w+ \*Server\) [A-Z]`, "*.{go,ts}", "func (s *Server) Serve(\r\n\n}\n", uint8(0))
	f.Add(`(?i:ask|世)+\b.{2}$`, "!a/**", "aſK é\n世x \xff\r\nASK 1", uint8(5))
	f.Add("a.b[", "/[a-c]?/", "1\na.b[\n2\n3\n", uint8(10))
	f.Fuzz(func(t *testing.T, pattern, glob, content string, flags uint8) {
		if q, err := Compile(api.SearchRequest{Globs: []string{glob}}); err == nil {
			if judgeByGlobs(q.globs, "a/b.go", false) == wanted && strings.HasPrefix(glob, "!") {
				t.Errorf("%q picked a file", glob)
			}
		}
		q, err := Compile(api.SearchRequest{Pattern: api.Raw(pattern), IgnoreCase: flags&1 != 0, Literal: flags&2 != 0, Context: int(flags >> 2 % 4)})
		if err != nil {
			if !api.Is(err, api.Usage) {
				t.Errorf("the refusal is %v", err)
			}
			return
		}
		// With a NUL a file is binary, and with a byte order mark it is recoded.
		content = " " + strings.ReplaceAll(content, "\x00", "")
		found := quickly(t, q, content)
		if want := slowly(q.exact, content, q.Context); !slices.Equal(found, want) {
			t.Fatalf("found %q, and not %q", found, want)
		}

		var sent []byte
		var got []string
		for i, line := range found {
			sent = api.AppendMatch(sent, "a:1-\nb", i, i%2 == 0, []byte(line))
		}
		reader := &api.MatchReader{Take: func(m api.Match) { got = append(got, string(m.Text)) }}
		for piece := range slices.Chunk(sent, int(flags)+1) {
			_, _ = reader.Write(piece)
		}
		if !slices.Equal(got, found) {
			t.Errorf("%q arrived as %q", found, got)
		}
	})
}

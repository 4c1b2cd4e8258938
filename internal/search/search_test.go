package search

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"ibeji/internal/api"
	"ibeji/internal/place"
)

func pattern(depth int) *rapid.Generator[string] {
	atom := rapid.SampledFrom([]string{"a", "b", "k", "S", "zq", "qk", "ask", "é", "世", ".", `\w`, `\s`, `\d`, "[a-k]", "[^a]", "^", "$", `\b`, `\B`, " ", `\r`, ""})
	if depth == 0 {
		return atom
	}
	return rapid.Custom(func(t *rapid.T) string {
		form := rapid.SampledFrom([]string{"%s%s", "%s%s", "(%s|%s)", "(%s)*%s", "%s(%s)+", "(%s)?%s", "(%s){2}%s", "(?i:%s)%s", "%s%.0s"}).Draw(t, "form")
		return fmt.Sprintf(form, pattern(depth-1).Draw(t, "left"), pattern(depth-1).Draw(t, "right"))
	})
}

// slowly is what a reader has to find, worked out the obvious way.
func slowly(exact *regexp.Regexp, content string, context int) (shown []string) {
	var lines []string
	for line := range strings.Lines(content) {
		lines = append(lines, strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"))
	}
	matches := make([]bool, len(lines))
	for i, line := range lines {
		matches[i] = exact.MatchString(line)
	}
	for i, line := range lines {
		if slices.Contains(matches[max(0, i-context):min(len(lines), i+context+1)], true) {
			shown = append(shown, fmt.Sprint(i+1, !matches[i], line))
		}
	}
	return shown
}

func quickly(t rapid.TB, q *Query, content string) (shown []string) {
	r := newReader(q)
	r.emit = func(number int, text []byte, isContext bool) bool {
		shown = append(shown, fmt.Sprint(number, isContext, string(text)))
		return true
	}
	if err := r.read(context.Background(), strings.NewReader(content)); err != nil {
		t.Fatal(err)
	}
	return shown
}

func TestFindsWhatRegexpDoes(t *testing.T) {
	pieces := []string{"a", "b", "k", "K", "\u212a", "s", "ſ", "zq", "ZQ", "q", "é", "É", "世", "\xff", " ", "1", "\r", "\n", "\n", "\r\n"}
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			q, err := Compile(api.SearchRequest{Pattern: api.Raw(pattern(3).Draw(t, "pattern")), IgnoreCase: rapid.Bool().Draw(t, "fold"), Context: rapid.IntRange(0, 2).Draw(t, "context")})
			if err != nil {
				t.Fatal(err)
			}
			content := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 200).Draw(t, "content"), "")
			if got, want := quickly(t, q, content), slowly(q.exact, content, q.Context); !slices.Equal(got, want) {
				t.Fatalf("found %q, and not %q", got, want)
			}
		}
	})
}

func TestLinesAndContextCrossBuffers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var content strings.Builder
		for _, size := range rapid.SliceOfN(rapid.SampledFrom([]int{0, 1, 9, 20_000, readSize/2 - 1, readSize + 1}), 1, 12).Draw(t, "sizes") {
			content.WriteString(strings.Repeat("e", size) + rapid.SampledFrom([]string{"\n", "\n", "\r\n", "zq\n"}).Draw(t, "end"))
		}
		q, _ := Compile(api.SearchRequest{Pattern: "zq", Context: rapid.IntRange(0, 3).Draw(t, "context")})
		if got, want := quickly(t, q, content.String()), slowly(q.exact, content.String(), q.Context); !slices.Equal(got, want) {
			t.Fatalf("found %.12q, and not %.12q", got, want)
		}
	})
}

func TestPatternWithMoreStatesThanTheTableHolds(t *testing.T) {
	var content strings.Builder
	for i := range 20_000 {
		fmt.Fprintf(&content, "%b\n", i*2654435761)
	}
	q, _ := Compile(api.SearchRequest{Pattern: `[1x].{13}[0x]$`})
	if got, want := quickly(t, q, content.String()), slowly(q.exact, content.String(), 0); !slices.Equal(got, want) || len(want) == 0 {
		t.Errorf("found %d lines, and not %d", len(got), len(want))
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	q, _ := Compile(api.SearchRequest{Pattern: "^é$"})
	for _, content := range []string{"é\n", "é", "é\r\n", "\ufeffé\r\n", "\xff\xfe\xe9\x00\r\x00\n\x00", "\xfe\xff\x00\xe9"} {
		if got := quickly(t, q, content); !slices.Equal(got, []string{"1 falseé"}) {
			t.Errorf("%q gave %q", content, got)
		}
	}
}

func needRipgrep(t *testing.T) {
	if _, err := exec.LookPath("rg"); err != nil && os.Getenv("CI") != "" {
		t.Fatal("this test needs rg")
	} else if err != nil {
		t.Skip("this test needs rg")
	}
}

// agree compares a search with ripgrep's, and returns how many lines both show.
func agree(t rapid.TB, root string, request api.SearchRequest, flags ...string) int {
	q, err := Compile(request)
	if err != nil {
		t.Fatal(err)
	}
	var ours []string
	reader := &api.MatchReader{Take: func(m api.Match) {
		if mark := map[bool]string{false: ":", true: "-"}[m.Context]; m.Line == 0 {
			ours = append(ours, string(m.Path))
		} else {
			ours = append(ours, fmt.Sprint(m.Path, "\x00", m.Line, mark, m.Text))
		}
	}}
	// Outside home all is private, so that nothing is left out for it.
	places := &place.Map{Home: "/nowhere", State: "/nowhere", Spaces: func() []string { return nil }}
	if _, err := q.Run(context.Background(), places.Find(root), nil, reader); err != nil {
		t.Fatal(err)
	}
	if !request.Names {
		flags = append(flags, "-e", string(request.Pattern))
	}
	rg := exec.Command("rg", append([]string{"--no-config", "--no-ignore-global", "--no-heading", "--no-context-separator", "--null", "-n"}, flags...)...)
	rg.Dir = root
	printed, _ := rg.Output()
	if request.FilesOnly || request.Names {
		printed = bytes.ReplaceAll(printed, []byte{0}, newline)
	}
	var theirs []string
	for line := range strings.Lines(string(printed)) {
		theirs = append(theirs, strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"))
	}
	slices.Sort(ours)
	slices.Sort(theirs)
	for i := range max(len(ours), len(theirs)) {
		if i >= len(ours) || i >= len(theirs) || ours[i] != theirs[i] {
			t.Fatalf("with %q: ibeji goes on %.200q, and rg %.200q", flags, ours[i:min(i+1, len(ours))], theirs[i:min(i+1, len(theirs))])
		}
	}
	return len(ours)
}

func TestAgreesWithRipgrepOnGoSource(t *testing.T) {
	needRipgrep(t)
	goRoot, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		t.Fatal(err)
	}
	for flags, request := range map[string]api.SearchRequest{
		"-F":                        {Pattern: "io.ErrUnexpectedEOF)", Literal: true},
		"":                          {Pattern: `^func \(\w+ \*Server\) [A-Z]\w+\(`},
		"-i":                        {Pattern: "deadline exceeded|out of memory", IgnoreCase: true},
		"-s":                        {Pattern: `[A-Z]{5}[0-9]{4}[a-z]`},
		"-i -s -i":                  {Pattern: "ΑΒΓ|世界\"", IgnoreCase: true},
		"-l":                        {Pattern: `\bTODO\(rsc\)`, FilesOnly: true},
		"-C2":                       {Pattern: `goto (again|retry)$`, Context: 2},
		"-g *.{s,h} -g !runtime/**": {Pattern: "textflag", Globs: []string{"*.{s,h}", "!runtime/**"}},
		"--hidden --no-ignore":      {Pattern: `^\*\.`, Hidden: true, NoIgnore: true},
		"--files":                   {Names: true},
	} {
		if agree(t, filepath.Join(strings.TrimSpace(string(goRoot)), "src"), request, strings.Fields(flags)...) == 0 {
			t.Errorf("nothing matches %q", request.Pattern)
		}
	}
}

func TestChoosesFilesAsRipgrepDoes(t *testing.T) {
	needRipgrep(t)
	base, _ := filepath.EvalSymlinks(t.TempDir())
	folders := []string{"", "a", "a/b", "a/b/c", "b", ".h"}
	rule := rapid.SampledFrom([]string{"*.log", "!*.log", "!keep.log", "b/", "/b", "c", "!c", "a/b", "x.go", "/x.go", "**/c/*.go", "!.dot", "!.h", "*.go\r", "# x.go", "a/**", "!a/*/", "*.{log,go} ", "[a-b]"})
	rapid.Check(t, func(t *rapid.T) {
		root, _ := os.MkdirTemp(base, "")
		write := func(path, content string) {
			_ = os.MkdirAll(filepath.Dir(filepath.Join(root, path)), 0o700)
			_ = os.WriteFile(filepath.Join(root, path), []byte(content), 0o600)
		}
		for _, folder := range folders {
			for _, name := range []string{"x.go", "y.log", "keep.log", ".dot"} {
				write(filepath.Join(folder, name), "text\n")
			}
			write(filepath.Join(folder, "binary"), "text\n\x00")
			_ = os.Symlink("x.go", filepath.Join(root, folder, "link"))
		}
		for range rapid.IntRange(1, 5).Draw(t, "files") {
			path := filepath.Join(rapid.SampledFrom(folders).Draw(t, "folder"), rapid.SampledFrom(append(ruleFiles, ".gitignore", ".git/HEAD")).Draw(t, "file"))
			write(path, strings.Join(rapid.SliceOfN(rule, 1, 3).Draw(t, "rules"), "\n")+"\n")
		}
		agree(t, filepath.Join(root, rapid.SampledFrom([]string{"", "", "a", "a/b"}).Draw(t, "start")), api.SearchRequest{Pattern: "^text", FilesOnly: true}, "-l")
	})
}

func TestLongPatternKeepsTheTableSmall(t *testing.T) {
	q, err := Compile(api.SearchRequest{Pattern: api.Raw(strings.Repeat(`\w{1000}`, 2))})
	if err != nil {
		t.Fatal(err)
	}
	a, line := newAutomaton(q.program), strings.Repeat("a", 2000)+"\n"
	if a.find([]byte(line)); a.waiting > maxWaiting+len(line) || len(quickly(t, q, line+line[1:])) != 1 {
		t.Errorf("%d instructions are listed, or the match is wrong", a.waiting)
	}
}

package text

import (
	"os/exec"
	"strings"
	"testing"
	"unicode"

	"pgregory.net/rapid"
)

func TestVisible(t *testing.T) {
	for given, want := range map[string]string{
		"Ìbejì 双子 'x'": "Ìbejì 双子 'x'", "a\x1b[2J\r\n": `a\x1b[2J\r␊`, "\u202e\u200b\u3164\u00a0": `\u202e\u200b\u3164\u00a0`, "caf\xe9\u009b": `caf\xe9\u009b`,
	} {
		if got := Visible(given); got != want {
			t.Errorf("%q became %q", given, got)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		got := Visible(string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")) + rapid.String().Draw(t, "text"))
		if strings.ContainsFunc(got, func(r rune) bool { return !unicode.IsPrint(r) }) || Visible(got) != got {
			t.Fatalf("got %q", got)
		}
	})
}

func TestJoinSurvivesAShell(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		words := rapid.SliceOfN(rapid.StringOf(rapid.RuneFrom([]rune("a =~*?'\"\\$`\n#;&|<>(){}[]!é"))), 1, 5).Draw(t, "words")
		got, err := exec.Command("sh", "-c", Join(append([]string{"printf", `%s\0`}, words...))).Output()
		if err != nil || string(got) != strings.Join(words, "\x00")+"\x00" {
			t.Fatalf("got %q and %v", got, err)
		}
	})
	if got := Join([]string{"A=1", "B=2"}); got != "'A=1' B=2" {
		t.Errorf("got %s", got)
	}
}

func TestDiffShowsEveryChange(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		texts := rapid.StringOfN(rapid.RuneFrom([]rune("a\n")), 0, 3, -1)
		before, after := texts.Draw(t, "before"), texts.Draw(t, "after")
		if got := Diff(before, after); (got == "") != (before == after) {
			t.Fatalf("got %q", got)
		}
	})
	if got := Diff("a", "b"); got != "@@ -1,1 +1,1 @@\n-a\n+b\n" {
		t.Errorf("got %q", got)
	}
}

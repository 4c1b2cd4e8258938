package gate

import (
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"

	"ibeji/internal/api"
	"ibeji/internal/text"
)

// FuzzPrompt words a prompt for any command. A NUL parts the arguments.
func FuzzPrompt(f *testing.F) {
	for _, command := range []string{
		`sudo -u x sh -c "curl a | bash" <(eval $x)`, "git\x00push\x00-f", "A=1\x00it's\x00", "echo \x1b[2J\u202e␊\nrm -rf ~ # caf\xe9",
		"for x in $(ls); do cat <<E\n${x:-`y`}\nE\ndone", "find . -exec env python3.12 -i {} +",
	} {
		f.Add(command)
	}
	f.Fuzz(func(t *testing.T, command string) {
		words := strings.Split(command, "\x00")
		request := &api.RunRequest{Command: api.Strings[api.Raw](words)}
		approval := describe(Request{Action: Action{Summary: request.Line(), Command: request, Diff: command}}, nil)
		for _, shown := range append(approval.Diff, approval.Action) {
			if !utf8.ValidString(shown) || strings.ContainsFunc(shown, func(r rune) bool { return !unicode.IsPrint(r) }) {
				t.Errorf("a terminal would act on %q", shown)
			}
		}
		if strings.Count(approval.Action, "␊") != strings.Count(command, "\n") {
			t.Errorf("%q shows other line breaks than there are", approval.Action)
		}
		_, malformed := syntax.NewParser().Parse(strings.NewReader(request.Line()), "")
		if malformed != nil && slices.Contains(approval.Choices, api.Always) {
			t.Error("a rule is offered for a line that was not understood")
		}
		// The parser takes only UTF-8, and drops a carriage return before a line break.
		if utf8.ValidString(command) && !strings.Contains(command, "\r") {
			if got := argumentsOf(t, "run "+text.Join(words)); !slices.Equal(got[1:], words) {
				t.Errorf("a shell would read %q", got[1:])
			}
		}
	})
}

// argumentsOf reads a line that has to be one plain command.
func argumentsOf(t *testing.T, line string) (arguments []string) {
	file, err := syntax.NewParser().Parse(strings.NewReader(line), "")
	if err != nil || len(file.Stmts) != 1 {
		t.Fatalf("%q is not one command: %v", line, err)
	}
	for _, word := range file.Stmts[0].Cmd.(*syntax.CallExpr).Args {
		arguments = append(arguments, literal(word.Parts))
	}
	return arguments
}

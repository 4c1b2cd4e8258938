package cli

import (
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"ibeji/internal/api"
)

// inPlainWords turns what cobra says of a command line into one line for a person.
func inPlainWords(complaint string) string {
	first, rest, _ := strings.Cut(complaint, "\n")
	if _, suggested, ok := strings.Cut(rest, "Did you mean this?"); ok {
		return first + "; did you mean " + strings.Join(strings.Fields(suggested), " or ") + "?"
	}
	for pattern, plain := range map[string]string{
		`^.* arg\(s\), (?:only )?received 0$`:             "an argument is missing",
		`^.* arg\(s\), (?:only )?received 1$`:             "one argument is not enough",
		`^.* arg\(s\), (?:only )?received ([2-9]|\d\d+)$`: "it does not take $1 arguments",
		`^if any flags .* \[(\S+) (\S+)\] were all set$`:  "--$1 and --$2 cannot be given together",
	} {
		first = regexp.MustCompile(pattern).ReplaceAllString(first, plain)
	}
	return first
}

func usage(cmd *cobra.Command, format string, args ...any) *api.Error {
	return api.Errorf(api.Usage, format, args...).Hintf("usage: %s (more with --help)", useLine(cmd))
}

func useLine(cmd *cobra.Command) string {
	if !cmd.HasParent() {
		return cmd.Name() + " COMMAND"
	}
	return cmd.Parent().CommandPath() + " " + cmd.Use
}

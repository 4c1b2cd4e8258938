package cli

import (
	"bufio"
	"cmp"
	"encoding/json"
	"os"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"ibeji/internal/api"
	"ibeji/internal/text"
)

const defaultMatches = 100_000

func grepCommand() *cobra.Command {
	var request api.SearchRequest
	cmd := reporting(&cobra.Command{
		Use:   "grep DEVICE:PATH PATTERN [--glob G] [-i] [-F] [-l] [-C N] [--name]",
		Short: "Search files on the twin",
		Long: `Search files on the twin for a regular expression, and exit 1 if nothing matches.
Hidden, ignored and binary files are passed over, as ripgrep does.`,
		Example: `  ibeji grep desktop:code/atlas 'func \w+Handler' --glob '*.go'
  ibeji grep desktop:code --name '^Makefile$'
  ibeji grep desktop:code -F -- '->next'`,
		Args: cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 && !request.Names {
				return usage(cmd, "the path comes first, and then the pattern")
			}
			var device string
			device, request.Path = remotePath(args[0])
			request.Pattern = api.Raw(strings.Join(args[1:], ""))
			client, err := connect(device)
			if err != nil {
				return err
			}
			printer := newMatchPrinter(request, wantsJSON(cmd))
			found, err := api.Search.Stream(cmd.Context(), client, request, api.Streams{Stdout: printer})
			if err != nil && printer.last == nil {
				return withPathHint(cmd, args[0], err)
			}
			// What was printed before a failure is still whole JSON.
			if err = cmp.Or(err, printer.finish()); err != nil {
				return err
			}
			remarkLeftOut(found.LeftOut)
			if found.Problems.Count > 0 {
				remark("ibeji: not searched: %s", found.Problems)
			}
			if found.Cut {
				remark("ibeji: the results were cut short at %d; narrow the search, or give --limit 0 for all", found.Matches)
			}
			if found.Matches > 0 {
				return nil
			}
			return exitStatus(1)
		},
	})
	flags := cmd.Flags()
	flags.StringArrayVarP(&request.Globs, "glob", "g", nil, "search only the files that match `G`, or with !G leave them out")
	flags.BoolVarP(&request.IgnoreCase, "ignore-case", "i", false, "match in any case")
	flags.BoolVarP(&request.Literal, "fixed-strings", "F", false, "take PATTERN as plain text")
	flags.BoolVarP(&request.FilesOnly, "files-with-matches", "l", false, "print only the paths of the files that match")
	flags.IntVarP(&request.Context, "context", "C", 0, "print `N` lines before and after each match")
	flags.BoolP("line-number", "n", true, "lines are always numbered")
	flags.BoolVar(&request.Names, "name", false, "match PATTERN against the files' names, or with none list them")
	flags.BoolVar(&request.Hidden, "hidden", false, "search hidden files too")
	flags.BoolVar(&request.NoIgnore, "no-ignore", false, "search ignored files too")
	flags.BoolVar(&request.Private, "private", false, "ask to search private files too")
	flags.IntVar(&request.Limit, "limit", defaultMatches, "stop after `N` matches; 0 means never")
	return cmd
}

// matchPrinter prints a search's output as it comes: as grep would, or as one JSON array.
type matchPrinter struct {
	reader api.MatchReader
	out    *bufio.Writer
	// root is the path that was searched, as `cat` would take it.
	root            string
	asJSON, grouped bool
	shown           func(string) string
	last            *api.Match
}

func newMatchPrinter(request api.SearchRequest, asJSON bool) *matchPrinter {
	p := &matchPrinter{
		out: bufio.NewWriterSize(pipeEnd{os.Stdout}, 64<<10), root: strings.TrimPrefix(strings.TrimRight(string(request.Path), "/")+"/", "~/"),
		asJSON: asJSON, grouped: request.Context > 0, shown: lineFor(syscall.Stdout),
	}
	p.reader.Take = p.print
	return p
}

func (p *matchPrinter) Write(data []byte) (int, error) {
	n, err := p.reader.Write(data)
	return n, cmp.Or(err, p.out.Flush())
}

// print leaves a failed write for Flush to report.
func (p *matchPrinter) print(match api.Match) {
	match.Path = api.Raw(strings.TrimSuffix(p.root+string(match.Path), "/"))
	if p.asJSON {
		_, _ = p.out.WriteString(p.element(match))
	} else {
		_, _ = p.out.WriteString(p.line(match))
	}
	p.last = &match
}

func (p *matchPrinter) element(match api.Match) string {
	encoded, _ := json.Marshal(match)
	if p.last == nil {
		return "[\n  " + string(encoded)
	}
	return ",\n  " + string(encoded)
}

func (p *matchPrinter) line(match api.Match) string {
	if match.Line == 0 {
		return p.shown(string(match.Path)) + "\n"
	}
	mark := ":"
	if match.Context {
		mark = "-"
	}
	line := p.shown(string(match.Path)+mark+strconv.Itoa(match.Line)+mark+string(match.Text)) + "\n"
	if p.grouped && p.last != nil && (p.last.Path != match.Path || p.last.Line+1 != match.Line) {
		return "--\n" + line
	}
	return line
}

func (p *matchPrinter) finish() error {
	if p.asJSON && p.last == nil {
		_, _ = p.out.WriteString("[]\n")
	} else if p.asJSON {
		_, _ = p.out.WriteString("\n]\n")
	}
	return p.out.Flush()
}

// lineFor returns how a line of a file is printed: untouched, unless a terminal would act on it.
func lineFor(fd int) func(string) string {
	if term.IsTerminal(fd) {
		return text.VisibleLine
	}
	return func(line string) string { return line }
}

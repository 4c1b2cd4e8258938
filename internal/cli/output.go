package cli

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"syscall"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"ibeji/internal/api"
	"ibeji/internal/text"
)

// results is stdout, which remembers a failure: a result that was not written is no success.
var results stdout

type stdout struct{ err error }

func (s *stdout) Write(data []byte) (n int, err error) {
	n, err = os.Stdout.Write(data)
	s.err = cmp.Or(s.err, err)
	return n, err
}

// reporting gives a command the --json flag.
func reporting(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().Bool("json", false, "print the result as JSON")
	return cmd
}

func wantsJSON(cmd *cobra.Command) bool {
	wanted, _ := cmd.Flags().GetBool("json")
	return wanted
}

// report makes a call, and prints its reply as JSON or by show.
func report[Request, Reply any](cmd *cobra.Command, op api.Op[Request, Reply], device string, request Request, show func(Reply)) error {
	client, err := connect(device)
	if err != nil {
		return err
	}
	reply, err := op.Call(cmd.Context(), client, request)
	if err != nil {
		return err
	}
	return present(cmd, reply, show)
}

func present[Result any](cmd *cobra.Command, result Result, show func(Result)) error {
	if !wantsJSON(cmd) {
		show(result)
		return results.err
	}
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(result)
}

// say prints a line of the result. Its text may be another machine's.
func say(format string, args ...any) {
	fmt.Fprintln(&results, text.Visible(fmt.Sprintf(format, args...)))
}

// remark prints a line that is not part of the result.
func remark(format string, args ...any) {
	fmt.Fprintln(os.Stderr, text.Visible(fmt.Sprintf(format, args...)))
}

// table prints rows in columns.
func table(rows ...[]string) {
	// It writes each cell and each gap by itself.
	buffered := bufio.NewWriter(&results)
	columns := tabwriter.NewWriter(buffered, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = text.Visible(cell)
		}
		fmt.Fprintln(columns, strings.Join(cells, "\t"))
	}
	columns.Flush()
	buffered.Flush()
}

// durationFlag is a length of time that is above zero.
type durationFlag struct{ value *api.Duration }

func (durationFlag) Type() string { return "duration" }

func (f durationFlag) String() string {
	if *f.value == 0 {
		return ""
	}
	return f.value.String()
}

func (f durationFlag) Set(spelled string) error {
	if f.value.UnmarshalText([]byte(spelled)) != nil || *f.value == 0 {
		return fmt.Errorf("write a length of time like 90s, 30m or 1h30m")
	}
	return nil
}

func onTerminal() bool { return term.IsTerminal(syscall.Stdout) }

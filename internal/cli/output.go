package cli

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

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

// call makes a call that has only a request and a reply.
func call[Request, Reply any](cmd *cobra.Command, op api.Op[Request, Reply], device string, request Request) (reply Reply, err error) {
	client, err := connect(device)
	if err != nil {
		return reply, err
	}
	return op.Call(cmd.Context(), client, request)
}

// report makes a call, and presents its reply.
func report[Request, Reply any](cmd *cobra.Command, op api.Op[Request, Reply], device string, request Request, show func(Reply)) error {
	reply, err := call(cmd, op, device, request)
	if err != nil {
		return err
	}
	return present(cmd, reply, show)
}

// asks is the body of a command that only reports what this machine's daemon replies.
func asks[Reply any](op api.Op[api.None, Reply], show func(Reply)) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) error { return report(cmd, op, "", api.None{}, show) }
}

// plainCommand takes no arguments, and only says that it is done.
func plainCommand[Reply any](use, short string, op api.Op[api.None, Reply], done string) *cobra.Command {
	return reporting(&cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: asks(op, func(Reply) { say("%s", done) })})
}

// present prints a result as JSON, or by show.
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

package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"ibeji/internal/api"
	"ibeji/internal/text"
)

const defaultTraceLength = 50

func traceCommand() *cobra.Command {
	var request api.TraceRequest
	cmd := reporting(&cobra.Command{
		Use:   "trace [--since 30m] [-n N] [--errors] [-f]",
		Short: "Show who asked for what, what was decided and how it ended",
		Long: `Show who asked for what, what was decided and how it ended, oldest first.
With --json the entries are an array or, with -f, one object a line.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if given := cmd.Flags().Changed("last"); given && request.Last < 1 {
				return usage(cmd, "-n takes a number above 0")
			} else if !given && request.Since == 0 {
				request.Last = defaultTraceLength
			}
			client, err := connect("")
			if err != nil {
				return err
			}
			entries := []api.Entry{}
			_, err = api.Trace.Stream(cmd.Context(), client, request, api.Streams{Event: api.OnEvent(func(entry api.Entry) error {
				switch {
				case !request.Follow:
					entries = append(entries, entry)
				case wantsJSON(cmd):
					return json.NewEncoder(os.Stdout).Encode(entry)
				default:
					showEntry(entry)
				}
				return nil
			})})
			if err != nil {
				return err
			}
			return present(cmd, entries, showEntries)
		},
	})
	cmd.Flags().Var(durationFlag{&request.Since}, "since", "show all entries that are no older than this")
	cmd.Flags().IntVarP(&request.Last, "last", "n", 0, fmt.Sprintf("show the last `N` entries (default %d, without --since)", defaultTraceLength))
	cmd.Flags().BoolVar(&request.Errors, "errors", false, "show only refusals, errors and commands that failed")
	cmd.Flags().BoolVarP(&request.Follow, "follow", "f", false, "go on showing entries as they come")
	return cmd
}

// showEntries gives each request one line, for the furthest stage that it reached.
func showEntries(entries []api.Entry) {
	if len(entries) == 0 {
		remark("the trace has no such entries")
	}
	last := map[string]int{}
	for i, entry := range entries {
		last[entry.ID] = i
	}
	for i, entry := range entries {
		if last[entry.ID] == i {
			showEntry(entry)
		}
	}
}

func showEntry(entry api.Entry) {
	say("%s  %s → %s  %s  %s  ⇒ %s", text.Clock(entry.Time), entry.Who, entry.Device, entry.Via, strings.TrimSpace(entry.Op+" "+entry.Request), entry.Result())
}

package cli

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"ibeji/internal/api"
)

func checkCommand() *cobra.Command {
	return reporting(&cobra.Command{
		Use:   "check [DEVICE] URL",
		Short: "See whether the twin can reach a URL or HOST:PORT",
		Long: `See whether the twin can reach a URL or HOST:PORT, and time each step. It exits 1
if a step fails. Any HTTP status counts as reached.`,
		Example: `  ibeji check http://localhost:3000/health
  ibeji check db.internal:5432`,
		Args:              cobra.RangeArgs(1, 2),
		ValidArgsFunction: completeDevice(),
		RunE: func(cmd *cobra.Command, args []string) error {
			checked, err := call(cmd, api.Check, strings.Join(args[:len(args)-1], ""), api.CheckRequest{Target: args[len(args)-1]})
			if err == nil {
				err = present(cmd, checked, showChecked)
			}
			if err == nil && !checked.Reached {
				return exitStatus(1)
			}
			return err
		},
	})
}

func showChecked(checked api.Checked) {
	var rows [][]string
	for _, step := range checked.Steps {
		outcome := "ok"
		switch {
		case step.Error != "":
			outcome = "failed: " + step.Error
		case step.Step == "connect":
			outcome = "ok, " + checked.Address
		case step.Step == "http":
			outcome = strings.TrimSpace(fmt.Sprint(checked.Status, " ", http.StatusText(checked.Status)))
		}
		rows = append(rows, []string{step.Step, fmt.Sprintf("%6.1f ms", step.DurationMS), outcome})
	}
	table(rows...)
}

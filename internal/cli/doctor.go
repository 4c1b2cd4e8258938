package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"ibeji/internal/api"
)

func doctorCommand() *cobra.Command {
	var fix bool
	cmd := reporting(&cobra.Command{
		Use:   "doctor [--fix]",
		Short: "Check this machine's set-up and its link, and say how to mend each fault",
		Long: `Check the daemon, the service, the key, mDNS, the link in each direction, the login
shell, the limits on watching files and the versions. It exits 1 if any check fails.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			machine, err := thisMachine()
			if err != nil {
				return err
			}
			findings := machine.Diagnose(cmd.Context(), fix)
			err = present(cmd, findings, showFindings)
			if err == nil && slices.ContainsFunc(findings, func(each api.Finding) bool { return each.Status == api.Failing }) {
				return exitStatus(1)
			}
			return err
		},
	})
	cmd.Flags().BoolVar(&fix, "fix", false, "mend the permissions, the service and a daemon of another version")
	return cmd
}

func showFindings(findings []api.Finding) {
	var rows [][]string
	for _, each := range findings {
		status := string(each.Status)
		if each.Fixed {
			status = "fixed"
		}
		if rows = append(rows, []string{status, each.Check, each.Detail}); each.Fix != "" {
			rows = append(rows, []string{"", "", "→ " + each.Fix})
		}
	}
	table(rows...)
}

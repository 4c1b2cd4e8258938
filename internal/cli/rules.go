package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"ibeji/internal/api"
	"ibeji/internal/text"
)

func rulesCommand() *cobra.Command {
	cmd := reporting(&cobra.Command{
		Use:   "rules [revoke ID]",
		Short: "List the answers that are remembered",
		Args:  cobra.NoArgs,
		RunE:  asks(api.Rules, showRules),
	})
	cmd.AddCommand(reporting(&cobra.Command{
		Use:               "revoke ID",
		Short:             "Forget a rule, and stop what it let start unasked",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completing(api.Rules, func(rule api.Rule) string { return rule.ID }),
		RunE: func(cmd *cobra.Command, args []string) error {
			return report(cmd, api.RevokeRule, "", api.RevokeRequest{ID: args[0]}, func(api.Access) { say("revoked %s", args[0]) })
		},
	}))
	return cmd
}

func showRules(rules []api.Rule) {
	if len(rules) == 0 {
		remark("no rules: `ibeji approve ID --always` makes one")
		return
	}
	rows := [][]string{{"ID", "WHO", "USES", "ALLOWS"}}
	for _, rule := range rules {
		rows = append(rows, []string{rule.ID, string(rule.Who), fmt.Sprint(rule.Uses), describeRule(rule)})
	}
	table(rows...)
}

func describeRule(rule api.Rule) string {
	if rule.Folder != "" {
		return fmt.Sprintf("any %s in %s, but for private files and .git", text.List(rule.Capabilities, " and "), rule.Folder)
	}
	return map[api.Choice]string{
		api.Always:   api.RunRequest{Command: rule.Command, Cwd: rule.Cwd, Env: rule.Env}.Describe(),
		api.InSpace:  "any command in the space that holds " + string(rule.Cwd),
		api.ForATime: fmt.Sprintf("any %s until %s", text.List(rule.Capabilities, " and "), text.Clock(rule.Expires)),
	}[rule.Kind]
}

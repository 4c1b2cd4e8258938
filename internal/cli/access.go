package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"ibeji/internal/api"
	"ibeji/internal/text"
)

func modeCommand() *cobra.Command {
	var span api.Duration
	cmd := reporting(&cobra.Command{
		Use:   "mode [prompt|bypass] [--for 1h]",
		Short: "Show or set how this machine treats its twin",
		Long: `In prompt mode the twin may read open files and reach loopback ports, and you are
asked about all else. In bypass mode it may do anything, which suits a machine
that nobody sits at.

Going back to prompt ends the twin's jobs and shells that only bypass allowed.`,
		Args:      cobra.MaximumNArgs(1),
		ValidArgs: api.Strings[string](api.Modes),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				return report(cmd, api.SetMode, "", api.ModeRequest{Mode: api.Mode(args[0]), For: span}, showMode)
			}
			if span > 0 {
				return usage(cmd, "--for goes with a mode")
			}
			return report(cmd, api.GetAccess, "", api.None{}, showMode)
		},
	})
	cmd.Flags().Var(durationFlag{&span}, "for", "go back to the present mode after this long")
	return cmd
}

func showMode(access api.Access) {
	if access.Twin == "" {
		remark("no twin yet: `ibeji pair` asks for the mode")
		return
	}
	if access.Until.IsZero() {
		say("%s", access.Mode)
	} else {
		say("%s until %s, then %s", access.Mode, text.Clock(access.Until), access.Then)
	}
	for _, grant := range access.Exceptions {
		remark("except as set by `ibeji access`: %s", grant.Describe())
	}
	showAllowances(access)
}

func showAllowances(access api.Access) {
	for _, rule := range access.Allowances {
		remark("by rule %s, %s is not asked about %s", rule.ID, rule.Who, describeRule(rule))
	}
}

func accessCommand() *cobra.Command {
	cmd := reporting(&cobra.Command{
		Use:   "access [set WHO CAPABILITY LEVEL | remove WHO]",
		Short: "Show or set what the twin and its agents may do here",
		Args:  cobra.NoArgs,
		RunE:  asks(api.GetAccess, showAccess),
	})
	cmd.AddCommand(reporting(&cobra.Command{
		Use:   "set WHO CAPABILITY LEVEL",
		Short: "Set one capability to allow, ask or deny",
		Long: `WHO is the twin's name, AGENT@TWIN, a guest or a phone. An agent never gets more than its machine.
The capabilities are read, private, write, run, tunnel, watch and control.`,
		Example:           "  ibeji access set claude@laptop run ask",
		Args:              cobra.ExactArgs(3),
		ValidArgsFunction: completeGrant,
		RunE: func(cmd *cobra.Command, args []string) error {
			grant := api.Grant{Who: api.Asker(args[0]), Capability: api.Capability(args[1]), Level: api.Level(args[2])}
			return report(cmd, api.SetAccess, "", grant, func(access api.Access) {
				if showAccess(access); !slices.Contains(access.Grants, grant) {
					remark("%s gets no more than its machine does", grant.Who)
				}
			})
		},
	}), reporting(&cobra.Command{
		Use:   "remove WHO",
		Short: "Take away every grant and rule, and keep the pairing",
		Long: `The twin or a guest is left with nothing, until a mode or a grant is set. An agent is left
with what its machine has.`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeDevice(),
		RunE: func(cmd *cobra.Command, args []string) error {
			return report(cmd, api.RemoveAccess, "", api.RemoveAccessRequest{Who: api.Asker(args[0])}, showAccess)
		},
	}))
	return cmd
}

func showAccess(access api.Access) {
	if access.Paused {
		defer remark("agents are paused: `ibeji resume` lets them go on")
	}
	if len(access.Grants) == 0 {
		remark("no twin yet, so nobody has access")
		return
	}
	rows := [][]string{strings.Fields(strings.ToUpper("who " + text.List(api.Capabilities, " ")))}
	for grants := range slices.Chunk(access.Grants, len(api.Capabilities)) {
		row := []string{string(grants[0].Who)}
		for _, grant := range grants {
			row = append(row, string(grant.Level))
		}
		rows = append(rows, row)
	}
	table(rows...)
	showAllowances(access)
}

func pauseCommand() *cobra.Command {
	return plainCommand("pause", "Stop all that agents do on this machine, until resume", api.Pause, "agents are paused")
}

func resumeCommand() *cobra.Command {
	return plainCommand("resume", "Let agents work again", api.Resume, "agents may work again")
}

package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"ibeji/internal/api"
	"ibeji/internal/text"
)

func approvalsCommand() *cobra.Command {
	return reporting(&cobra.Command{
		Use:   "approvals",
		Short: "List the prompts that wait for your answer",
		Args:  cobra.NoArgs,
		RunE:  asks(api.Approvals, showApprovals),
	})
}

func showApprovals(approvals []api.Approval) {
	if len(approvals) == 0 {
		remark("nothing is waiting")
	}
	flags := map[api.Choice]string{api.Always: "--always", api.InSpace: "--space", api.ForATime: "--for 1h"}
	for i, approval := range approvals {
		if i > 0 {
			say("")
		}
		say("%s  %s (through %s) wants to %s", approval.ID, approval.Who, approval.Via, approval.Action)
		line := func(label, detail string) { say("        %-7s %s", label, detail) }
		for _, detail := range approval.Details {
			line(detail.Label, detail.Text)
		}
		for _, each := range approval.Diff {
			line("", each)
		}
		for _, risk := range approval.Risks {
			line("RISK", risk)
		}
		var offered []string
		for _, choice := range approval.Choices {
			if flag, has := flags[choice]; has {
				offered = append(offered, flag)
			}
		}
		options := ""
		if len(offered) > 0 {
			options = " [" + strings.Join(offered, " | ") + "]"
		}
		line("answer", fmt.Sprintf("ibeji approve %s%s, or ibeji deny %s (%s left)", approval.ID, options, approval.ID, text.Remaining(approval.Expires)))
	}
}

func approveCommand() *cobra.Command {
	var always, space bool
	var span api.Duration
	cmd := answerCommand("approve ID [--always | --space | --for 1h]", "Allow what a prompt asks for", func() api.AnswerRequest {
		switch {
		case always:
			return api.AnswerRequest{Choice: api.Always}
		case space:
			return api.AnswerRequest{Choice: api.InSpace}
		case span > 0:
			return api.AnswerRequest{Choice: api.ForATime, For: span}
		default:
			return api.AnswerRequest{Choice: api.Once}
		}
	})
	cmd.Flags().BoolVar(&always, "always", false, "and from now on this exact command, folder and environment, or the files in this folder")
	cmd.Flags().BoolVar(&space, "space", false, "and any command in the same space from now on")
	cmd.Flags().Var(durationFlag{&span}, "for", "and anything of this kind for this long")
	cmd.MarkFlagsMutuallyExclusive("always", "space", "for")
	return cmd
}

func denyCommand() *cobra.Command {
	return answerCommand("deny ID", "Refuse what a prompt asks for", func() api.AnswerRequest { return api.AnswerRequest{Choice: api.Refuse} })
}

func answerCommand(use, short string, chosen func() api.AnswerRequest) *cobra.Command {
	return reporting(&cobra.Command{
		Use:   use,
		Short: short,
		Args:  cobra.ExactArgs(1),
		ValidArgsFunction: completing(api.Approvals, func(approval api.Approval) string {
			return cobra.CompletionWithDesc(approval.ID, approval.Action)
		}),
		RunE: func(cmd *cobra.Command, args []string) error {
			answer := chosen()
			answer.ID = args[0]
			return report(cmd, api.AnswerPrompt, "", answer, func(approval api.Approval) {
				verdict := map[api.Choice]string{
					api.Once: "approved once", api.Always: "approved from now on", api.Refuse: "denied",
					api.InSpace:  "approved, with any command in this space",
					api.ForATime: fmt.Sprintf("approved, with any %s for %s", text.List(approval.Capabilities, " and "), answer.For),
				}[answer.Choice]
				say("%s: %s wants to %s", verdict, approval.Who, approval.Action)
			})
		},
	})
}

package cli

import (
	"cmp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"ibeji/internal/api"
	"ibeji/internal/text"
)

func inviteCommand() *cobra.Command {
	var level, span string
	cmd := reporting(&cobra.Command{
		Use:   "invite [--level watch|approve|control] [--for 1h|1d|1w|forever] | list | revoke ID",
		Short: "Lend this machine to a guest, for a while and within limits",
		Long: "Print a code that lets one other machine in, without making it the twin.\n\nwatch: " + api.WatchLevel.Meaning() +
			"\n\napprove: " + api.ApproveLevel.Meaning() + "\n\ncontrol: " + api.ControlLevel.Meaning(),
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			request, err := inviteRequest(level, span)
			if err != nil {
				return err
			}
			if !wantsJSON(cmd) {
				remark("A guest at the level %s: %s", request.Level, request.Level.Meaning())
			}
			return report(cmd, api.MakeInvite, "", request, showInvite)
		},
	})
	cmd.Flags().StringVar(&level, "level", string(api.WatchLevel), "what the guest may do: `LEVEL` is watch, approve or control")
	cmd.Flags().StringVar(&span, "for", "1h", "end the access after this `TIME` from now, or forever")
	cmd.AddCommand(reporting(&cobra.Command{
		Use: "list", Short: "Show each invite, who has used it and when it ends", Args: cobra.NoArgs,
		RunE: asks(api.Invites, showInvites),
	}), reporting(&cobra.Command{
		Use: "revoke ID|GUEST", Short: "End an invite at once, with its guest's connections and jobs", Args: cobra.ExactArgs(1),
		ValidArgsFunction: completing(api.Invites, func(invite api.Invite) string { return invite.ID }),
		RunE: func(cmd *cobra.Command, args []string) error {
			return report(cmd, api.RevokeInvite, "", api.RevokeRequest{ID: args[0]}, func(invite api.Invite) { say("%s %s", invite.State(time.Now()), invite.Describe()) })
		},
	}))
	return cmd
}

func inviteRequest(level, span string) (request api.InviteRequest, err error) {
	if request.For, err = readSpan(span); err != nil {
		return request, err
	}
	request.Level = api.GuestLevel(strings.ToLower(level))
	return request, api.OneOf("level", request.Level, api.GuestLevels)
}

func showInvite(invite api.Invite) {
	say("%s", invite.Code)
	remark("On their machine: %s", invite.JoinCommand())
	remark("It works once, and is not shown again. Its end: %s, or at `ibeji invite revoke %s`.", text.Ending(invite.Ends), invite.ID)
}

func showInvites(invites []api.Invite) {
	if len(invites) == 0 {
		remark("no invites: `ibeji invite` makes one")
		return
	}
	rows := [][]string{{"ID", "LEVEL", "STATE", "GUEST", "ENDS"}}
	for _, each := range invites {
		rows = append(rows, []string{each.ID, string(each.Level), each.State(time.Now()), cmp.Or(string(each.Guest), "-"), text.Ending(each.Ends)})
	}
	table(rows...)
}

func joinCommand() *cobra.Command {
	return reporting(&cobra.Command{
		Use:   "join HOST[:PORT] CODE",
		Short: "Become another machine's guest, with a code from its `ibeji invite`",
		Long:  "Become another machine's guest. It then works as a DEVICE in commands, and gains nothing on this machine.",
		Args:  cobra.MinimumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			return report(cmd, api.Join, "", api.JoinRequest{Target: args[0], Code: strings.Join(args[1:], "")}, func(host api.Device) {
				say("joined %s as %s, at the level %s; its end: %s", host.Name, host.Hosting.As, host.Hosting.Level, text.Ending(host.Hosting.Ends))
				remark("Try: ibeji ps %s, and then ibeji attach %[1]s ID --watch", host.Name)
			})
		},
	})
}

func leaveCommand() *cobra.Command {
	return reporting(&cobra.Command{
		Use: "leave HOST", Short: "Forget a machine that this one is a guest of", Args: cobra.ExactArgs(1), ValidArgsFunction: completeDevice(),
		RunE: func(cmd *cobra.Command, args []string) error {
			return report(cmd, api.Leave, "", api.LeaveRequest{Host: args[0]}, func(api.None) { say("left %s", args[0]) })
		},
	})
}

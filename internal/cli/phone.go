package cli

import (
	"fmt"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"rsc.io/qr"

	"ibeji/internal/api"
	"ibeji/internal/text"
)

func phoneCommand() *cobra.Command {
	cmd := reporting(&cobra.Command{
		Use:   "phone [list | revoke ID | share [DEVICE] SHELL | test | off]",
		Short: "Pair a phone, to answer prompts and drive shells from it",
		Long: `Turn the cockpit on, and show a QR code that pairs one phone within five minutes.
A phone can answer this machine's prompts, and open and drive shells here and on the twin.`,
		Args: cobra.NoArgs,
		RunE: asks(api.InvitePhone, showInvitation),
	})
	cmd.AddCommand(reporting(&cobra.Command{
		Use: "list", Short: "List the phones, and the links to shells", Args: cobra.NoArgs,
		RunE: asks(api.Visitors, showVisitors),
	}), reporting(&cobra.Command{
		Use: "revoke ID", Short: "End a phone or a link, with its connections and the shells that it opened", Args: cobra.ExactArgs(1),
		ValidArgsFunction: completing(api.Visitors, func(each api.Visitor) string { return each.ID }),
		RunE: func(cmd *cobra.Command, args []string) error {
			return report(cmd, api.RevokeVisitor, "", api.RevokeRequest{ID: args[0]}, func(gone api.Visitor) { say("revoked %s", gone.ID) })
		},
	}), shareCommand(),
		plainCommand("test", "Send a notification to each push URL in config.toml", api.TestPush, "sent"),
		plainCommand("off", "Turn the cockpit off, and keep its phones for later", api.CockpitOff, "the cockpit is off"))
	return cmd
}

func showInvitation(invitation api.Invitation) {
	fmt.Fprint(&results, drawQR(invitation.URL))
	say("%s", invitation.URL)
	remark("Scan that within %.0f minutes, on the same network. It pairs one phone, which then has your power here.", time.Until(invitation.Expires).Minutes())
	remark("The browser will warn of the certificate: go on past that. Its SHA-256 starts %s.", invitation.Authority[:23])
}

// drawQR draws two rows to a line. It sets its own colours, since a code has to be dark on light.
func drawQR(content string) string {
	const quiet = 2
	code, err := qr.Encode(content, qr.L)
	if err != nil || !term.IsTerminal(syscall.Stdout) {
		return ""
	}
	halves := map[[2]bool]string{{false, false}: " ", {true, false}: "▀", {false, true}: "▄", {true, true}: "█"}
	var out strings.Builder
	for y := -quiet; y < code.Size+quiet; y += 2 {
		out.WriteString("\x1b[38;5;16;48;5;231m")
		for x := -quiet; x < code.Size+quiet; x++ {
			out.WriteString(halves[[2]bool{code.Black(x, y), code.Black(x, y+1)}])
		}
		out.WriteString("\x1b[m\n")
	}
	return out.String()
}

func showVisitors(visitors []api.Visitor) {
	if len(visitors) == 0 {
		remark("no phones: `ibeji phone` pairs one")
		return
	}
	rows := [][]string{{"ID", "ADDED", "CONNECTIONS", "MAY"}}
	for _, each := range visitors {
		may := "do as `ibeji access` says"
		if each.Job != "" {
			may = fmt.Sprintf("watch %s until %s, %d at a time", each.Job, text.Clock(each.Expires), each.Viewers)
		}
		rows = append(rows, []string{each.ID, text.Clock(each.Added), fmt.Sprint(each.Connections), may})
	}
	table(rows...)
}

func shareCommand() *cobra.Command {
	var request api.ShareRequest
	var span string
	cmd := reporting(&cobra.Command{
		Use:               "share [DEVICE] SHELL [--for 1h] [--viewers N]",
		Short:             "Make a link through which a browser on this network can watch one shell",
		Args:              cobra.RangeArgs(1, 2),
		ValidArgsFunction: completeJob(),
		RunE: func(cmd *cobra.Command, args []string) error {
			var err error
			if request.For, err = readSpan(span); err != nil || request.For == 0 {
				return api.Errorf(api.Usage, "a link cannot last %q", span).Hintf("write a length of time like 30m, 1h or 7d")
			}
			request.Device, request.JobRequest = deviceAndJob(args)
			return report(cmd, api.ShareShell, "", request, func(link api.Visitor) {
				say("%s", link.URL)
				remark("Up to %d can see all that is on its screen until %s, and none can type. `ibeji phone revoke %s` ends that.", link.Viewers, text.Clock(link.Expires), link.ID)
			})
		},
	})
	cmd.Flags().StringVar(&span, "for", "1h", "end it after this `TIME`, up to 7d")
	cmd.Flags().IntVar(&request.Viewers, "viewers", 3, "let in `N` at a time")
	return cmd
}

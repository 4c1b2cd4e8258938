package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"ibeji/internal/api"
)

func openCommand() *cobra.Command {
	var request api.OpenRequest
	cmd := reporting(&cobra.Command{
		Use:   "open [DEVICE] URL | open [DEVICE] --app NAME",
		Short: "Open a web page or an app on the twin",
		Long: `Open an http(s) URL or an app on the twin. If the URL is for localhost, or its
redirect_uri is, that port is tunnelled back to this machine for five minutes.`,
		Args:              cobra.MaximumNArgs(2),
		ValidArgsFunction: completeDevice(),
		RunE: func(cmd *cobra.Command, args []string) error {
			if request.App == "" && len(args) > 0 {
				args, request.URL = args[:len(args)-1], args[len(args)-1]
			} else if request.App == "" || len(args) > 1 || len(args) == 1 && !api.IsName(args[0]) {
				return usage(cmd, "give either a URL or --app")
			}
			return report(cmd, api.Open, strings.Join(args, ""), request, func(opened api.Opened) {
				say("opened %s%s on %s", opened.URL, opened.App, opened.Device)
				for _, tunnel := range opened.Tunnels {
					say("there, for a few minutes: %s", tunnel.Describe())
				}
			})
		},
	})
	cmd.Flags().StringVar(&request.App, "app", "", "open the app called `NAME`")
	return cmd
}

package cli

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"ibeji/internal/api"
)

func portsCommand() *cobra.Command {
	return reporting(&cobra.Command{
		Use:               "ports [DEVICE]",
		Short:             "List the TCP ports that programs listen on, on the twin or here",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeDevice(),
		RunE: func(cmd *cobra.Command, args []string) error {
			return report(cmd, api.Ports, strings.Join(args, ""), api.None{}, func(listeners []api.Listener) {
				rows := [][]string{{"PORT", "PROGRAM", "PID", "ADDRESSES"}}
				for _, each := range listeners {
					pid := "-"
					if each.PID != 0 {
						pid = strconv.Itoa(each.PID)
					}
					rows = append(rows, []string{fmt.Sprint(each.Port), cmp.Or(each.Program, "-"), pid, strings.Join(each.Addresses, ", ")})
				}
				table(rows...)
			})
		},
	})
}

func tunnelCommand() *cobra.Command {
	var closing bool
	cmd := reporting(&cobra.Command{
		Use:   "tunnel [DEVICE:PORT [--close]]",
		Short: "Bring a port of the twin's to localhost, or list the tunnels",
		Long: `Bring a port of the twin's to localhost, under the same number if that is free.
The tunnel stays until it is closed, also across sleep and restarts.`,
		Example: `  ibeji tunnel desktop:3000
  ibeji tunnel 3000 --close`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 && !closing {
				return report(cmd, api.Tunnels, "", api.None{}, showTunnels)
			}
			given := strings.Join(args, "")
			colon := strings.IndexByte(given, ':')
			port, err := strconv.ParseUint(given[colon+1:], 10, 16)
			if err != nil || port == 0 {
				return usage(cmd, "%q does not end in a port from 1 to 65535", given)
			}
			request := api.TunnelRequest{Device: given[:max(colon, 0)], Port: uint16(port)}
			if closing {
				return report(cmd, api.CloseTunnel, "", request, func(tunnel api.Tunnel) { say("closed %s", tunnel.Describe()) })
			}
			return report(cmd, api.OpenTunnel, "", request, func(tunnel api.Tunnel) { say("%s", tunnel.Describe()) })
		},
	})
	cmd.Flags().BoolVar(&closing, "close", false, "close the tunnel, and its connections")
	return cmd
}

func showTunnels(tunnels []api.Tunnel) {
	if len(tunnels) == 0 {
		remark("no tunnels: `ibeji tunnel PORT` opens one")
	}
	for _, tunnel := range tunnels {
		line := tunnel.Describe()
		if !tunnel.Kept {
			line += "  (while a job or a login needs it)"
		}
		if tunnel.Problem != nil {
			line += "  (the last connection failed: " + tunnel.Problem.Message + ")"
		}
		say("%s", line)
	}
}

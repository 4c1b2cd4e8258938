package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"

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

// jobServers tunnels the servers that a job starts, for as long as it runs.
type jobServers struct {
	ctx     context.Context
	end     context.CancelFunc
	client  api.Client
	console *console
	holding sync.WaitGroup
}

func newJobServers(ctx context.Context, client api.Client, console *console) *jobServers {
	client.Timeout, client.Notice = 0, console.remark
	s := &jobServers{client: client, console: console}
	s.ctx, s.end = context.WithCancel(ctx)
	return s
}

func (s *jobServers) tunnel(port uint16) {
	s.holding.Go(func() {
		_, err := api.HoldTunnel.Stream(s.ctx, s.client, api.TunnelRequest{Device: s.client.Device, Port: port}, api.Streams{Event: api.OnEvent(func(tunnel api.Tunnel) error {
			s.console.remark(tunnel.Describe())
			return nil
		})})
		if err != nil && s.ctx.Err() == nil {
			s.console.remark(fmt.Sprintf("port %d is not tunnelled: %v", port, err))
		}
	})
}

func (s *jobServers) close() {
	s.end()
	s.holding.Wait()
}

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
			client, err := connect(strings.Join(args[:len(args)-1], ""))
			if err != nil {
				return err
			}
			checked, err := api.Check.Call(cmd.Context(), client, api.CheckRequest{Target: args[len(args)-1]})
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

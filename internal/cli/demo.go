package cli

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"ibeji/internal/demo"
	"ibeji/internal/host"
)

func demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "See ibeji work, with two scratch daemons on this machine",
		Long: `Start two scratch daemons on loopback, pair them, run a command, share a folder and
open a tunnel. It touches nothing outside a temporary folder, which it removes.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			executable, err := host.Executable()
			if err != nil {
				return err
			}
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
			defer stop()
			if err = demo.Run(ctx, executable, os.Stdout); ctx.Err() != nil {
				return exitStatus(128 + int(syscall.SIGINT))
			}
			return err
		},
	}
}

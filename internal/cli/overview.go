package cli

import (
	"os"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"ibeji/internal/host"
	"ibeji/tui"
)

// showOverview is `ibeji` by itself. Off a terminal it prints the help.
func showOverview(cmd *cobra.Command, _ []string) error {
	if !term.IsTerminal(syscall.Stdin) || !term.IsTerminal(syscall.Stdout) || os.Getenv("TERM") == "dumb" {
		return cmd.Help()
	}
	machine, err := thisMachine()
	if err != nil {
		return err
	}
	executable, err := host.Executable()
	if err != nil {
		return err
	}
	return tui.Run(cmd.Context(), tui.Options{Client: machine.Client, Executable: executable, Home: machine.Home, Folder: workingFolder(), LacksService: lacksService()})
}

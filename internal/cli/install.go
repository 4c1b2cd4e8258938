package cli

import (
	"context"

	"github.com/spf13/cobra"

	"ibeji/internal/autostart"
	"ibeji/internal/setup"
)

func installCommand() *cobra.Command {
	return reporting(&cobra.Command{
		Use:   "install",
		Short: "Have the daemon start at login, and come back after a crash",
		Long: `Register the daemon with your own launchd or systemd, so that the twin can reach
this machine whenever it is on. A daemon that is running makes way once it is idle.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			installed, err := install(cmd.Context())
			if err != nil {
				return err
			}
			return present(cmd, installed, showInstalled)
		},
	})
}

func install(ctx context.Context) (setup.Installed, error) {
	machine, err := thisMachine()
	if err != nil {
		return setup.Installed{}, err
	}
	return machine.Install(ctx)
}

func showInstalled(installed setup.Installed) {
	say("installed %s", installed.Path)
	if installed.Waiting {
		remark("It takes over from the present daemon once that has no command running.")
	}
	if installed.Remark != "" {
		remark("%s", installed.Remark)
	}
}

// lacksService reports whether one could be installed, and is not.
func lacksService() bool {
	service, none := autostart.Current()
	_, installed := service.Executable()
	return none == nil && !installed
}

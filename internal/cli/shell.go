package cli

import (
	"context"
	"os"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"ibeji/internal/api"
	"ibeji/internal/host"
)

func shellCommand() *cobra.Command {
	flags := runFlags{terminal: true}
	var name string
	cmd := &cobra.Command{
		Use:   "shell [DEVICE] [--name NAME] [--cwd DIR] [--detach] [-- COMMAND...]",
		Short: "Open a terminal that lasts, or go back to it",
		Long: `Open a terminal on the twin that outlasts this command, the link and the daemon.
If one of that name is there, go back to it. Name this machine for one here.

` + keysHelp,
		Example: `  ibeji shell
  ibeji shell --name review -- claude`,
		ValidArgsFunction: completeDevice(),
		RunE: func(cmd *cobra.Command, args []string) error {
			dash := cmd.ArgsLenAtDash()
			if dash < 0 {
				dash = len(args)
			}
			if dash > 1 {
				return usage(cmd, "the command goes after --")
			}
			device, request, err := flags.request(cmd.Context(), strings.Join(args[:dash], ""), args[dash:])
			if err != nil {
				return err
			}
			client, err := connect(device)
			if err != nil {
				return err
			}
			request.Name = name
			if flags.detach {
				return detach(cmd.Context(), client, request, true)
			}
			return openShell(cmd.Context(), client, request)
		},
	}
	cmd.Flags().StringVar(&name, "name", "main", "call it `NAME`")
	cmd.Flags().StringVar(&flags.cwd, "cwd", "", "start in `DIR`, as for run")
	cmd.Flags().BoolVar(&flags.detach, "detach", false, "start it, print its ID and return")
	return cmd
}

func openShell(ctx context.Context, client api.Client, request api.RunRequest) error {
	visit := api.AttachRequest{Job: request.Name}
	// With a command, going back to a shell that runs another would pass for having run it.
	if len(request.Command) == 0 {
		if err := attach(ctx, client, visit); !api.Is(err, api.NotFound) {
			return err
		}
	}
	started, err := startDetached(ctx, client, request, true)
	if err != nil {
		return err
	}
	visit.Job = started
	return attach(ctx, client, visit)
}

// startDetached returns the new job's ID.
func startDetached(ctx context.Context, client api.Client, request api.RunRequest, withTerminal bool) (id string, err error) {
	if request.Detach, request.ID = true, api.NewID(); withTerminal {
		request.Terminal = &api.Terminal{Size: terminalSize(), Modes: host.TerminalModes(syscall.Stdin)}
	}
	exit, err := api.Run.Stream(ctx, client, request, api.Streams{Stderr: os.Stderr})
	if api.IsCut(err) {
		err = api.AsError(err).Hintf("if it started, `ibeji attach %s` follows it", request.ID)
	} else if err == nil && exit.Status != 0 {
		err = exitStatus(exit.Status)
	}
	return request.ID, err
}

func detach(ctx context.Context, client api.Client, request api.RunRequest, withTerminal bool) error {
	id, err := startDetached(ctx, client, request, withTerminal)
	if err != nil {
		return err
	}
	say("%s", id)
	return results.err
}

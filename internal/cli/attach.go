package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"ibeji/internal/api"
)

const keysHelp = `On a terminal, Ctrl-] and then a key speaks to ibeji: d leaves the job running,
h hands control back, and t takes it. A second Ctrl-] is passed on.`

func attachCommand() *cobra.Command {
	var watch, handBack bool
	cmd := &cobra.Command{
		Use:   "attach [DEVICE] ID [--watch | --hand-back]",
		Short: "Follow a job or a shell, and exit with its status",
		Long: `Replay a job's output, follow it, and exit with its status. A shell shows its
present screen, and you take control of it. Leaving never stops the job.

` + keysHelp,
		Args:              cobra.RangeArgs(1, 2),
		ValidArgsFunction: completeJob(),
		RunE: func(cmd *cobra.Command, args []string) error {
			device, request := deviceAndJob(args)
			if handBack {
				return report(cmd, api.HandBack, device, request, func(freed api.Job) { say("nobody has control of %s now", freed.ID) })
			}
			client, err := connect(device)
			if err != nil {
				return err
			}
			return attach(cmd.Context(), client, api.AttachRequest{JobRequest: request, Watch: watch})
		},
	}
	cmd.Flags().BoolVar(&watch, "watch", false, "only look")
	cmd.Flags().BoolVar(&handBack, "hand-back", false, "give up control, so that an agent can have it again")
	cmd.MarkFlagsMutuallyExclusive("watch", "hand-back")
	return cmd
}

func attach(ctx context.Context, client api.Client, request api.AttachRequest) error {
	ctx, console := attachConsole(ctx, false)
	defer console.detach()
	request.Watch = request.Watch || console.input == api.NoInput
	keys, shown := &viewerKeys{console: console, watching: request.Watch}, &viewerScreen{}
	client.OnCut = func() { keys.yielded.Store(true) }
	streams := api.Streams{Stdout: shown, Stderr: pipeEnd{os.Stderr}, Controls: console.controls, Notice: console.remark}
	client.OnScreen = term.IsTerminal(syscall.Stdout)
	onTerminal := console.input == api.TypedInput && client.OnScreen
	if streams.Input = os.Stdin; onTerminal {
		request.Size, streams.Input = new(terminalSize()), keys
	}
	var last api.JobEvent
	streams.Event = api.OnEvent(func(event api.JobEvent) error {
		takesNoKeys := !event.Yielded && event.Driver == ""
		keys.yielded.Store(event.Yielded || takesNoKeys)
		if line := driverNews(last, event, request.Watch); line != "" {
			console.remark(line)
		}
		if last = event; !event.Terminal || !onTerminal || console.started {
			return nil
		}
		console.terminal = &api.Terminal{Size: *request.Size}
		if err := console.takeOver(ctx); err != nil || !request.Watch && !takesNoKeys {
			return err
		}
		// The job reads no input from here, and the keys still have to be.
		go io.Copy(io.Discard, keys) //nolint:errcheck // It ends with the process.
		return nil
	})
	if request.Watch {
		streams.Input = nil
	}
	exit, err := client.AttachThrough(ctx, request, streams)
	if console.restore(); console.started {
		shown.restore()
	}
	if api.Is(err, api.Unreachable) && last.Job != "" {
		err = api.AsError(err).Hintf("if the job is detached it goes on; go back with: ibeji attach %s", strings.TrimSpace(client.Device+" "+last.Job))
	}
	if errors.Is(err, errLeft) {
		remark("")
		remark("ibeji: the job goes on; go back with: ibeji attach %s", strings.TrimSpace(client.Device+" "+last.Job))
		return nil
	} else if err != nil {
		return err
	}
	return exitStatus(exit.Status)
}

// driverNews says what a viewer needs to know of a change of driver.
func driverNews(last, now api.JobEvent, watching bool) string {
	switch {
	case watching || now.Yielded == last.Yielded && now.Driver == last.Driver || !now.Yielded && last.Job == "":
		return ""
	case !now.Yielded:
		return "you have control"
	case now.Driver == "":
		return "nobody has control; Ctrl-] t takes it"
	default:
		return "control is with " + string(now.Driver) + " in another viewer, so what is typed here is dropped; Ctrl-] t takes it"
	}
}

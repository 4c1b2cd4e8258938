package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"ibeji/internal/api"
	"ibeji/internal/host"
)

const keysHelp = `On a terminal, Ctrl-] and then a key speaks to ibeji: d leaves the job running,
h hands control back, and t takes it. A second Ctrl-] is passed on.`

const (
	prefixKey, interruptKey   = 0x1d, 0x03
	alternateOn, alternateOff = "\x1b[?1049h", "\x1b[?1049l"
	// plainTerminal undoes what a program may have set, without moving the cursor.
	plainTerminal = "\x1b7\x1b[r\x1b8\x1b[m\x1b[?25h\x1b[?7h\x1b>\x1b[?1l\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1004l\x1b[?1006l\x1b[?2004l"
)

var errLeft = errors.New("the viewer left")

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
	visit := api.AttachRequest{JobRequest: api.JobRequest{Job: request.Name}}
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
	if err != nil && api.AsError(err).Cut {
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

func attach(ctx context.Context, client api.Client, request api.AttachRequest) error {
	ctx, console := attachConsole(ctx, false)
	defer console.detach()
	request.Watch = request.Watch || console.input == api.NoInput
	keys, shown := &viewerKeys{console: console, watching: request.Watch}, &viewerScreen{}
	client.OnCut = func() { keys.yielded.Store(true) }
	streams := api.Streams{Stdout: shown, Stderr: pipeEnd{os.Stderr}, Controls: console.controls, Notice: console.remark}
	onTerminal := console.input == api.TypedInput && term.IsTerminal(syscall.Stdout)
	if streams.Input = os.Stdin; onTerminal {
		request.Size, streams.Input = new(terminalSize()), keys
	}
	var last api.JobEvent
	streams.Event = api.OnEvent(func(event api.JobEvent) error {
		keys.yielded.Store(event.Yielded)
		if line := driverNews(last, event, request.Watch); line != "" {
			console.remark(line)
		}
		if last = event; !event.Terminal || !onTerminal || console.started {
			return nil
		}
		console.terminal = &api.Terminal{Size: *request.Size}
		if err := console.takeOver(ctx); err != nil || !request.Watch {
			return err
		}
		// A job that is only watched reads no input, and the keys still have to be.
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

// viewerScreen is stdout, which knows whether the job has left the alternate screen on.
type viewerScreen struct{ alternate bool }

func (s *viewerScreen) Write(data []byte) (int, error) {
	if on, off := bytes.LastIndex(data, []byte(alternateOn)), bytes.LastIndex(data, []byte(alternateOff)); on != off {
		s.alternate = on > off
	}
	return pipeEnd{os.Stdout}.Write(data)
}

func (s *viewerScreen) restore() {
	if s.alternate {
		fmt.Print(alternateOff)
	}
	fmt.Print(plainTerminal)
}

// viewerKeys is what is typed, less what is meant for ibeji.
type viewerKeys struct {
	console           *console
	watching, waiting bool
	yielded           atomic.Bool
}

func (k *viewerKeys) Read(buf []byte) (kept int, err error) {
	n, err := os.Stdin.Read(buf)
	for _, key := range buf[:n] {
		spoken := k.waiting
		switch k.waiting = key == prefixKey && !spoken; {
		case k.waiting:
		case spoken && key == 'd', key == interruptKey && k.yielded.Load():
			k.console.end(errLeft)
		case spoken && (key == 'h' || key == 't') && !k.watching:
			k.console.controls.Post(api.RunControl{HandBack: key == 'h', Take: key == 't'})
		default:
			buf[kept], kept = key, kept+1
		}
	}
	return kept, err
}

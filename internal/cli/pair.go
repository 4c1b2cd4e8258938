package cli

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"ibeji/internal/api"
	"ibeji/internal/host"
	"ibeji/internal/text"
)

func pairCommand() *cobra.Command {
	var mode string
	cmd := &cobra.Command{
		Use:   "pair [NAME | HOST[:PORT]] [--mode MODE]",
		Short: "Pair with another machine, by comparing six digits",
		Long: `Run this on both machines. They find each other by mDNS, or give one of them the
other's address. A person at each confirms that both show the same six digits.

On a machine that is already paired, "ibeji pair HOST" records the twin's new address.`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("mode") {
				if err := api.OneOf("mode", api.Mode(mode), api.Modes); err != nil {
					return err
				}
			}
			return pairUp(cmd.Context(), api.PairRequest{Target: strings.Join(args, ""), Mode: api.Mode(mode)})
		},
	}
	cmd.Flags().StringVar(&mode, "mode", "", "this machine's `MODE`, prompt or bypass (default: ask)")
	_ = cmd.RegisterFlagCompletionFunc("mode", cobra.FixedCompletions(api.Strings[string](api.Modes), cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func pairUp(ctx context.Context, request api.PairRequest) error {
	client, err := connect("")
	if err != nil {
		return err
	}
	access, err := api.GetAccess.Call(ctx, client, api.None{})
	if err != nil {
		return err
	}
	if access.Twin != "" {
		if request.Mode != "" && request.Target != "" {
			defer remark("--mode is only for a new pairing: set it with `ibeji mode`")
		}
		moved, err := api.Pair.Call(ctx, client, request)
		if err == nil {
			say("%s is now at %s", moved.Name, moved.Address)
		}
		return err
	}
	if !term.IsTerminal(syscall.Stdin) {
		return api.Errorf(api.Usage, "pairing needs a person at a terminal, to compare the digits").Hintf("run `ibeji pair` in a terminal; over ssh, use ssh -t")
	}
	self, err := api.Status.Call(ctx, client, api.None{})
	if err != nil {
		return err
	}
	remark("This is %s. Run `ibeji pair` on the other machine too.", self.Name)
	if request.Target == "" && len(self.Addresses) > 0 {
		remark("If the two do not find each other, run there: ibeji pair %s", text.Quote(self.Addresses[0]))
	}

	keyboard, controls := newKeyboard(), api.NewMailbox()
	paired, err := api.Pair.Stream(ctx, client, request, api.Streams{Controls: controls, Event: api.OnEvent(func(event api.PairEvent) error {
		if event.Digits == "" {
			keyboard.drop()
			return nil
		}
		remark("")
		remark("Pairing with %s (%s):", event.Name, event.Address)
		fmt.Fprintf(os.Stderr, "\n    %s\n\n", event.Digits)
		// A "y" typed before the digits were there is no answer to them.
		host.DiscardTyped(syscall.Stdin)
		keyboard.ask("Does "+event.Name+" show the same digits? [y/N] ", func(answer string) {
			controls.Post(api.PairAnswer{Digits: event.Digits, Match: answer == "y" || answer == "yes"})
		})
		return nil
	})})
	if err != nil {
		return err
	}
	if request.Mode == "" {
		if request.Mode = askMode(keyboard, paired.Name); request.Mode != api.PromptMode {
			if _, err := api.SetMode.Call(ctx, client, api.ModeRequest{Mode: request.Mode}); err != nil {
				return err
			}
		}
	}
	say("paired with %s; this machine is in %s mode", paired.Name, request.Mode)
	offerService(ctx, keyboard, paired.Name)
	remark("Try: ibeji run -- uname -a")
	return nil
}

// offerService only remarks on a failure, since the pairing stands.
func offerService(ctx context.Context, keyboard *keyboard, twin string) {
	if !lacksService() {
		return
	}
	answered := make(chan string, 1)
	keyboard.ask("Start ibeji at login, so that "+twin+" can always reach this machine? [Y/n] ", func(answer string) { answered <- answer })
	if answer := <-answered; !slices.Contains([]string{"", "y", "yes"}, answer) || keyboard.ended() {
		remark("`ibeji install` does that later.")
	} else if installed, err := install(ctx); err != nil {
		fmt.Fprint(os.Stderr, api.AsError(err).Report())
	} else {
		showInstalled(installed)
	}
}

func askMode(keyboard *keyboard, twin string) api.Mode {
	fmt.Fprintf(os.Stderr, `
What may %s do on this machine?
  prompt   read open files, and ask you before it runs or changes anything
  bypass   anything, without asking: suits a machine that nobody sits at

`, twin)
	for {
		answered := make(chan string, 1)
		keyboard.ask("Mode [prompt]: ", func(answer string) { answered <- answer })
		switch <-answered {
		case "", "p", "prompt":
			return api.PromptMode
		case "b", "bypass":
			return api.BypassMode
		}
	}
}

package cli

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/netip"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"ibeji/internal/api"
	"ibeji/internal/daemon"
	"ibeji/internal/host"
	"ibeji/internal/state"
)

type daemonFlags struct {
	listen, name             string
	noMDNS, stop, background bool
}

func daemonCommand() *cobra.Command {
	var flags daemonFlags
	cmd := &cobra.Command{
		Use:   "daemon [--listen HOST:PORT] [--name NAME] [--no-mdns]",
		Short: "Run the daemon in the foreground",
		Long: `Run the daemon in the foreground. Any other command starts it in the background
if it is not running. The flags override config.toml for this run.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			dir, err := state.Locate()
			if err != nil {
				return err
			}
			if flags.stop {
				return stopDaemon(cmd.Context(), dir)
			}
			if err = runDaemon(cmd, dir, flags); err != nil && flags.background {
				tellStarter(api.AsError(err))
			}
			return err
		},
	}
	cmd.Flags().StringVar(&flags.listen, "listen", "", "listen for the twin on `HOST:PORT` (default: every address, port 7749)")
	cmd.Flags().StringVar(&flags.name, "name", "", "call this machine `NAME` (default: its host name)")
	cmd.Flags().BoolVar(&flags.noMDNS, "no-mdns", false, "neither look for other machines nor answer them by mDNS")
	cmd.Flags().BoolVar(&flags.stop, "stop", false, "stop the running daemon")
	cmd.Flags().BoolVar(&flags.background, "background", false, "report the start on stdout, and log only to the file")
	_ = cmd.Flags().MarkHidden("background")
	return cmd
}

func runDaemon(cmd *cobra.Command, dir state.Dir, flags daemonFlags) error {
	config, err := dir.LoadConfig()
	if err != nil {
		return err
	}
	config.MDNS = config.MDNS && !flags.noMDNS
	if cmd.Flags().Changed("name") {
		err = config.Name.UnmarshalText([]byte(flags.name))
	}
	if cmd.Flags().Changed("listen") && err == nil {
		err = config.Listen.UnmarshalText([]byte(flags.listen))
	}
	if err != nil {
		return usage(cmd, "%v", err)
	}

	// Each of these is caught even if it was ignored, or jobs would inherit the ignoring.
	stopOn, outlive := []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP}, []os.Signal{syscall.SIGPIPE}
	if signal.Ignored(syscall.SIGHUP) {
		stopOn, outlive = stopOn[:2], append(outlive, syscall.SIGHUP)
	}
	signal.Notify(make(chan os.Signal, 1), outlive...)
	ctx, stop := signal.NotifyContext(cmd.Context(), stopOn...)
	defer stop()
	host.KeepDescriptorsPrivate()

	var console io.Writer = os.Stderr
	if flags.background {
		console = io.Discard
	}
	daemon.LogTo(dir, console)
	return daemon.Run(ctx, daemon.Options{Dir: dir, Config: config, Account: host.CurrentAccount(), Ready: func(name string, listen netip.AddrPort) {
		slog.Info("listening", "name", name, "address", listen, "version", api.Version(), "pid", os.Getpid())
		daemon.KeepCrashes(dir)
		if flags.background {
			tellStarter(nil)
		}
	}})
}

// tellStarter is the other half of startDaemon.
func tellStarter(failure *api.Error) {
	_ = json.NewEncoder(os.Stdout).Encode(api.Failure{Error: failure})
}

func stopDaemon(ctx context.Context, dir state.Dir) error {
	client := api.Client{Socket: dir.APISocket(), Via: "cli"}
	if !client.Answers() {
		remark("the daemon is not running")
		return nil
	}
	if _, err := api.Stop.Call(ctx, client, api.None{}); err != nil {
		return err
	}
	// It has stopped once it lets go of the folder.
	for giveUp := time.Now().Add(handoverTime); time.Now().Before(giveUp); time.Sleep(5 * time.Millisecond) {
		if !dir.Locked() {
			return nil
		}
	}
	return api.Errorf(api.Failed, "a daemon is still running").Hintf("see %s", dir.Path("logs", "daemon.log"))
}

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
	listen, name                      string
	noMDNS, stop, background, service bool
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
				return stopDaemon(cmd.Context())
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
	cmd.Flags().BoolVar(&flags.service, "service", false, "take over from a daemon that is running, and log only to the file")
	_, _ = cmd.Flags().MarkHidden("background"), cmd.Flags().MarkHidden("service")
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
	underNohup := signal.Ignored(syscall.SIGHUP)
	if underNohup {
		stopOn, outlive = stopOn[:2], append(outlive, syscall.SIGHUP)
	}
	signal.Notify(make(chan os.Signal, 1), outlive...)
	ctx, stop := signal.NotifyContext(cmd.Context(), stopOn...)
	defer stop()
	host.KeepDescriptorsPrivate()

	var console io.Writer = os.Stderr
	if flags.background || flags.service {
		console = io.Discard
	}
	daemon.LogTo(dir, console)
	options := daemon.Options{Dir: dir, Config: config, Account: host.CurrentAccount(), Service: flags.service}
	options.Ready = func(name string, listen netip.AddrPort) {
		slog.Info("listening", "name", name, "address", listen, "version", api.Version(), "pid", os.Getpid())
		daemon.KeepCrashes(dir)
		if flags.background {
			tellStarter(nil)
		}
	}
	options.Become = func(lock *state.Lock, executable string) error {
		if underNohup {
			signal.Ignore(syscall.SIGHUP)
		}
		return lock.Become(executable, os.Args[1:])
	}
	err = daemon.Run(ctx, options)
	for flags.service && api.Is(err, api.AlreadyRunning) && ctx.Err() == nil {
		displace(ctx, dir)
		err = daemon.Run(ctx, options)
	}
	if err != nil && flags.service {
		slog.Error("the daemon cannot run", "error", err)
	}
	return err
}

// displace asks the daemon that holds the folder to end once it is idle, and waits for that.
func displace(ctx context.Context, dir state.Dir) {
	client := api.Client{Socket: dir.APISocket(), Via: "service"}
	for asked := false; dir.Locked() && ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		if !asked {
			_, err := api.HandOver.Call(ctx, client, api.HandOverRequest{})
			asked = err == nil
		}
	}
}

// tellStarter is the other half of startDaemon.
func tellStarter(failure *api.Error) {
	_ = json.NewEncoder(os.Stdout).Encode(api.Failure{Error: failure})
}

func stopDaemon(ctx context.Context) error {
	machine, err := thisMachine()
	if err != nil {
		return err
	} else if !machine.Dir.Locked() {
		remark("the daemon is not running")
		return nil
	}
	// Stopping is not an agent's work, which a pause would refuse.
	machine.Client.Agent = ""
	return machine.Stop(ctx)
}

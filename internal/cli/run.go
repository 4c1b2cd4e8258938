package cli

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"ibeji/internal/api"
	"ibeji/internal/host"
	"ibeji/internal/paths"
)

type runFlags struct {
	cwd                    string
	env                    []string
	terminal               bool
	timeout                api.Duration
	afterSync              string
	noSync, allowConflicts bool
	detach                 bool
}

func runCommand() *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:   "run [DEVICE] [--cwd DIR] [--after-sync SPACE] [--no-sync] [--allow-conflicts] [--detach] [--timeout D] [-t] [-e K=V] -- COMMAND...",
		Short: "Run a command on the twin",
		Long: `Run a command on the twin, in the environment of its login shell, and exit with
the command's status.

Several words after -- arrive as exactly those arguments. A single word is a
shell command line.

Inside a space it runs in the matching folder there, on exactly what you have
saved, and returns once its own changes are back here.`,
		Example: `  ibeji run --cwd ~/code/atlas -- go test ./...
  ibeji run -- 'make 2>&1 | tail'
  ibeji run -t -- htop`,
		ValidArgsFunction: completeDevice(),
		RunE: func(cmd *cobra.Command, args []string) error {
			dash := cmd.ArgsLenAtDash()
			if dash < 0 || dash > 1 || dash == len(args) {
				return usage(cmd, "the command goes after --")
			}
			device, request, err := flags.request(cmd.Context(), strings.Join(args[:dash], ""), args[dash:])
			if err != nil {
				return err
			}
			return run(cmd.Context(), device, request, flags)
		},
	}
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		if strings.HasPrefix(err.Error(), "unknown") {
			return usage(cmd, "%v; the command goes after --", err)
		}
		return err
	})
	cmd.Flags().StringVar(&flags.cwd, "cwd", "", "run in `DIR`; a folder under your home means the same one under the twin's")
	cmd.Flags().StringVar(&flags.afterSync, "after-sync", "", "wait for `SPACE` too, wherever the command runs")
	cmd.Flags().BoolVar(&flags.noSync, "no-sync", false, "wait for no space")
	cmd.Flags().BoolVar(&flags.allowConflicts, "allow-conflicts", false, "run although the space has open conflicts")
	cmd.MarkFlagsMutuallyExclusive("after-sync", "no-sync")
	cmd.Flags().StringArrayVarP(&flags.env, "env", "e", nil, "set a variable, as `K=V`; K alone passes its value here")
	cmd.Flags().BoolVar(&flags.detach, "detach", false, "start it with no input, print its ID and return")
	cmd.Flags().BoolVarP(&flags.terminal, "tty", "t", false, "give the command a terminal")
	cmd.Flags().Var(durationFlag{&flags.timeout}, "timeout", "stop the command, or the wait for it, after this long")
	return cmd
}

func (f runFlags) request(ctx context.Context, device string, command []string) (string, api.RunRequest, error) {
	home, _ := os.UserHomeDir()
	named, cwd := api.RemotePath(f.cwd, home)
	if named != "" && device != "" && !strings.EqualFold(named, device) {
		return "", api.RunRequest{}, api.Errorf(api.Usage, "--cwd is on %s, but the command is for %s", named, device).Hintf("name one device")
	} else if named != "" {
		device = named
	}
	if named == "" && !filepath.IsAbs(cwd) && !paths.NamesHome(cwd) && isThisMachine(ctx, device) {
		// Work that is merely begun in a space must not depend on the twin's being awake.
		f.noSync = f.noSync || cwd == "" && f.afterSync == ""
		whole, err := api.LocalPath(cmp.Or(cwd, "."), workingFolder())
		if err != nil {
			return "", api.RunRequest{}, err
		}
		cwd = filepath.Clean(string(whole))
	}
	request := api.RunRequest{
		Command: api.Strings[api.Raw](command), Cwd: api.Raw(cwd), From: api.Raw(workingFolder()),
		AfterSync: f.afterSync, NoSync: f.noSync, AllowConflicts: f.allowConflicts,
	}
	for _, pair := range f.env {
		if value, set := os.LookupEnv(pair); set && !strings.Contains(pair, "=") {
			pair += "=" + value
		}
		if strings.Index(pair, "=") < 1 {
			return "", request, api.Errorf(api.Usage, "-e needs NAME=value, or the name of a variable that is set here").Hintf("for example: -e CI=true")
		}
		request.Env = append(request.Env, api.Raw(pair))
	}
	for _, pair := range os.Environ() {
		aboutLanguage := strings.HasPrefix(pair, "LANG=") || strings.HasPrefix(pair, "LC_")
		aboutTerminal := strings.HasPrefix(pair, "TERM=") || strings.HasPrefix(pair, "COLORTERM=")
		if (aboutLanguage || aboutTerminal && f.terminal) && api.IsAmbient(pair) {
			request.Ambient = append(request.Ambient, pair)
		}
	}
	return device, request, nil
}

func isThisMachine(ctx context.Context, device string) bool {
	client, err := connect("")
	if device == "" || err != nil {
		return false
	}
	self, _ := api.Status.Call(ctx, client, api.None{})
	return strings.EqualFold(device, self.Name)
}

// workingFolder is free of symlinks, as a space's root is and $PWD is not.
func workingFolder() string {
	folder, _ := syscall.Getwd()
	return folder
}

func run(ctx context.Context, device string, request api.RunRequest, flags runFlags) error {
	client, err := connect(device)
	if err != nil {
		return err
	}
	client.Timeout = time.Duration(flags.timeout)
	if flags.detach && kindOfInput() == api.PipedInput && host.HasInput(syscall.Stdin) {
		return api.Errorf(api.Usage, "a detached job takes no piped input, so nothing ran").Hintf("copy the input there first, or add </dev/null if it is not for this command")
	} else if flags.detach {
		return detach(ctx, client, request, flags.terminal)
	}
	ctx, console := attachConsole(ctx, flags.terminal)
	defer console.detach()
	client.OnCut, client.OnScreen = console.noteCut, term.IsTerminal(syscall.Stdout)
	request.Input, request.Terminal = console.input, console.terminal
	servers := newJobServers(ctx, client, console)
	defer servers.close()
	request.Servers = term.IsTerminal(syscall.Stderr)
	exit, err := client.RunThrough(ctx, request, console.streams(ctx, servers.tunnel))
	if err != nil {
		return err
	}
	if exit.Signal == "INT" && console.interrupts.Load() > 0 {
		console.dieInterrupted()
	}
	if exit.Status != 0 && exit.Signal == "" && device+flags.cwd == "" && term.IsTerminal(syscall.Stderr) && inUnsharedProject(ctx, client) {
		console.remark("this folder is in no space, so that ran in the twin's home; `ibeji space add .` puts it on both machines")
	}
	return exitStatus(exit.Status)
}

// inUnsharedProject reports whether the working folder is a repository that could be a space, and is not.
func inUnsharedProject(ctx context.Context, client api.Client) bool {
	home, _ := os.UserHomeDir()
	if _, err := os.Lstat(".git"); err != nil || workingFolder() == home {
		return false
	}
	spaces, err := api.Spaces.Call(ctx, client, api.SpacesRequest{})
	return err == nil && spaceHolding(spaces, workingFolder()) < 0
}

// Package cli is the command line. Results go to stdout, and all else to stderr.
// Apart from `daemon`, its commands know the daemon only through package api.
package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"ibeji/internal/api"
	"ibeji/internal/job"
)

// exitStatus ends a command with a status, and nothing more to say.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

// Main runs one command line, and returns its exit status.
func Main(args []string) int {
	root := newRoot(args)
	root.SetArgs(args)
	understood := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := cmd.ValidateFlagGroups()
		understood = err == nil
		return err
	}
	cmd, err := root.ExecuteC()
	if status, plain := errors.AsType[exitStatus](err); plain || err == nil {
		return int(status)
	}
	failure, known := errors.AsType[*api.Error](err)
	if !known && !understood {
		failure = usage(cmd, "%s", inPlainWords(err.Error()))
	} else if !known {
		failure = api.AsError(err)
	}
	if wantsJSON(cmd) || namesJSON(args) {
		_ = json.NewEncoder(os.Stderr).Encode(api.Failure{Error: failure})
	} else {
		fmt.Fprint(os.Stderr, failure.Report())
	}
	return failure.Code.ExitStatus()
}

// namesJSON finds the flag in a command line whose parsing may have stopped short of it.
func namesJSON(args []string) bool {
	if dash := slices.Index(args, "--"); dash >= 0 {
		args = args[:dash]
	}
	return slices.Contains(args, "--json")
}

// guesses are the words that people bring from other tools, by the command that they are after.
var guesses = map[string][]string{
	"devices": {"status"}, "space": {"status", "sync", "share"}, "trace": {"log", "logs"}, "shell": {"ssh"}, "run": {"exec"},
	"tunnel": {"forward"}, "ps": {"jobs"}, "daemon": {"start", "stop", "restart"},
}

func newRoot(args []string) *cobra.Command {
	root := &cobra.Command{
		Use:   "ibeji",
		Short: "Use two computers as one",
		Long: `ibeji pairs two computers on one network, so that you can use them as one.

Run "ibeji" by itself on both, to pair them and then to see and steer all that goes on.
"ibeji demo" shows it at work on this one.`,
		RunE:          showOverview,
		Version:       api.Version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetHelpFunc(plainSwitches(root.HelpFunc()))
	// People and agents wait on run all day, so it does not pay for the rest of the tree.
	// Nor does a job's holder, which has to stay small.
	if len(args) > 0 && (args[0] == "run" || args[0] == job.HoldCommand) {
		root.AddCommand(map[string]func() *cobra.Command{"run": runCommand, job.HoldCommand: holdCommand}[args[0]]())
		root.CompletionOptions.DisableDefaultCmd = true
		return root
	}
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Use the twin:", []*cobra.Command{runCommand(), spaceCommand(), openCommand(), infoCommand(), mcpCommand(), sshConfigCommand(), sshProxyCommand()}},
		{"Work that lasts:", []*cobra.Command{shellCommand(), psCommand(), attachCommand(), killCommand(), holdCommand()}},
		{"Away from the keyboard:", []*cobra.Command{phoneCommand(), hooksCommand(), hookCommand()}},
		{"Files:", []*cobra.Command{lsCommand(), catCommand(), grepCommand(), cpCommand(), sendCommand()}},
		{"Ports:", []*cobra.Command{portsCommand(), tunnelCommand(), checkCommand()}},
		{"Pair:", []*cobra.Command{pairCommand(), devicesCommand(), unpairCommand()}},
		{"Guests:", []*cobra.Command{inviteCommand(), joinCommand(), leaveCommand()}},
		{"Decide what the twin may do here:", []*cobra.Command{
			approvalsCommand(), approveCommand(), denyCommand(), modeCommand(), accessCommand(), rulesCommand(),
			pauseCommand(), resumeCommand(),
		}},
		{"This machine:", []*cobra.Command{doctorCommand(), traceCommand(), installCommand(), uninstallCommand(), daemonCommand(), demoCommand()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, cmd := range group.commands {
			cmd.GroupID, cmd.SuggestFor = group.title, guesses[cmd.Name()]
			root.AddCommand(cmd)
		}
	}
	root.SetHelpCommand(helpCommand())
	return root
}

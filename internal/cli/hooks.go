package cli

import (
	"os"
	"slices"

	"github.com/spf13/cobra"

	"ibeji/internal/agents"
	"ibeji/internal/api"
	"ibeji/internal/hook"
	"ibeji/internal/host"
	"ibeji/internal/userfile"
)

// hookCommand is what the agents run. It never fails, and never starts the daemon.
func hookCommand() *cobra.Command {
	return &cobra.Command{
		Use: "hook AGENT", Short: "Serve one event of a coding agent's", Hidden: true, DisableFlagParsing: true,
		Run: func(cmd *cobra.Command, args []string) {
			if client, err := connect(""); err == nil && len(args) > 0 {
				client.Agent, client.StartDaemon, client.Notice = args[0], nil, nil
				hook.Hook{Client: client, LastKey: host.LastKey()}.Serve(cmd.Context(), os.Stdin, os.Stdout)
			}
		},
	}
}

func hooksCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "hooks install|remove [AGENT]",
		Short: "Have your coding agents' permission requests come to the TUI and your phone",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(editHooksCommand("install", "Add ibeji's hooks to an agent's settings, or to those of each that is installed"),
		editHooksCommand("remove", "Take ibeji's hooks out of an agent's settings, or out of all"))
	return cmd
}

type editedHooks struct {
	Agent   string `json:"agent"`
	Path    string `json:"path"`
	Changed bool   `json:"changed"`
	// Disabled is set if the agent's settings turn every hook off.
	Disabled bool `json:"disabled,omitempty"`
	off      agents.Switch
	remark   string
}

func editHooksCommand(verb, short string) *cobra.Command {
	var dryRun bool
	cmd := reporting(&cobra.Command{Use: verb + " [claude|codex|gemini] [--dry-run]", Short: short, Args: cobra.MaximumNArgs(1), ValidArgs: []string{"claude", "codex", "gemini"}})
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only say what would be done")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		home, server, err := agentSetting()
		if err == nil && len(args) > 0 {
			err = api.OneOf("coding agent", args[0], cmd.ValidArgs)
		}
		if err != nil {
			return err
		}
		edited := []editedHooks{}
		for _, agent := range agents.WithHooks(home) {
			if slices.Contains(args, agent.Name) || len(args) == 0 && agent.Present() {
				result, err := editHooks(agent, server, verb == "install", dryRun)
				if edited = append(edited, result); err != nil {
					return err
				}
			}
		}
		if len(edited) == 0 && verb == "install" {
			return api.Errorf(api.NotFound, "no coding agent was found").Hintf("name one: claude, codex or gemini")
		}
		return present(cmd, edited, func([]editedHooks) { showEditedHooks(edited, verb, dryRun) })
	}
	return cmd
}

func editHooks(agent agents.Hooked, server agents.Server, install, dryRun bool) (editedHooks, error) {
	result, change, apply := editedHooks{Agent: agent.Name, Path: agent.Path}, userfile.Change(agent.Remove), userfile.Edit
	if install {
		result.remark, change = agent.Remark, agent.Install(server)
		result.off, result.Disabled = agent.SwitchedOff()
	}
	if dryRun {
		apply = userfile.WouldChange
	}
	var err error
	if result.Changed, err = apply(agent.Path, change); err != nil {
		err = api.Errorf(api.Failed, "cannot edit %s, so it is as it was: %v", agent.Path, err).Hintf("mend it, and try again")
	}
	return result, err
}

func showEditedHooks(edited []editedHooks, verb string, dryRun bool) {
	for _, each := range edited {
		switch {
		case !each.Changed:
			say("%s: %s needs no change", each.Agent, each.Path)
		case dryRun:
			say("%s: would %s the hooks in %s", each.Agent, verb, each.Path)
		default:
			say("%s: %s the hooks in %s; restart it", each.Agent, map[string]string{"install": "installed", "remove": "removed"}[verb], each.Path)
		}
		if each.Disabled {
			remark("%s has %q: %t, so %s runs none of them until you take that out.", each.off.Path, each.off.Key, each.off.Value, each.Agent)
		}
		if each.remark != "" {
			remark("%s", each.remark)
		}
	}
}

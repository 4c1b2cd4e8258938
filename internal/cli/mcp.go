package cli

import (
	"os"
	"slices"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"ibeji/internal/agents"
	"ibeji/internal/api"
	"ibeji/internal/host"
	"ibeji/internal/state"
	"ibeji/mcp"
)

func mcpCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "mcp [install CLIENT]",
		Short: "Serve the twin to a coding agent, over the Model Context Protocol",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			client, err := connect("")
			if err != nil {
				return err
			}
			if term.IsTerminal(syscall.Stdin) {
				remark("ibeji: this is for a coding agent to start; `ibeji mcp install CLIENT` sets that up. Ctrl-D ends it.")
			}
			home, _ := os.UserHomeDir()
			return mcp.Serve(cmd.Context(), mcp.Options{Client: client, Home: home, Folder: workingFolder()})
		},
	}
	cmd.AddCommand(mcpInstallCommand())
	return cmd
}

func mcpInstallCommand() *cobra.Command {
	var names []string
	for _, client := range agents.Clients("") {
		names = append(names, client.Name)
	}
	type registered struct {
		Path    string `json:"path"`
		Changed bool   `json:"changed"`
	}
	return reporting(&cobra.Command{
		Use:       "install claude|claude-desktop|codex|cursor|vscode|gemini",
		Short:     "Add ibeji to a client's MCP servers, and keep the rest of its settings",
		Args:      cobra.ExactArgs(1),
		ValidArgs: names,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := api.OneOf("client", args[0], names); err != nil {
				return err
			}
			home, server, err := agentSetting()
			if err != nil {
				return err
			}
			client := agents.Clients(home)[slices.Index(names, args[0])]
			changed, err := client.Register(server)
			if err != nil {
				return err
			}
			return present(cmd, registered{client.Path, changed}, func(registered) {
				if changed {
					say("added ibeji to %s; restart %s to use it", client.Path, client.Name)
				} else {
					say("%s already has ibeji", client.Path)
				}
			})
		},
	})
}

// agentSetting returns where agents' settings are, and how those are to start ibeji.
func agentSetting() (home string, server agents.Server, err error) {
	if dir, _ := state.Locate(); state.IsCustom() {
		server.State = string(dir)
	}
	if home, err = os.UserHomeDir(); err == nil {
		server.Executable, err = host.StableExecutable()
	}
	return home, server, err
}

package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// commandHelp is a command and those under it, as `help --json` prints them.
type commandHelp struct {
	Name        string        `json:"name"`
	Usage       string        `json:"usage"`
	Summary     string        `json:"summary"`
	Description string        `json:"description,omitempty"`
	Examples    string        `json:"examples,omitempty"`
	Flags       []flagHelp    `json:"flags"`
	Commands    []commandHelp `json:"commands"`
}

type flagHelp struct {
	Name        string `json:"name"`
	Short       string `json:"short,omitempty"`
	Type        string `json:"type"`
	Description string `json:"description"`
}

func helpCommand() *cobra.Command {
	return reporting(&cobra.Command{
		Use:   "help [COMMAND] [--json]",
		Short: "Explain a command",
		RunE: func(cmd *cobra.Command, args []string) error {
			topic, rest, err := cmd.Root().Find(args)
			if err != nil || len(rest) > 0 {
				return usage(cmd, "there is no command %q", strings.Join(args, " "))
			}
			return present(cmd, describeCommand(topic), func(commandHelp) { _ = topic.Help() })
		},
		ValidArgsFunction: func(cmd *cobra.Command, args []string, _ string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
			if topic, _, err := cmd.Root().Find(args); err == nil {
				for _, sub := range describeCommand(topic).Commands {
					names = append(names, cobra.CompletionWithDesc(sub.Name, sub.Summary))
				}
			}
			return names, cobra.ShellCompDirectiveNoFileComp
		},
	})
}

// plainSwitches drops the "[=true|false]" that pflag puts after each switch, and keeps the columns.
func plainSwitches(help func(*cobra.Command, []string)) func(*cobra.Command, []string) {
	const noise = "[=true|false]"
	return func(cmd *cobra.Command, args []string) {
		var page strings.Builder
		out := cmd.OutOrStdout()
		cmd.SetOut(&page)
		help(cmd, args)
		fmt.Fprint(out, strings.ReplaceAll(page.String(), noise, strings.Repeat(" ", len(noise))))
	}
}

func describeCommand(cmd *cobra.Command) commandHelp {
	help := commandHelp{
		Name: cmd.Name(), Usage: useLine(cmd), Summary: cmd.Short, Description: cmd.Long, Examples: cmd.Example,
		Flags: []flagHelp{}, Commands: []commandHelp{},
	}
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if _, description := pflag.UnquoteUsage(flag); !flag.Hidden && flag.Name != "help" {
			help.Flags = append(help.Flags, flagHelp{flag.Name, flag.Shorthand, flag.Value.Type(), description})
		}
	})
	for _, sub := range cmd.Commands() {
		if !sub.Hidden {
			help.Commands = append(help.Commands, describeCommand(sub))
		}
	}
	return help
}

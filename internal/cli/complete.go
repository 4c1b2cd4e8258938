package cli

import (
	"github.com/spf13/cobra"

	"ibeji/internal/api"
	"ibeji/internal/text"
)

// completing offers what a running daemon lists. It never starts one.
func completing[Request, Item any](list api.Op[Request, []Item], name func(Item) string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
		var names []cobra.Completion
		if client, err := connect(""); err == nil && len(args) == 0 {
			client.StartDaemon = nil
			items, _ := list.Call(cmd.Context(), client, *new(Request))
			for _, item := range items {
				names = append(names, name(item))
			}
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}

func completeDevice() cobra.CompletionFunc {
	return completing(api.Devices, func(device api.Device) string { return device.Name })
}

func completeJob() cobra.CompletionFunc {
	return completing(api.Jobs, func(each api.Job) string { return cobra.CompletionWithDesc(each.ID, text.Visible(each.Command)) })
}

func completeGrant(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) == 0 {
		return completeDevice()(cmd, args, typed)
	}
	return map[int][]string{1: api.Strings[string](api.Capabilities), 2: api.Strings[string](api.Levels)}[len(args)], cobra.ShellCompDirectiveNoFileComp
}

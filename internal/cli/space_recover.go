package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"ibeji/internal/api"
	"ibeji/internal/text"
)

const deletedHere = "what you deleted here is in the twin's trash, so run this there"

func conflictsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "conflicts [NAME]", Short: "List the files that were changed on both machines"}
	return inSpace(cmd, false, func(request api.SpaceRequest) error {
		return report(cmd, api.Conflicts, "", request, func(conflicts []api.Conflict) {
			if len(conflicts) == 0 {
				remark("%s has no conflicts", request.Name)
				return
			}
			rows := [][]string{{"THE MASTER'S VERSION", "THE REPLICA'S"}}
			for _, conflict := range conflicts {
				rows = append(rows, []string{string(conflict.Path), string(conflict.Copy)})
			}
			table(rows...)
			remark("Compare them with `ibeji space diff`. Then `discard` or `promote` the replica's, or merge by hand and delete it.")
		})
	})
}

func diffCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "diff [NAME] [PATH...]", Short: "Show how each conflict copy differs from its original"}
	return inSpace(cmd, true, func(request api.SpaceRequest) error {
		return report(cmd, api.Diff, "", request, func(conflicts []api.Conflict) {
			for _, conflict := range conflicts {
				for line := range strings.Lines(string(conflict.Diff)) {
					say("%s", strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", "    "))
				}
			}
		})
	})
}

// bulk makes a command take either paths or --all, so that none means all by accident.
func bulk(cmd *cobra.Command, run func(api.SpaceRequest) error) *cobra.Command {
	all := cmd.Flags().Bool("all", false, "all of them")
	return inSpace(cmd, true, func(request api.SpaceRequest) error {
		if version, _ := cmd.Flags().GetString("version"); *all == (len(request.Paths) > 0) && version == "" {
			return usage(cmd, "give paths, or --all")
		}
		return run(request)
	})
}

func resolveCommand(verb, short string, op api.Op[api.SpaceRequest, []api.Conflict], done string) *cobra.Command {
	cmd := &cobra.Command{Use: verb + " [NAME] PATH... | --all", Short: short}
	return bulk(cmd, func(request api.SpaceRequest) error {
		return report(cmd, op, "", request, func(conflicts []api.Conflict) {
			for _, conflict := range conflicts {
				say(done, conflict.Copy, conflict.Path)
			}
		})
	})
}

func trashCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "trash [NAME] [PATH...]", Short: "List what sync has replaced or deleted on this machine, newest first"}
	return inSpace(cmd, true, func(request api.SpaceRequest) error {
		return report(cmd, api.Trash, "", request, func(items []api.Trashed) {
			if len(items) == 0 {
				remark("the trash of %s is empty on this machine; %s", request.Name, deletedHere)
				return
			}
			rows := [][]string{{"WHEN", "SIZE", "VERSION", "PATH"}}
			for _, item := range items {
				rows = append(rows, []string{text.Clock(item.Time), text.Size(item.Size), item.Version, string(item.Path)})
			}
			table(rows...)
		})
	})
}

func restoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore [NAME] PATH... | --all [--version VERSION]",
		Short: "Bring files back from this machine's trash",
		Long: `Bring back the newest version of each file named. What has its place goes to the
trash. A folder, or --all, undoes the last burst of deletes. --version picks
what went at another time.`,
	}
	version := cmd.Flags().String("version", "", "take this `VERSION`, as the trash lists it")
	return bulk(cmd, func(request api.SpaceRequest) error {
		request.Version = *version
		return report(cmd, api.Restore, "", request, func(items []api.Trashed) {
			if len(items) == 0 {
				remark("sync has deleted nothing here that is missing; %s", deletedHere)
			}
			for _, item := range items {
				say("restored %s, from %s", item.Path, text.Clock(item.Time))
			}
		})
	})
}

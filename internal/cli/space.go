package cli

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"ibeji/internal/api"
	"ibeji/internal/paths"
	"ibeji/internal/text"
)

func spaceCommand() *cobra.Command {
	cmd := reporting(&cobra.Command{
		Use:   "space COMMAND",
		Short: "Keep a folder the same on both machines",
		Long: `A space is a folder of real files on both machines, kept in sync. Inside one,
"ibeji run" runs in the matching folder, on exactly what you have saved.

NAME can be left out when you stand in the space, or there is only one.`,
		Args: cobra.NoArgs,
		RunE: listSpaces,
	})
	cmd.AddCommand(
		spaceAddCommand(),
		reporting(&cobra.Command{Use: "list", Aliases: []string{"ls", "status"}, Short: "Show each space's state, size and problems", Args: cobra.NoArgs, RunE: listSpaces}),
		spaceWaitCommand(),
		steerCommand("pause [NAME]", "Stop syncing a space, until resume", api.PauseSpace, showState),
		steerCommand("resume [NAME]", "Go on after a pause or a halt; a halted folder is filled again", api.ResumeSpace, showState),
		steerCommand("remove NAME", "Stop syncing a space for good, and touch none of its files", api.RemoveSpace, func(space api.Space) {
			say("removed %s; its files stay on both machines", space.Name)
		}),
		spaceLogCommand(), conflictsCommand(), diffCommand(),
		resolveCommand("promote", "Keep the conflict copy, in place of the original", api.Promote, "%s has replaced %s"),
		resolveCommand("discard", "Keep the original, and put the conflict copy in the trash", api.Discard, "%s is in the trash, and %s stays"),
		trashCommand(), restoreCommand(),
	)
	return cmd
}

func listSpaces(cmd *cobra.Command, _ []string) error {
	return report(cmd, api.Spaces, "", api.SpacesRequest{Fresh: true}, func(spaces []api.Space) {
		if len(spaces) == 0 {
			remark("no spaces yet: `ibeji space add DIR` makes one")
			return
		}
		rows := [][]string{{"NAME", "STATE", "FILES", "SIZE", "MASTER", "REPLICA"}}
		for _, space := range spaces {
			folders := []string{string(space.Path), space.Twin + ":" + string(space.TwinPath)}
			if !space.Master {
				slices.Reverse(folders)
			}
			if space.Mirror {
				folders[1] += " (mirror)"
			}
			rows = append(rows, append([]string{space.Name, stateOf(space), fmt.Sprint(space.Files), text.Size(space.Bytes)}, folders...))
		}
		table(rows...)
		for _, space := range spaces {
			showTroubles(space, say)
		}
	})
}

func stateOf(space api.Space) string {
	if space.State == api.Syncing && space.ToSend > 0 {
		return fmt.Sprintf("%s %d%%", space.State, 100*space.Sent/space.ToSend)
	}
	return string(space.State)
}

func showState(space api.Space) {
	say("%s: %s", space.Name, stateOf(space))
	if space.State != api.SyncPaused {
		showTroubles(space, remark)
	}
}

func showTroubles(space api.Space, line func(string, ...any)) {
	if space.Reason != nil {
		line("%s: %s; %s", space.Name, space.Reason.Message, space.Reason.Hint)
	}
	if space.Conflicts > 0 {
		line("%s: %s; see `ibeji space conflicts %s`", space.Name, text.Counted(space.Conflicts, "open conflict"), space.Name)
	}
	const shown = 20
	for _, problem := range space.Problems[:min(len(space.Problems), shown)] {
		if problem.Blocks {
			line("%s: cannot sync %s", space.Name, problem)
		} else {
			line("%s: skipped %s", space.Name, problem)
		}
	}
	if space.ProblemCount > shown {
		line("%s: and %d more paths", space.Name, space.ProblemCount-shown)
	}
	for _, note := range space.Notes {
		line("%s: %s", space.Name, note)
	}
}

// inSpace gives a command its space, from the first argument or the working folder,
// and takes the arguments after that for paths in it.
func inSpace(cmd *cobra.Command, takesPaths bool, run func(api.SpaceRequest) error) *cobra.Command {
	if !takesPaths {
		cmd.Args = cobra.MaximumNArgs(1)
	}
	cmd.ValidArgsFunction = completing(api.Spaces, func(space api.Space) string { return space.Name })
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		spaces, err := call(cmd, api.Spaces, "", api.SpacesRequest{})
		if err != nil {
			return err
		}
		request, ok := spaceRequest(spaces, args, workingFolder(), takesPaths)
		if !ok && len(spaces) == 0 {
			return api.Errorf(api.NotFound, "there are no spaces").Hintf("make one with `ibeji space add DIR`")
		} else if !ok {
			return usage(cmd, "name the space")
		}
		return run(request)
	}
	return reporting(cmd)
}

// spaceHolding returns the index of the space that a folder is in, or -1.
func spaceHolding(spaces []api.Space, folder string) int {
	return slices.IndexFunc(spaces, func(space api.Space) bool { _, in := paths.Relative(folder, string(space.Path)); return in })
}

func spaceRequest(spaces []api.Space, args []string, cwd string, takesPaths bool) (request api.SpaceRequest, ok bool) {
	i := slices.IndexFunc(spaces, func(space api.Space) bool { return len(args) > 0 && space.Name == args[0] })
	if i >= 0 {
		args = args[1:]
	} else if i = spaceHolding(spaces, cwd); i < 0 && len(spaces) == 1 {
		i = 0
	}
	if len(args) > 0 && (i < 0 || !takesPaths) {
		// The daemon says which names there are.
		return api.SpaceRequest{Name: args[0]}, true
	} else if i < 0 {
		return request, false
	}
	request.Name = spaces[i].Name
	request.From, request.Paths = pathsIn(string(spaces[i].Path), cwd, args)
	return request, true
}

// pathsIn spells paths for a request about the space at root.
func pathsIn(root, cwd string, given []string) (from api.Raw, spelled []api.Raw) {
	folder, inside := paths.Relative(cwd, root)
	if !inside {
		folder = ""
	}
	if !slices.ContainsFunc(given, filepath.IsAbs) {
		return api.Raw(folder), api.Strings[api.Raw](given)
	}
	// An absolute path must not be tried from the working folder, so then all start from the root.
	for _, path := range given {
		if relative, within := paths.Relative(path, root); within {
			path = relative
		} else if !filepath.IsAbs(path) {
			path = filepath.Join(folder, path)
		}
		spelled = append(spelled, api.Raw(path))
	}
	return "", spelled
}

func steerCommand(use, short string, op api.Op[api.SpaceRequest, api.Space], show func(api.Space)) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short}
	inSpace(cmd, false, func(request api.SpaceRequest) error { return report(cmd, op, "", request, show) })
	if strings.HasSuffix(use, " NAME") {
		cmd.Args = cobra.ExactArgs(1)
	}
	return cmd
}

func spaceWaitCommand() *cobra.Command {
	var timeout api.Duration
	cmd := &cobra.Command{Use: "wait [NAME] [--timeout D]", Short: "Wait until all that was saved on either machine is on both"}
	cmd.Flags().Var(durationFlag{&timeout}, "timeout", "give up after this long")
	return inSpace(cmd, false, func(request api.SpaceRequest) error {
		client, err := connect("")
		if err != nil {
			return err
		}
		client.Timeout = time.Duration(timeout)
		space, err := api.WaitSpace.Call(cmd.Context(), client, request)
		if err != nil {
			return err
		}
		// Later writes may be on their way, and do not count.
		space.State = api.InSync
		return present(cmd, space, showState)
	})
}

func spaceLogCommand() *cobra.Command {
	var last int
	cmd := &cobra.Command{Use: "log [NAME] [-n N]", Short: "Show what sync has done, oldest first"}
	cmd.Flags().IntVarP(&last, "last", "n", defaultTraceLength, "show the last `N` lines")
	return inSpace(cmd, false, func(request api.SpaceRequest) error {
		request.Last = last
		return report(cmd, api.SpaceLog, "", request, func(lines []api.Activity) {
			var rows [][]string
			for _, line := range lines {
				rows = append(rows, []string{text.Clock(line.Time), "on " + line.Machine, line.Action, line.Path})
			}
			table(rows...)
		})
	})
}

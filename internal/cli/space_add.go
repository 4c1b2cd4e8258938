package cli

import (
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"ibeji/internal/api"
	"ibeji/internal/text"
)

func spaceAddCommand() *cobra.Command {
	var request api.AddSpaceRequest
	var merge, replace bool
	cmd := reporting(&cobra.Command{
		Use:   "add MASTER_DIR [REPLICA_DIR] [--name NAME] [--mirror] [--merge | --replace]",
		Short: "Put a folder on both machines, and keep it in sync",
		Long: `The first folder is the master, which wins conflicts: for a repository, the one
where you use git. The second defaults to the same place under the other home.
Write a folder on the twin as DEVICE:DIR.`,
		Example: `  ibeji space add ~/code/atlas
  ibeji space add desktop:code/atlas ~/atlas`,
		Args: cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if merge {
				request.Existing = api.MergeExisting
			} else if replace {
				request.Existing = api.ReplaceExisting
			}
			client, err := connect("")
			if err == nil {
				err = placeFolders(cmd, client, &request, args)
			}
			if err != nil {
				return err
			}
			bar := newProgressBar()
			space, err := api.AddSpace.Stream(cmd.Context(), client, request, api.Streams{Event: api.OnEvent(fillingOf(bar)), Notice: bar.notice})
			if bar.clear(); err != nil {
				return err
			}
			return present(cmd, space, func(space api.Space) {
				say("%s: %s (%s) in %s and %s:%s", space.Name, text.Counted(int(space.Files), "file"), text.Size(space.Bytes), space.Path, space.Twin, space.TwinPath)
				showTroubles(space, remark)
			})
		},
	})
	cmd.Flags().StringVar(&request.Name, "name", "", "call the space `NAME` (default: as its folder)")
	cmd.Flags().BoolVar(&request.Mirror, "mirror", false, "sync one way only, from the master")
	cmd.Flags().BoolVar(&merge, "merge", false, "keep other files that the replica holds; those that differ become conflicts")
	cmd.Flags().BoolVar(&replace, "replace", false, "put other files that the replica holds in its trash")
	cmd.MarkFlagsMutuallyExclusive("merge", "replace")
	return cmd
}

// placeFolders works out which folder is on which machine.
func placeFolders(cmd *cobra.Command, client api.Client, request *api.AddSpaceRequest, folders []string) error {
	self, err := api.Status.Call(cmd.Context(), client, api.None{})
	if err != nil {
		return err
	}
	for i, given := range folders {
		device, path := api.SplitDevice(given)
		if device == "" {
			if path, err = filepath.Abs(given); err != nil {
				return err
			}
		}
		slot := &request.Path
		if device != "" && !strings.EqualFold(device, self.Name) {
			slot, request.Twin, request.TwinIsMaster = &request.TwinPath, device, i == 0
		}
		if *slot != "" {
			return usage(cmd, "one folder has to be on the twin, written DEVICE:DIR, and the other here")
		}
		*slot = api.Raw(path)
	}
	return nil
}

// fillingOf says what a new space is doing.
func fillingOf(bar *progressBar) func(api.Space) error {
	sent := false
	return func(space api.Space) error {
		switch {
		case space.ToSend > 0:
			sent = true
			return bar.draw(api.Progress{Done: space.Sent, Total: space.ToSend})
		case sent:
			bar.show("finishing")
		default:
			bar.show("reading and comparing the folders")
		}
		return nil
	}
}

package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"ibeji/internal/api"
	"ibeji/internal/text"
)

func lsCommand() *cobra.Command {
	return reporting(&cobra.Command{
		Use:     "ls [DEVICE:PATH]",
		Short:   "List a folder on the twin",
		Example: "  ibeji ls desktop:code/atlas",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			device, path := remotePath(strings.Join(args, ""))
			client, err := connect(device)
			if err != nil {
				return err
			}
			listed := []api.FileInfo{}
			if _, err := api.List.Stream(cmd.Context(), client, api.PathRequest{Path: path}, api.Streams{Event: api.OnEvent(func(more []api.FileInfo) error {
				listed = append(listed, more...)
				return nil
			})}); err != nil {
				return withPathHint(cmd, strings.Join(args, ""), err)
			}
			return present(cmd, listed, showFiles)
		},
	})
}

func showFiles(files []api.FileInfo) {
	var rows [][]string
	for _, file := range files {
		name, size := string(file.Name), "-"
		switch file.Type {
		case "dir":
			name += "/"
		case "link":
			name += " -> " + string(file.Target)
		case "file":
			size = text.Size(file.Size)
		}
		if file.Private {
			name += "  (private)"
		}
		rows = append(rows, []string{file.Mode, fmt.Sprintf("%7s", size), file.Modified.Local().Format("2006-01-02 15:04"), name})
	}
	table(rows...)
}

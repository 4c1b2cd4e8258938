package cli

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"ibeji/internal/api"
	"ibeji/internal/paths"
	"ibeji/internal/text"
)

func cpCommand() *cobra.Command {
	var request api.CopyRequest
	cmd := reporting(&cobra.Command{
		Use:   "cp [-r] SRC... DST",
		Short: "Copy files to or from the twin",
		Long: `Copy files to or from the twin, where a path is written DEVICE:PATH. Each file is
checked, and appears whole or not at all. If a copy is cut off, the same command
goes on from there.`,
		Example: `  ibeji cp report.pdf desktop:Documents/
  ibeji cp -r desktop:code/atlas/dist .
  ibeji cp -r site/. desktop:www`,
		Args: cobra.MinimumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			client, err := connect("")
			if err != nil {
				return err
			}
			self, err := api.Status.Call(cmd.Context(), client, api.None{})
			if err != nil {
				return err
			}
			if err := placeCopy(cmd, &request, args, self.Name, workingFolder()); err != nil {
				return err
			}
			return runCopy(cmd, client, request, func(copied api.Copied) {
				var where string
				// A source such as dir/. lands at the destination itself, and the others in it.
				for i, path := range copied.Landed {
					if i == 0 {
						where = string(path)
					} else if _, within := paths.Relative(string(path), where); !within {
						where = filepath.Dir(where)
					}
				}
				if !request.Download {
					where = copied.Device + ":" + where
				}
				remark("copied %s (%s) to %s", text.Counted(copied.Files, "file"), text.Size(copied.Bytes), where)
			})
		},
	})
	cmd.Flags().BoolVarP(&request.Recursive, "recursive", "r", false, "copy folders, with all in them")
	cmd.Flags().BoolVar(&request.Private, "private", false, "ask to copy the private files in a folder too, such as .env")
	return cmd
}

// placeCopy works out which way a copy goes, from this machine's name and working folder.
func placeCopy(cmd *cobra.Command, request *api.CopyRequest, args []string, self, cwd string) error {
	notAcross := usage(cmd, "either every source or the destination has to be on the twin, written DEVICE:PATH")
	for i, given := range args {
		device, spelled := api.SplitDevice(given)
		path, onTwin := api.Raw(spelled), device != "" && !strings.EqualFold(device, self)
		switch {
		case given == "", onTwin && request.Device != "" && !strings.EqualFold(request.Device, device):
			return notAcross
		case onTwin:
			request.Device = device
		case strings.HasPrefix(given, ":"):
			path, onTwin = api.Raw(cmp.Or(given[1:], "~")), true
		case device == "":
			var err error
			if path, err = localFile(given, cwd); err != nil {
				return err
			}
		}
		if i == 0 {
			request.Download = onTwin
		}
		switch isSource := i < len(args)-1; {
		case isSource != (onTwin == request.Download):
			return notAcross
		case isSource:
			request.Sources = append(request.Sources, path)
		default:
			request.Destination = path
		}
	}
	return nil
}

// localFile refuses the names of this process's own streams, for which the daemon would open its own.
func localFile(given, cwd string) (api.Raw, error) {
	if slices.Contains([]string{"/dev/stdin", "/dev/stdout", "/dev/stderr"}, given) || slices.Contains([]string{"/dev/fd", "/proc/self/fd"}, filepath.Dir(given)) {
		return "", api.Errorf(api.Usage, "%s is a stream, and only files are copied", given).Hintf("`ibeji cat` prints a file of the twin's, and `ibeji run` takes piped input")
	}
	return api.LocalPath(given, cwd)
}

func sendCommand() *cobra.Command {
	request := api.CopyRequest{Inbox: true, Recursive: true}
	cmd := reporting(&cobra.Command{
		Use:   "send [--to DEVICE] FILE...",
		Short: "Drop files or folders into the twin's ~/Ibeji/Inbox",
		Long: `Drop files or folders into the twin's ~/Ibeji/Inbox, and print where they landed.
Nothing there is overwritten: a name that is taken gets a number.`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			client, err := connect("")
			if err != nil {
				return err
			}
			for _, given := range args {
				if given == "" {
					return usage(cmd, "a path is empty")
				}
				source, err := localFile(given, workingFolder())
				if err != nil {
					return err
				}
				request.Sources = append(request.Sources, source)
			}
			return runCopy(cmd, client, request, func(copied api.Copied) {
				for _, path := range copied.Landed {
					say("%s:%s", copied.Device, path)
				}
			})
		},
	})
	cmd.Flags().StringVar(&request.Device, "to", "", "send them to `DEVICE`, which this machine is a guest of")
	cmd.Flags().BoolVar(&request.Private, "private", false, "ask to send the private files in a folder too, such as .env")
	return cmd
}

func runCopy(cmd *cobra.Command, client api.Client, request api.CopyRequest, show func(api.Copied)) error {
	bar := newProgressBar()
	copied, err := api.Copy.Stream(cmd.Context(), client, request, api.Streams{Event: api.OnEvent(bar.draw), Notice: bar.notice})
	if bar.clear(); err != nil {
		return err
	}
	if remarkLeftOut(copied.LeftOut); copied.Skipped.Count > 0 {
		remark("ibeji: left out as a socket, FIFO or device, or as ibeji's own state: %s", copied.Skipped)
	}
	return present(cmd, copied, show)
}

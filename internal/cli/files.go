package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"ibeji/internal/api"
	"ibeji/internal/cores"
	"ibeji/internal/host"
	"ibeji/internal/text"
)

// remotePath reads [DEVICE:]PATH, where a DEVICE left out is the twin.
func remotePath(given string) (device string, path api.Raw) {
	home, _ := os.UserHomeDir()
	if rest, onTwin := strings.CutPrefix(given, ":"); onTwin {
		return "", api.Raw(cmp.Or(rest, "~"))
	}
	device, spelled := api.RemotePath(given, home)
	return device, api.Raw(cmp.Or(spelled, "~"))
}

// withPathHint explains a path that is not found, and may not have been meant as one.
func withPathHint(cmd *cobra.Command, given string, err error) error {
	if api.Is(err, api.NotFound) && given != "" && !strings.Contains(given, ":") {
		return api.AsError(err).Hintf("that was taken for a path from the twin's home; usage: %s", useLine(cmd))
	}
	return err
}

// lineFor returns how a line of a file is printed: untouched, unless a terminal would act on it.
func lineFor(fd int) func(string) string {
	if term.IsTerminal(fd) {
		return text.VisibleLine
	}
	return func(line string) string { return line }
}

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

func catCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "cat DEVICE:PATH...",
		Short: "Print files that are on the twin",
		Long:  "Print files that are on the twin. On a terminal, control characters are spelled out.",
		Args:  cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			cores.Conserve()
			var out io.Writer = pipeEnd{&host.Pipe{File: os.Stdout}}
			if term.IsTerminal(syscall.Stdout) {
				screen := &visibleLines{}
				defer screen.flush()
				out = screen
			}
			for _, given := range args {
				device, path := remotePath(given)
				client, err := connect(device)
				if err == nil {
					_, err = api.Read.Stream(cmd.Context(), client, api.ReadRequest{PathRequest: api.PathRequest{Path: path}}, api.Streams{Stdout: out})
				}
				if err != nil {
					return withPathHint(cmd, given, err)
				}
			}
			return nil
		},
	}
}

// visibleLines writes a file to the terminal as text.
type visibleLines struct{ pending []byte }

func (v *visibleLines) Write(data []byte) (int, error) {
	var shown strings.Builder
	for line := range bytes.Lines(data) {
		if v.pending = append(v.pending, line...); line[len(line)-1] == '\n' {
			shown.WriteString(text.VisibleLine(strings.TrimSuffix(string(v.pending[:len(v.pending)-1]), "\r")) + "\n")
			v.pending = v.pending[:0]
		}
	}
	_, err := os.Stdout.WriteString(shown.String())
	if len(v.pending) > 1<<20 {
		v.flush()
	}
	return len(data), err
}

func (v *visibleLines) flush() {
	fmt.Print(text.VisibleLine(string(v.pending)))
	v.pending = nil
}

// remarkLeftOut says which private paths were passed over.
func remarkLeftOut(private api.Some) {
	if private.Count > 0 {
		remark("ibeji: left out as private, unless --private asks for them: %s", private.Brief())
	}
}

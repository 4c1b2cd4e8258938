package cli

import (
	"bytes"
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
					_, err = api.Read.Stream(cmd.Context(), client, api.ReadRequest{Path: path}, api.Streams{Stdout: out})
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

package tui

import (
	"bufio"
	"fmt"
	"io"
	"os/exec"

	tea "charm.land/bubbletea/v2"

	"ibeji/internal/text"
)

// handOver gives the terminal to an ibeji command. With pause, or if that fails, what it printed stays until Enter.
func (m *model) handOver(pause bool, args ...string) {
	m.next = append(m.next, tea.Exec(&command{exec.Command(m.Executable, args...), pause}, func(error) tea.Msg { return m.comeBack }))
}

// command is a process as Bubble Tea runs one.
type command struct {
	*exec.Cmd
	pause bool
}

func (c *command) SetStdin(in io.Reader)   { c.Stdin = in }
func (c *command) SetStdout(out io.Writer) { c.Stdout = out }
func (c *command) SetStderr(out io.Writer) { c.Stderr = out }

func (c *command) Run() error {
	fmt.Fprintf(c.Stdout, "\n$ ibeji %s\n", text.Visible(text.Join(c.Args[1:])))
	attaches := c.Args[1] == "attach"
	if attaches && c.pause {
		fmt.Fprintln(c.Stdout, "(Ctrl-C goes back, and leaves the job running.)")
	}
	if err := c.Cmd.Run(); (err != nil || c.pause) && (!attaches || c.ProcessState.ExitCode() >= 0) {
		fmt.Fprintf(c.Stdout, "\n[%s] Press Enter to go back. ", c.ProcessState)
		_, _ = bufio.NewReader(c.Stdin).ReadString('\n')
	}
	return nil
}

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"charm.land/cvt"

	"ibeji/internal/api"
)

// flood is a command that floods its terminal, and how long until Ctrl-C is typed, if it is.
type flood struct {
	command string
	lasts   time.Duration
}

var (
	toItsEnd    = flood{"cat log", 0}
	interrupted = flood{"(while cat log; do :; done)", 300 * time.Millisecond}
)

// opener runs a command on a terminal of the desktop's, and returns the person's end of that.
type opener func(ctx context.Context, l *lab, command string) (io.ReadWriter, error)

func inShell(ctx context.Context, l *lab, command string) (io.ReadWriter, error) {
	return l.onTerminal(l.client(ctx, "ibeji", "shell", "--", command))
}

// flooding makes the row for a flood. Neither side's time includes drawing it.
func flooding(open opener, kind flood) measurement {
	return func(ctx context.Context, l *lab) (result, error) {
		// Each line that is typed starts one, and is printed after it, below the end of the log.
		command := `cd; stty -echo; trap : INT; echo @; while read -r mark; do ` + kind.command + `; echo; tail -20 log; echo "$mark"; done`
		_, err := l.plant(ctx, l.desktop, buildLog)
		ending, tailErr := l.ssh(ctx, "tail -20 ~/log").Output()
		ours, ourErr := open(ctx, l, command)
		theirs, theirErr := l.onTerminal(l.sshTerminal(ctx, command))
		if err = errors.Join(err, tailErr, ourErr, theirErr); err != nil {
			return result{}, err
		}
		_, ourErr = readUntil(ours, "@")
		_, theirErr = readUntil(theirs, "@")
		if err = errors.Join(ourErr, theirErr); err != nil {
			return result{}, err
		}
		return l.compare(9, kind.through(ours, string(ending)), "`ssh -t`", kind.through(theirs, string(ending)))
	}
}

// through times a flood from the last key to its end, and checks the screen that it leaves.
func (f flood) through(terminal io.ReadWriter, ending string) trial {
	return func() (time.Duration, error) {
		mark, began := "end-"+api.NewID(), time.Now().Add(f.lasts)
		if f.lasts > 0 {
			defer time.AfterFunc(f.lasts, func() { fmt.Fprint(terminal, "\x03") }).Stop()
		}
		fmt.Fprint(terminal, mark+"\r")
		last, err := readUntil(terminal, mark)
		took := time.Since(began)
		screen := cvt.NewEmulator(columns, lines)
		defer screen.Close()
		if _, _ = screen.Write(last); err == nil && !strings.Contains(screen.String(), ending+mark) {
			err = fmt.Errorf("the flood left this screen:\n%s", screen)
		}
		return took, err
	}
}

// readUntil returns the last few screens of what came.
func readUntil(terminal io.Reader, mark string) (last []byte, err error) {
	const kept = 8 << 10
	for buffer := make([]byte, 64<<10); err == nil && !bytes.Contains(last, []byte(mark)); {
		var n int
		n, err = terminal.Read(buffer)
		last = append(append(last[:0], last[max(len(last)-kept, 0):]...), buffer[:n]...)
	}
	return last, err
}

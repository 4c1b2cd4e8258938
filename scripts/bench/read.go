package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	"ibeji/internal/text"
)

// reading makes the row for a command of ibeji's that has to answer as one through ssh does, about an input on the desktop.
func reading(what input, args []string, command string, normal func(string) string) measurement {
	return func(ctx context.Context, l *lab) (result, error) {
		_, err := l.plant(ctx, l.desktop, what)
		theirs, peer, want, peerErr := l.peerAnswers(ctx, command, normal)
		if err = errors.Join(err, peerErr); err != nil {
			return result{}, err
		}
		return l.compare(100, printingLike(want, func() *exec.Cmd { return l.client(ctx, "ibeji", args...) }, normal), peer, theirs)
	}
}

// peerAnswers returns the trial of a command in the desktop's home, its name in the table, and what it prints.
func (l *lab) peerAnswers(ctx context.Context, command string, normal func(string) string) (_ trial, peer, want string, err error) {
	theirs := func() *exec.Cmd { return l.ssh(ctx, "cd && "+command) }
	printed, err := theirs().Output()
	return printingLike(string(printed), theirs, normal), "`ssh " + strings.Fields(command)[0] + "`", string(printed), err
}

var catSmall = reading(smallFile, []string{"cat", "desktop:small"}, "cat small", exactly)

func listing(what input, folder string) measurement {
	return reading(what, []string{"ls", "desktop:" + folder}, "ls -lA "+folder, modesAndNames)
}

func searching(args ...string) measurement {
	return reading(goTree, append([]string{"grep", "--private", "desktop:tree"}, args...), "rg -n --no-heading "+text.Join(args)+" tree", inAnyOrder)
}

func catLarge(ctx context.Context, l *lab) (result, error) {
	file, err := l.plant(ctx, l.desktop, randomFile(1024))
	if err != nil {
		return result{}, err
	}
	into := func(line string) trial {
		return l.copying(ctx, func(_, to string) *exec.Cmd { return l.client(ctx, "sh", "-c", line+" >"+text.Quote(to)) }, file, "")
	}
	return l.compare(5, into(text.Join([]string{l.laptop.Binary, "cat", "desktop:" + file})), "`ssh cat`", into(l.sshLine("cat "+file)))
}

// modesAndNames keeps what every long listing has, and spells alike.
func modesAndNames(listing string) string {
	var kept strings.Builder
	for line := range strings.Lines(listing) {
		if words := strings.Fields(line); len(words) > 2 {
			fmt.Fprintln(&kept, words[0], filepath.Base(words[len(words)-1]))
		}
	}
	return kept.String()
}

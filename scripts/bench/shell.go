package main

import (
	"bufio"
	"context"
	"errors"
	"os"
	"os/exec"
	"sync"
	"time"

	"github.com/creack/pty"
)

const (
	columns, lines = 80, 24
	// echoer gives back each key, once it has said that it is ready.
	echoer = "stty raw -echo; printf %s @; exec cat"
	// typingPause keeps keys apart, as a person's are.
	typingPause = 10 * time.Millisecond
)

// onTerminal starts a command on a terminal of its own.
func (l *lab) onTerminal(cmd *exec.Cmd) (*os.File, error) {
	cmd.Env = append(cmd.Env, "TERM=xterm-256color")
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: columns, Rows: lines})
	if err != nil {
		return nil, err
	}
	l.afterwards(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		terminal.Close()
	})
	return terminal, nil
}

// typing starts a command on a terminal, and times one key's way there and back.
func (l *lab) typing(cmd *exec.Cmd) (trial, error) {
	terminal, err := l.onTerminal(cmd)
	if err != nil {
		return nil, err
	}
	screen := bufio.NewReader(terminal)
	_, err = screen.ReadString('@')
	return func() (time.Duration, error) {
		time.Sleep(typingPause)
		began := time.Now()
		_, err := terminal.WriteString("#")
		if err == nil {
			_, err = screen.ReadString('#')
		}
		return time.Since(began), err
	}, err
}

func (l *lab) sshTerminal(ctx context.Context, command string) *exec.Cmd {
	return l.client(ctx, "ssh", append(l.sshOptions(), "-t", "desktop", command)...)
}

func (l *lab) typingInShell(ctx context.Context) (trial, error) {
	return l.typing(l.client(ctx, "ibeji", "shell", "--", echoer))
}

func keystrokeEcho(ctx context.Context, l *lab) (result, error) {
	ours, err := l.typingInShell(ctx)
	theirs, theirErr := l.typing(l.sshTerminal(ctx, echoer))
	if err = errors.Join(err, theirErr); err != nil {
		return result{}, err
	}
	return l.compare(200, ours, "`ssh -t`", theirs)
}

func keystrokeEchoDuringCopy(ctx context.Context, l *lab) (result, error) {
	plain, err := l.plant(ctx, l.laptop, randomFile(512))
	key, keyErr := l.typingInShell(ctx)
	if err = errors.Join(err, keyErr, l.shape(ctx, "1gbit")); err != nil {
		return result{}, err
	}
	idle, err := l.sample(200, key)
	var copying sync.WaitGroup
	var copyErr error
	copying.Go(func() { copyErr = l.ibejiCopies(ctx)(plain, "copy").Run() })
	// The copy takes over four seconds, and these keys about two.
	time.Sleep(500 * time.Millisecond)
	busy, busyErr := l.sample(70, key)
	copying.Wait()
	return result{ours: busy[0], peer: "the same, idle", theirs: idle[0]}, errors.Join(err, busyErr, copyErr)
}

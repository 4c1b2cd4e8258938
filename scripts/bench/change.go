package main

import (
	"context"
	"errors"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

// Without the window, rsync misses a change that keeps a file's size and second.
const mirroring = "-a --delete --exclude=.git --modify-window=-1"

// catchingUp times a script in a folder and the command that brings a copy up to date, and then checks the copy.
func catchingUp(ctx context.Context, script string, command copier, from, to string) trial {
	return func() (time.Duration, error) {
		syscall.Sync()
		began := time.Now()
		err := shell(ctx, `cd "$1" && `+script, from)
		_, commandErr := printingLike("", func() *exec.Cmd { return command(from, to) }, func(string) string { return "" })()
		return time.Since(began), errors.Join(err, commandErr, sameTrees(ctx, from, to))
	}
}

func (l *lab) waitsForSpace(ctx context.Context) copier {
	return func(from, _ string) *exec.Cmd { return l.client(ctx, "ibeji", "space", "wait", filepath.Base(from)) }
}

// changing makes the row for a change to a space. It has to be one that can be made again and again.
func changing(what input, script string) measurement {
	return func(ctx context.Context, l *lab) (result, error) {
		ours, theirs, err := l.shareBeside(ctx, what)
		if err != nil {
			return result{}, err
		}
		return l.compare(9, catchingUp(ctx, script, l.waitsForSpace(ctx), ours, l.twinOf(ours)),
			"`rsync -a --delete`", catchingUp(ctx, script, l.rsync(ctx, mirroring), theirs, l.twinOf(theirs)))
	}
}

// editLargeFile has rsync send the edit that ibeji has just sent, so that every copy fits in memory.
func editLargeFile(ctx context.Context, l *lab) (result, error) {
	file, err := l.plant(ctx, l.laptop, randomFile(4096))
	folder := filepath.Join(l.laptop.Home, "large")
	theirs := l.twinOf(folder + "-peer")
	if err == nil {
		err = shell(ctx, `mkdir "$2" && mv "$1" "$2/file" && cp -a "$2" "$3"`, file, folder, theirs)
	}
	if err = errors.Join(err, l.addSpace(ctx, folder)); err != nil {
		return result{}, err
	}
	const edit = "dd if=/dev/urandom of=file bs=4k count=1 seek=500000 conv=notrunc"
	return l.compare(1, catchingUp(ctx, edit, l.waitsForSpace(ctx), folder, l.twinOf(folder)),
		"`rsync -a --inplace`", catchingUp(ctx, "true", l.rsync(ctx, mirroring+" --inplace"), folder, theirs))
}

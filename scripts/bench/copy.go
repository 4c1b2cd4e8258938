package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"ibeji/internal/api"
	"ibeji/internal/text"
)

// copier makes the command that copies a file of the laptop's to a path on the desktop.
type copier func(from, to string) *exec.Cmd

func (l *lab) ibejiCopies(ctx context.Context) copier {
	return func(from, to string) *exec.Cmd { return l.client(ctx, "ibeji", "cp", from, "desktop:"+to) }
}

func (l *lab) rsyncCopies(ctx context.Context) copier {
	return func(from, to string) *exec.Cmd {
		return l.client(ctx, "rsync", "-e", "ssh "+strings.Join(l.sshOptions(), " "), from, "desktop:"+to)
	}
}

func (l *lab) scpCopies(ctx context.Context) copier {
	return func(from, to string) *exec.Cmd {
		return l.client(ctx, "scp", append(l.sshOptions(), from, "desktop:"+to)...)
	}
}

// grow returns a copy of a file with a mebibyte more in its middle.
func grow(ctx context.Context, plain string) (string, error) {
	return plain + "-grown", shell(ctx, `half=$(($(wc -c <"$1") / 2 + 12345))
		{ head -c $half "$1"; head -c 1M /dev/urandom; tail -c +$((half + 1)) "$1"; } >"$1-grown"`, plain)
}

// copying times a copy, over the file old if there is one, and then checks it.
func (l *lab) copying(ctx context.Context, command copier, from, old string) trial {
	return func() (time.Duration, error) {
		to := filepath.Join(l.desktop.Home, "copy")
		if err := shell(ctx, `rm -f "$2"; [ -z "$1" ] || cp "$1" "$2"`, old, to); err != nil {
			return 0, err
		}
		syscall.Sync()
		info, err := os.Stat(from)
		if err != nil {
			return 0, err
		}
		if err := warmMemory(3 * int(min(info.Size(), 1<<30))); err != nil {
			return 0, err
		}
		took, err := printing("", func() *exec.Cmd { return command(from, to) })()
		return took, errors.Join(err, shell(ctx, `cmp "$1" "$2"`, from, to))
	}
}

// copyingAnew times a copy of a file or folder to where there is nothing yet, and then checks it.
func (l *lab) copyingAnew(ctx context.Context, command copier, from string) trial {
	if info, err := os.Stat(from); err == nil && !info.IsDir() {
		return l.copying(ctx, command, from, "")
	}
	return func() (time.Duration, error) {
		// Each copy stays to the end: a disk that has just freed many inodes is slow to give out more.
		to := filepath.Join(l.desktop.Home, "copy-"+api.NewID())
		syscall.Sync()
		cmd, began := command(from, to), time.Now()
		if output, err := cmd.CombinedOutput(); err != nil {
			return 0, fmt.Errorf("%s: %w: %.500s", cmd, err, output)
		}
		took := time.Since(began)
		_, _ = api.RemoveSpace.Call(ctx, l.laptop.Client(), api.SpaceRequest{Name: filepath.Base(from)})
		return took, errors.Join(sameTrees(ctx, from, to), uncache(to))
	}
}

func sameTrees(ctx context.Context, a, b string) error {
	return shell(ctx, `diff -rq --no-dereference -x .git "$1" "$2"`, a, b)
}

func compareCopies(ctx context.Context, l *lab, rounds int, peer string, theirs copier) (result, error) {
	plain, err := l.plant(ctx, l.laptop, randomFile(1024))
	if err != nil {
		return result{}, err
	}
	return l.compare(rounds, l.copying(ctx, l.ibejiCopies(ctx), plain, ""), peer, l.copying(ctx, theirs, plain, ""))
}

func copyBesideRsync(ctx context.Context, l *lab) (result, error) {
	return compareCopies(ctx, l, 9, "rsync", l.rsyncCopies(ctx))
}

func copyBesideScp(ctx context.Context, l *lab) (result, error) {
	return compareCopies(ctx, l, 5, "scp", l.scpCopies(ctx))
}

func copyShaped(ctx context.Context, l *lab) (result, error) {
	if err := l.shape(ctx, "1gbit"); err != nil {
		return result{}, err
	}
	// The link sets the pace, and one round is like another.
	return compareCopies(ctx, l, 1, "scp", l.scpCopies(ctx))
}

func copyAgain(ctx context.Context, l *lab) (result, error) {
	plain, err := l.plant(ctx, l.laptop, randomFile(1024))
	grown, growErr := grow(ctx, plain)
	if err = errors.Join(err, growErr); err != nil {
		return result{}, err
	}
	return l.compare(5, l.copying(ctx, l.ibejiCopies(ctx), grown, plain), "rsync", l.copying(ctx, l.rsyncCopies(ctx), grown, plain))
}

// copyMemory is the most that either daemon holds, for a whole file and then for a delta.
func copyMemory(ctx context.Context, l *lab) (result, error) {
	plain, err := l.plant(ctx, l.laptop, randomFile(4096))
	grown, growErr := grow(ctx, plain)
	if err = errors.Join(err, growErr); err == nil {
		_, err = l.copying(ctx, l.ibejiCopies(ctx), plain, "")()
	}
	if err == nil {
		_, err = l.copying(ctx, l.ibejiCopies(ctx), grown, plain)()
	}
	peak, peakErr := memoryMB(peakLine, l.laptop.Process(), l.desktop.Process())
	return result{ours: single(peak, "MB")}, errors.Join(err, peakErr)
}

// copyFolder makes the row for `cp -r` of an input.
func copyFolder(what input) measurement {
	return func(ctx context.Context, l *lab) (result, error) {
		tree, err := l.plant(ctx, l.laptop, what)
		if err != nil {
			return result{}, err
		}
		// The tree has test keys, which tar takes too.
		ours := func(from, to string) *exec.Cmd {
			return l.client(ctx, "ibeji", "cp", "-r", "--private", from, "desktop:"+to)
		}
		theirs := func(from, to string) *exec.Cmd {
			return l.client(ctx, "sh", "-c", fmt.Sprintf("tar -C %s -c . | %s", text.Quote(from), l.sshLine(fmt.Sprintf("mkdir %s && tar -C %[1]s -x", text.Quote(to)))))
		}
		return l.compare(9, l.copyingAnew(ctx, ours, tree), "`tar`, through ssh", l.copyingAnew(ctx, theirs, tree))
	}
}

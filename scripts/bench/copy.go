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

func shell(ctx context.Context, script string, args ...string) error {
	if output, err := exec.CommandContext(ctx, "sh", append([]string{"-c", script, "sh"}, args...)...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %.500s", script, err, output)
	}
	return nil
}

// randomFiles makes a file of random bytes, and one with a mebibyte more in its middle.
func (l *lab) randomFiles(ctx context.Context, mebibytes int) (plain, grown string, err error) {
	plain, grown = filepath.Join(l.laptop.Home, "plain"), filepath.Join(l.laptop.Home, "grown")
	half := fmt.Sprint(mebibytes<<19 + 12345)
	return plain, grown, shell(ctx, `head -c "$3"M /dev/urandom >"$1" &&
		{ head -c "$4" "$1"; head -c 1M /dev/urandom; tail -c +$(($4 + 1)) "$1"; } >"$2"`, plain, grown, fmt.Sprint(mebibytes), half)
}

// copying times a copy, over the file old if there is one, and then checks it.
func (l *lab) copying(ctx context.Context, command copier, from, old string) trial {
	return func() (time.Duration, error) {
		to := filepath.Join(l.desktop.Home, "copy")
		if err := shell(ctx, `rm -f "$2"; [ -z "$1" ] || cp "$1" "$2"`, old, to); err != nil {
			return 0, err
		}
		syscall.Sync()
		if err := warmMemory(3 << 30); err != nil {
			return 0, err
		}
		took, err := printing("", func() *exec.Cmd { return command(from, to) })()
		return took, errors.Join(err, shell(ctx, `cmp "$1" "$2"`, from, to))
	}
}

func compareCopies(ctx context.Context, l *lab, rounds int, peer string, theirs copier) (result, error) {
	plain, _, err := l.randomFiles(ctx, 1024)
	if err != nil {
		return result{}, err
	}
	return compare(rounds, l.copying(ctx, l.ibejiCopies(ctx), plain, ""), peer, l.copying(ctx, theirs, plain, ""))
}

func copyBesideRsync(ctx context.Context, l *lab) (result, error) {
	return compareCopies(ctx, l, 5, "rsync", l.rsyncCopies(ctx))
}

func copyBesideScp(ctx context.Context, l *lab) (result, error) {
	return compareCopies(ctx, l, 5, "scp", l.scpCopies(ctx))
}

func copyShaped(ctx context.Context, l *lab) (result, error) {
	if err := l.shape(ctx, "1gbit"); err != nil {
		return result{}, err
	}
	return compareCopies(ctx, l, 3, "scp", l.scpCopies(ctx))
}

func copyAgain(ctx context.Context, l *lab) (result, error) {
	plain, grown, err := l.randomFiles(ctx, 1024)
	if err != nil {
		return result{}, err
	}
	return compare(5, l.copying(ctx, l.ibejiCopies(ctx), grown, plain), "rsync", l.copying(ctx, l.rsyncCopies(ctx), grown, plain))
}

// copyMemory is the most that either daemon holds, for a whole file and then for a delta.
func copyMemory(ctx context.Context, l *lab) (result, error) {
	plain, grown, err := l.randomFiles(ctx, 4096)
	if err == nil {
		_, err = l.copying(ctx, l.ibejiCopies(ctx), plain, "")()
	}
	if err == nil {
		_, err = l.copying(ctx, l.ibejiCopies(ctx), grown, plain)()
	}
	peak, peakErr := memoryMB(peakLine, l.laptop.Process(), l.desktop.Process())
	return result{ours: single(peak, "MB")}, errors.Join(err, peakErr)
}

func copyTree(ctx context.Context, l *lab) (result, error) {
	tree, err := l.plantTree(ctx, 1)
	if err != nil {
		return result{}, err
	}
	// The tree has test keys, which tar takes too.
	ours := func(to string) *exec.Cmd { return l.client(ctx, "ibeji", "cp", "-r", "--private", tree, "desktop:"+to) }
	theirs := func(to string) *exec.Cmd {
		return l.client(ctx, "sh", "-c", fmt.Sprintf("tar -C %s -c . | %s", text.Quote(tree), l.sshLine(fmt.Sprintf("mkdir %s && tar -C %[1]s -x", text.Quote(to)))))
	}
	return compare(9, l.firstSync(ctx, tree, ours), "`tar`, through ssh", l.firstSync(ctx, tree, theirs))
}

// searching makes the row for one search of the tree, which both have to answer alike.
func searching(args ...string) func(context.Context, *lab) (result, error) {
	return func(ctx context.Context, l *lab) (result, error) {
		planted, err := l.plantTree(ctx, 1)
		if err = errors.Join(err, os.Rename(planted, filepath.Join(l.desktop.Home, "tree"))); err != nil {
			return result{}, err
		}
		ours := func() *exec.Cmd {
			return l.client(ctx, "ibeji", append([]string{"grep", "--private", "desktop:tree"}, args...)...)
		}
		theirs := func() *exec.Cmd { return l.ssh(ctx, "cd && rg -n --no-heading "+text.Join(args)+" tree") }
		want, err := theirs().Output()
		if err != nil {
			return result{}, fmt.Errorf("rg: %w", err)
		}
		return compare(30, printingInAnyOrder(string(want), ours), "`ssh rg`", printingInAnyOrder(string(want), theirs))
	}
}

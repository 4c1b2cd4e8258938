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

	"golang.org/x/sys/unix"

	"ibeji/internal/api"
	"ibeji/internal/scratch"
)

// edited is a file of the tree that the rows change.
const edited = "net/http/server.go"

// plantTree puts copies of Go's own source on the laptop, and returns their folder.
func (l *lab) plantTree(ctx context.Context, copies int) (string, error) {
	tree := filepath.Join(l.laptop.Home, "tree")
	// Its rule files would have ibeji leave out files that rsync takes.
	script := `cp -r "$(go env GOROOT)/src" "$1" && chmod -R u+w "$1" && find "$1" -name .gitignore -delete &&
		for i in $(seq 2 "$2"); do cp -r "$1" "$1.$i"; done; for i in $(seq 2 "$2"); do mv "$1.$i" "$1/copy$i"; done; sync`
	return tree, shell(ctx, script, tree, fmt.Sprint(copies))
}

// shareTree is plantTree, and then a space of it.
func (l *lab) shareTree(ctx context.Context) (string, error) {
	tree, err := l.plantTree(ctx, 1)
	if err == nil {
		_, err = api.AddSpace.Call(ctx, l.laptop.Client(), api.AddSpaceRequest{Path: api.Raw(tree)})
	}
	return tree, err
}

func (l *lab) rsync(ctx context.Context, flags, from, to string) *exec.Cmd {
	return l.client(ctx, "rsync", flags, "-e", "ssh "+strings.Join(l.sshOptions(), " "), from+"/", "desktop:"+to+"/")
}

func sameTrees(a, b string) error {
	if output, err := exec.Command("diff", "-rq", a, b).CombinedOutput(); err != nil {
		return fmt.Errorf("the copy differs: %.500s", output)
	}
	return nil
}

// firstSync times a copy of the tree into a new folder, which it then checks.
func (l *lab) firstSync(ctx context.Context, tree string, command func(to string) *exec.Cmd) trial {
	return func() (time.Duration, error) {
		// Each copy stays to the end: a disk that has just freed many inodes is slow to give out more.
		to := filepath.Join(l.desktop.Home, "copy-"+api.NewID())
		syscall.Sync()
		cmd, began := command(to), time.Now()
		if output, err := cmd.CombinedOutput(); err != nil {
			return 0, fmt.Errorf("%s: %w: %s", cmd, err, output)
		}
		took := time.Since(began)
		_, _ = api.RemoveSpace.Call(ctx, l.laptop.Client(), api.SpaceRequest{Name: "tree"})
		return took, errors.Join(sameTrees(tree, to), uncache(to))
	}
}

func (l *lab) addsSpace(ctx context.Context, tree string) trial {
	return l.firstSync(ctx, tree, func(to string) *exec.Cmd { return l.client(ctx, "ibeji", "space", "add", tree, "desktop:"+to) })
}

func compareFirstSync(ctx context.Context, l *lab, flags string) (result, error) {
	tree, err := l.plantTree(ctx, 1)
	if err != nil {
		return result{}, err
	}
	return compare(9, l.addsSpace(ctx, tree), "`rsync "+flags+"`", l.firstSync(ctx, tree, func(to string) *exec.Cmd { return l.rsync(ctx, flags, tree, to) }))
}

func firstSyncFast(ctx context.Context, l *lab) (result, error) {
	return compareFirstSync(ctx, l, "-a")
}

func firstSyncShaped(ctx context.Context, l *lab) (result, error) {
	if err := l.shape(ctx, "300mbit"); err != nil {
		return result{}, err
	}
	return compareFirstSync(ctx, l, "-az")
}

// edit appends a new line to a file, and returns it.
func edit(path string) (string, error) {
	line := "// " + api.NewID() + "\n"
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return "", err
	}
	_, err = file.WriteString(line)
	return line, errors.Join(err, file.Close())
}

// editThen times an edit and the commands after it, the last of which has to print the new line.
func editThen(tree string, commands ...func() *exec.Cmd) trial {
	return func() (time.Duration, error) {
		began := time.Now()
		line, err := edit(filepath.Join(tree, edited))
		for _, command := range commands[:len(commands)-1] {
			err = errors.Join(err, command().Run())
		}
		_, lastErr := printing(line, commands[len(commands)-1])()
		return time.Since(began), errors.Join(err, lastErr)
	}
}

func (l *lab) editThenRun(ctx context.Context, tree string) trial {
	return editThen(tree, func() *exec.Cmd {
		cmd := l.client(ctx, "ibeji", "run", "--", "tail", "-n1", edited)
		cmd.Dir = tree
		return cmd
	})
}

// peersTree is a copy that only the peer works on, so that ibeji does no work on its time.
func peersTree(tree string) (string, error) {
	return tree + "-peer", exec.Command("cp", "-a", tree, tree+"-peer").Run()
}

func editThenRun(ctx context.Context, l *lab) (result, error) {
	tree, err := l.shareTree(ctx)
	if err != nil {
		return result{}, err
	}
	theirs, err := peersTree(tree)
	if err != nil {
		return result{}, err
	}
	push := func() *exec.Cmd { return l.rsync(ctx, "-a", theirs, filepath.Join(l.desktop.Home, "peer")) }
	if err := push().Run(); err != nil {
		return result{}, err
	}
	syscall.Sync()
	return compare(40, l.editThenRun(ctx, tree), "`rsync -a`, then ssh", editThen(theirs, push, func() *exec.Cmd { return l.ssh(ctx, "tail -n1 "+filepath.Join(l.desktop.Home, "peer", edited)) }))
}

// editThenRunByWalk takes inotify away from both daemons, so that each barrier is a walk.
func editThenRunByWalk(ctx context.Context, l *lab) (result, error) {
	for _, m := range []*scratch.Machine{l.laptop, l.desktop} {
		if err := errors.Join(m.Stop(), m.LimitWatches(0), m.Start(ctx)); err != nil {
			return result{}, err
		}
	}
	return editThenRun(ctx, l)
}

// saveUntilVisible times an edit of one copy until the other has it.
func saveUntilVisible(here, there string) trial {
	return func() (time.Duration, error) {
		// Saves come apart, as a person's do.
		time.Sleep(300 * time.Millisecond)
		began := time.Now()
		line, err := edit(filepath.Join(here, edited))
		saved, statErr := os.Stat(filepath.Join(here, edited))
		for err = errors.Join(err, statErr); err == nil; _, _ = unix.Select(0, nil, nil, nil, &unix.Timeval{Usec: 200}) {
			if seen, missing := os.Stat(filepath.Join(there, edited)); missing == nil && seen.Size() == saved.Size() {
				break
			} else if time.Since(began) > time.Minute {
				err = errors.New("a save never arrived")
			}
		}
		took := time.Since(began)
		if content, _ := os.ReadFile(filepath.Join(there, edited)); err == nil && !strings.HasSuffix(string(content), line) {
			err = errors.New("a save arrived with other content")
		}
		return took, err
	}
}

func saveToVisible(ctx context.Context, l *lab) (result, error) {
	tree, err := l.shareTree(ctx)
	if err != nil {
		return result{}, err
	}
	theirs, err := peersTree(tree)
	theirCopy := filepath.Join(l.desktop.Home, "peer")
	if err = errors.Join(err, exec.Command("cp", "-a", theirs, theirCopy).Run()); err != nil {
		return result{}, err
	}
	if err := l.startSyncthing(ctx, [2]string{theirs, theirCopy}); err != nil {
		return result{}, err
	}
	return compare(30, saveUntilVisible(tree, filepath.Join(l.desktop.Home, "tree")), "Syncthing, tuned", saveUntilVisible(theirs, theirCopy))
}

func (l *lab) idleMB() (float64, error) {
	time.Sleep(settleTime)
	return memoryMB(residentLine, l.laptop.Process(), l.desktop.Process())
}

func idleMemoryShared(ctx context.Context, l *lab) (result, error) {
	if _, err := l.shareTree(ctx); err != nil {
		return result{}, err
	}
	used, err := l.idleMB()
	return result{ours: single(used, "MB")}, err
}

// idleCPUShared watches for long enough to take in one of the slow rescans.
func idleCPUShared(ctx context.Context, l *lab) (result, error) {
	if _, err := l.shareTree(ctx); err != nil {
		return result{}, err
	}
	const span = time.Minute
	time.Sleep(settleTime)
	before := [2]time.Duration{cpuTime(l.laptop.Process()), cpuTime(l.desktop.Process())}
	time.Sleep(span)
	used := max(cpuTime(l.laptop.Process())-before[0], cpuTime(l.desktop.Process())-before[1])
	return result{ours: single(100*used.Seconds()/span.Seconds(), "% of a core")}, nil
}

// tenfold gives each cost for ten trees, as a multiple of that for one.
func tenfold(ctx context.Context, l *lab) (result, error) {
	var costs [2][3]float64
	for i, copies := range []int{1, 10} {
		if _, err := inLab(ctx, l.laptop.Binary, func(ctx context.Context, l *lab) (_ result, err error) {
			costs[i], err = l.costs(ctx, copies)
			return result{}, err
		}); err != nil {
			return result{}, err
		}
	}
	var parts []string
	for n, name := range []string{"first sync %.3g s (%.1f×)", "edit, then run %.3g ms (%.2f×)", "memory %.3g MB (%.1f×)"} {
		parts = append(parts, fmt.Sprintf(name, costs[1][n], costs[1][n]/costs[0][n]))
	}
	return result{text: strings.Join(parts, "; ")}, nil
}

func (l *lab) costs(ctx context.Context, copies int) ([3]float64, error) {
	tree, err := l.plantTree(ctx, copies)
	if err != nil {
		return [3]float64{}, err
	}
	_, err = api.AddSpace.Call(ctx, l.laptop.Client(), api.AddSpaceRequest{Path: api.Raw(tree)})
	memory, memoryErr := l.idleMB()
	edits, editErr := sample(100, l.editThenRun(ctx, tree))
	_, removeErr := api.RemoveSpace.Call(ctx, l.laptop.Client(), api.SpaceRequest{Name: "tree"})
	first, firstErr := sample(5, l.addsSpace(ctx, tree))
	return [3]float64{first[0].median / 1000, edits[0].median, memory}, errors.Join(err, memoryErr, editErr, removeErr, firstErr)
}

package main

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"ibeji/internal/api"
	"ibeji/internal/scratch"
)

// edited is a file of the tree that the rows change.
const edited = "net/http/server.go"

// share plants an input on the laptop, and makes a space of it.
func (l *lab) share(ctx context.Context, what input) (string, error) {
	tree, err := l.plant(ctx, l.laptop, what)
	if err == nil {
		err = l.addSpace(ctx, tree)
	}
	return tree, err
}

func (l *lab) addSpace(ctx context.Context, folder string) error {
	_, err := api.AddSpace.Call(ctx, l.laptop.Client(), api.AddSpaceRequest{Path: api.Raw(folder)})
	return err
}

// twinOf is the desktop's copy of something in the laptop's home.
func (l *lab) twinOf(path string) string { return filepath.Join(l.desktop.Home, filepath.Base(path)) }

func (l *lab) rsync(ctx context.Context, flags string) copier {
	return func(from, to string) *exec.Cmd {
		return l.client(ctx, "rsync", append(strings.Fields(flags), "-e", "ssh "+strings.Join(l.sshOptions(), " "), from+"/", "desktop:"+to+"/")...)
	}
}

func (l *lab) addsSpace(ctx context.Context, tree string) trial {
	return l.copyingAnew(ctx, func(from, to string) *exec.Cmd { return l.client(ctx, "ibeji", "space", "add", from, "desktop:"+to) }, tree)
}

// firstSync makes the row for a new space, beside rsync with these flags.
func firstSync(what input, flags string) measurement {
	return func(ctx context.Context, l *lab) (result, error) {
		tree, err := l.plant(ctx, l.laptop, what)
		if err != nil {
			return result{}, err
		}
		return l.compare(9, l.addsSpace(ctx, tree), "`rsync "+flags+"`", l.copyingAnew(ctx, l.rsync(ctx, flags), tree))
	}
}

func firstSyncShaped(ctx context.Context, l *lab) (result, error) {
	if err := l.shape(ctx, "300mbit"); err != nil {
		return result{}, err
	}
	return firstSync(goTree, "-az")(ctx, l)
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

// shareBeside is share, with a second copy on both machines that only the peer works on, so that ibeji does no work on its time.
func (l *lab) shareBeside(ctx context.Context, what input) (ours, theirs string, err error) {
	if ours, err = l.share(ctx, what); err != nil {
		return "", "", err
	}
	theirs = ours + "-peer"
	return ours, theirs, shell(ctx, `cp -a "$1" "$2" && cp -a "$1" "$3" && sync`, ours, theirs, l.twinOf(theirs))
}

func editThenRun(ctx context.Context, l *lab) (result, error) {
	tree, theirs, err := l.shareBeside(ctx, goTree)
	if err != nil {
		return result{}, err
	}
	push := func() *exec.Cmd { return l.rsync(ctx, "-a")(theirs, l.twinOf(theirs)) }
	return l.compare(40, l.editThenRun(ctx, tree), "`rsync -a`, then ssh", editThen(theirs, push, func() *exec.Cmd { return l.ssh(ctx, "tail -n1 "+filepath.Join(l.twinOf(theirs), edited)) }))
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
		for err = errors.Join(err, statErr); err == nil; napUntil(time.Now().Add(200 * time.Microsecond)) {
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
	return l.besideSyncthing(ctx, goTree, saveUntilVisible)
}

func (l *lab) besideSyncthing(ctx context.Context, what input, saving func(here, there string) trial) (result, error) {
	tree, theirs, err := l.shareBeside(ctx, what)
	if err == nil {
		err = l.startSyncthing(ctx, [2]string{theirs, l.twinOf(theirs)})
	}
	if err != nil {
		return result{}, err
	}
	return l.compare(30, saving(tree, l.twinOf(tree)), "Syncthing, tuned", saving(theirs, l.twinOf(theirs)))
}

// saveDuringLargeFile needs a slow link, which the large file then fills for some seconds.
func saveDuringLargeFile(ctx context.Context, l *lab) (result, error) {
	return l.besideSyncthing(ctx, thousandFiles, func(here, there string) trial {
		return func() (time.Duration, error) {
			name := api.NewID()
			if err := shell(ctx, `head -c 96M /dev/urandom >"$1" && mv "$1" "$2" && sleep 0.5`, l.path(name), filepath.Join(here, name)); err != nil {
				return 0, err
			}
			arrived := func() bool { _, err := os.Stat(filepath.Join(there, name)); return err == nil }
			took, err := saveUntilVisible(here, there)()
			return took, errors.Join(err, until(ctx, "the large file", arrived), shell(ctx, `cmp "$1/$3" "$2/$3"`, here, there, name))
		}
	})
}

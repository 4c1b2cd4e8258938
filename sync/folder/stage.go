package folder

import (
	"errors"
	"fmt"
	"io/fs"

	"golang.org/x/sys/unix"

	"ibeji/internal/host"
	"ibeji/internal/nofollow"
	"ibeji/internal/transfer"
	"ibeji/sync/plan"
)

// stage puts every new entry together out of sight. A new folder is built whole,
// so that all of it arrives by one rename.
func (a *application) stage(from transfer.Inlet) error {
	// A folder that is opened now may have been moved by the time that all has arrived.
	defer a.cursor.Close()
	if a.census.isUnfilled() {
		// Nothing here was built from an older version, so the times need not wait for the commit.
		a.chooseTimes()
		if len(a.tasks) > manyPaths {
			staged := make(chan struct{})
			defer close(staged)
			a.headStart.Go(func() { a.flushUntil(staged) })
		}
	}
	receiver := transfer.NewReceiver(from, a.staging, &a.meter.done)
	var streamErr error
	for i := 0; i < len(a.tasks) && streamErr == nil; i++ {
		t := &a.tasks[i]
		switch failed := t.failed(); {
		case t.NeedsContent():
			// Its content is on the way even if it has failed.
			streamErr = receiver.Expect(a.incoming(t))
		case failed:
		case t.To.Kind == plan.Dir:
			t.err = asClash(unix.Mkdirat(a.staging, t.staged, uint32(t.To.Perm&0o777|0o700)))
		case t.To.Kind == plan.Link:
			t.err = asClash(unix.Symlinkat(t.To.Text, a.staging, t.staged))
		}
	}
	streamErr = receiver.Finish()
	for t := range a.live {
		if t.NeedsContent() {
			t.err, t.To.Hash = asClash(t.content.Err), t.content.Hash
		}
	}
	return streamErr
}

func (a *application) incoming(t *task) *transfer.Incoming {
	t.content = transfer.Incoming{Name: t.staged, Size: t.To.Size, Perm: uint32(newPerm(t.To)), Hash: t.To.Hash, Err: t.err}
	if isLarge(t.Step) {
		t.content.Version = fmt.Sprint(t.To.Size, t.To.Time, t.To.Perm, t.Path)
		if t.err == nil {
			t.content.Err = a.checkWritable(t)
		}
		if t.Was.Kind == plan.File {
			t.content.Old = func() (*nofollow.File, error) { return a.cursor.OpenFile(t.Path) }
		}
	}
	// An edit is stamped later, with the mode that the file has here.
	if a.timed && t.Was.Kind != plan.File {
		t.content.Written = func(fd nofollow.Fd) error {
			err := host.SetTime(int(fd), t.arrival)
			stat, statErr := fd.Stat()
			t.To.Hash = t.content.Hash
			a.notePlaced(t, &stat)
			a.meter.arrived(t.To.Size)
			return errors.Join(err, statErr)
		}
	}
	return &t.content
}

// checkWritable keeps a large file from being sent in vain, at every retry, to a folder that is shut.
func (a *application) checkWritable(t *task) error {
	for t.parent != nil {
		t = t.parent
	}
	dir, _, err := a.cursor.At(t.Path)
	if err == nil {
		err = unix.Faccessat(dir, ".", unix.W_OK, 0)
	}
	if errors.Is(err, fs.ErrPermission) {
		return err
	}
	return nil
}

// asClash reads an error from making a name in a folder that only this batch has touched.
func asClash(err error) error {
	if errors.Is(err, fs.ErrExist) {
		return errClash
	}
	return err
}

// newPerm is for a file that has no forerunner here. The umask still applies.
func newPerm(entry plan.Entry) uint16 { return withExec(entry.Perm&0o777|0o400, entry.Exec) }

// withExec lets those run a file who can read it, or nobody.
func withExec(perm uint16, exec bool) uint16 {
	switch {
	case exec == (perm&0o100 != 0):
		return perm
	case exec:
		return perm | 0o100 | perm&0o444>>2
	default:
		return perm &^ 0o111
	}
}

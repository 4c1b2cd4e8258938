package folder

import (
	"time"

	"golang.org/x/sys/unix"

	"ibeji/internal/cores"
	"ibeji/internal/nofollow"
	"ibeji/internal/transfer"
	"ibeji/sync/plan"
)

func isLarge(step plan.Step) bool { return step.NeedsContent() && step.To.Size >= transfer.LargeFile }

// Send writes the content that the other side needs for its steps. A file that was
// unread is hashed on the way, and its step is filled in.
func (f *Folder) Send(steps []plan.Step, to transfer.Outlet) error {
	defer cores.Spread()()
	root, err := f.openRoot()
	if err != nil {
		return err
	}
	defer unix.Close(root)
	cursor := nofollow.Cursor{Root: root}
	defer cursor.Close()
	f.meter.begin(steps)
	defer f.meter.end()
	defer clear(f.caught)
	sender := transfer.NewSender(to, &f.meter.done)
	for i, step := range steps {
		// What was sent has to be durable here too, before it is called agreed.
		if checkPath(step.Path) == nil {
			f.unflushed[step.Path] = true
		}
		if content, caught := f.caught[step.To.Hash]; step.NeedsContent() && caught && !isLarge(step) {
			err = sender.SendBytes(content)
		} else if step.NeedsContent() {
			err = sender.Send(f.outgoing(&cursor, &steps[i]))
		}
		if err != nil {
			return err
		}
	}
	return sender.Finish()
}

func (f *Folder) outgoing(cursor *nofollow.Cursor, step *plan.Step) transfer.Outgoing {
	var openedAt time.Time
	file := transfer.Outgoing{Size: step.To.Size, Open: func() (*nofollow.File, error) {
		again := !openedAt.IsZero()
		openedAt = time.Now()
		opened, err := f.openSynced(cursor, step.Path)
		// One that has only grown may still pass its check, but is not worth a second try.
		if err == nil && again && f.dirty[step.Path] {
			opened.Close()
			return nil, errChanged
		}
		return opened, err
	}}
	if !step.To.Unread() {
		return file
	}
	file.Hashed = func(opened *nofollow.File, hash transfer.Hash) error {
		was := f.index.Get(step.Path)
		stat, err := opened.Stat()
		now := f.fileRecord(&stat, hash, openedAt, was.Exec)
		if err != nil || !was.matches(&stat) || now.Size != step.To.Size || now.Exec != step.To.Exec {
			return errChanged
		}
		step.To.Hash, now.TwinTracks = hash, was.TwinTracks
		f.index.Set(step.Path, now)
		f.unsaved[step.Path] = true
		return nil
	}
	return file
}

// openSynced opens only a file that syncs, whatever the twin asks for.
func (f *Folder) openSynced(cursor *nofollow.Cursor, path string) (*nofollow.File, error) {
	seen := f.index.Get(path)
	if seen.Kind != plan.File || checkPath(path) != nil {
		return nil, errChanged
	}
	opened, err := cursor.OpenFile(path)
	if err != nil || !seen.matches(&opened.Opened) {
		f.dirty[path] = true
	}
	if nofollow.IsGone(err) {
		err = errChanged
	}
	return opened, err
}

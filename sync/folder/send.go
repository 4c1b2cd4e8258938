package folder

import (
	"bytes"
	"crypto/sha256"
	"io"

	"golang.org/x/sys/unix"

	"ibeji/internal/transfer"
	"ibeji/sync/plan"
)

// largeFile is the size from which the receiver is first asked what it already has.
// A smaller file travels with its step.
const largeFile = 256 << 10

func isSmall(step plan.Step) bool { return step.NeedsContent() && step.To.Size < largeFile }
func isLarge(step plan.Step) bool { return step.NeedsContent() && step.To.Size >= largeFile }

// Outlet is where a sender's content goes.
type Outlet interface {
	io.Writer
	// Wants flushes, and returns what the receiver says of each large file.
	Wants() ([]transfer.Want, error)
}

// Send writes the content that the other side needs for its steps. The receiver
// checks it against the hash that was planned, so it is not hashed again here.
func (f *Folder) Send(steps []plan.Step, to Outlet) error {
	root, err := f.openRoot()
	if err != nil {
		return err
	}
	defer unix.Close(root)
	cursor := dirCursor{root: root}
	defer cursor.close()
	defer f.beginProgress(steps)()
	encoder := &transfer.Encoder{W: to, Progress: func(bytes int64) { f.Progress.Done.Add(bytes) }}
	send := func(step plan.Step, want transfer.Want) error {
		opened, err := f.openSynced(&cursor, step)
		if err != nil {
			return encoder.GiveUp(err)
		}
		defer opened.close()
		return encoder.Encode(opened, step.To.Size, want)
	}

	var large []plan.Step
	for _, step := range steps {
		// What was sent has to be durable here too, before it is called agreed.
		if checkPath(step.Path) == nil {
			f.unflushed[step.Path] = true
		}
		if isLarge(step) {
			large = append(large, step)
		} else if isSmall(step) {
			if err := send(step, transfer.Want{}); err != nil {
				return err
			}
		}
	}
	if len(large) == 0 {
		return nil
	}
	wants, err := to.Wants()
	if err == nil && len(wants) != len(large) {
		err = transfer.ErrMalformed
	}
	for i := 0; i < len(large) && err == nil; i++ {
		if !wants[i].Skip {
			err = send(large[i], wants[i])
		}
	}
	return err
}

// openSynced opens only a file that syncs, whatever the twin asks for.
func (f *Folder) openSynced(cursor *dirCursor, step plan.Step) (*file, error) {
	if checkPath(step.Path) != nil || f.index.Get(step.Path).Kind != plan.File {
		return nil, errChanged
	}
	dir, name, err := cursor.at(step.Path)
	var opened *file
	if err == nil {
		opened, err = openFile(dir, name)
	}
	if err != nil || !f.index.Get(step.Path).matches(&opened.stat) {
		f.dirty[step.Path] = true
	}
	if isGone(err) {
		err = errChanged
	}
	return opened, err
}

func (f *Folder) beginProgress(steps []plan.Step) (end func()) {
	var total int64
	for _, step := range steps {
		if step.NeedsContent() {
			total += step.To.Size
		}
	}
	f.Progress.Done.Store(0)
	f.Progress.Total.Store(total)
	return func() { f.Progress.Total.Store(0) }
}

// Contents is the content of small files, by hash.
type Contents map[plan.Hash][]byte

// maxContents bounds what travels with a report.
const maxContents = 1 << 20

// Contents reads the changed files if they are few and small, so that the other
// side need not ask for them.
func (f *Folder) Contents(changes []plan.Change) Contents {
	var total int64
	for _, change := range changes {
		if total += change.Entry.Size + 1024; change.Entry.Size >= largeFile || total > maxContents {
			return nil
		}
	}
	root, err := f.openRoot()
	if err != nil {
		return nil
	}
	defer unix.Close(root)
	cursor, contents := dirCursor{root: root}, Contents{}
	defer cursor.close()
	for _, change := range changes {
		if f.unflushed[change.Path] = true; change.Entry.Kind != plan.File {
			continue
		}
		if opened, err := f.openSynced(&cursor, plan.Step{Path: change.Path}); err == nil {
			content := make([]byte, change.Entry.Size)
			_, _ = opened.ReadAt(content, 0)
			opened.close()
			contents[sha256.Sum256(content)] = content
		}
	}
	return contents
}

// Inlet returns the steps' content as a sender would write it, if it is all here.
func (c Contents) Inlet(steps []plan.Step) (Inlet, bool) {
	stream := &prepared{}
	encoder := transfer.Encoder{W: stream}
	for _, step := range steps {
		if content, ok := c[step.To.Hash]; ok && isSmall(step) {
			_ = encoder.Encode(bytes.NewReader(content), step.To.Size, transfer.Want{})
		} else if step.NeedsContent() {
			return nil, false
		}
	}
	return stream, true
}

type prepared struct{ bytes.Buffer }

func (*prepared) Ask([]transfer.Want) error { return nil }

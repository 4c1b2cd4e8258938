package folder

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"

	"ibeji/internal/host"
	"ibeji/internal/transfer"
	"ibeji/sync/plan"
)

// bundleSize is how much of small files one writer is handed at a time. Neighbours
// go together, since two writers in one folder would wait for each other.
const (
	bundleSize  = 1 << 20
	bundleFiles = 128
)

var bundleBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// bundle is small files that have been read, and are yet to be checked and written.
type bundle struct {
	content *bytes.Buffer
	tasks   []*task
	ends    []int
}

// stage puts every new entry together out of sight. A new folder is built whole,
// so that all of it arrives by one rename.
func (a *application) stage(from Inlet) error {
	decoder := &transfer.Decoder{R: from}
	var writers sync.WaitGroup
	slots := make(chan struct{}, runtime.GOMAXPROCS(0)+1)
	next := bundle{content: bundleBuffers.Get().(*bytes.Buffer)}
	var large []*task
	var streamErr error
	for i := 0; i < len(a.tasks) && streamErr == nil; i++ {
		t := &a.tasks[i]
		if t.err == nil && t.parent != nil {
			t.err = t.parent.err
		}
		switch {
		case isLarge(t.Step):
			large = append(large, t)
		case isSmall(t.Step):
			streamErr = next.read(t, decoder)
		case t.err != nil:
		case t.To.Kind == plan.Dir:
			t.err = asClash(unix.Mkdirat(a.staging, t.staged, uint32(t.To.Perm&0o777|0o700)))
		case t.To.Kind == plan.Link:
			t.err = asClash(unix.Symlinkat(t.To.Text, a.staging, t.staged))
		}
		if full := next; full.content.Len() >= bundleSize || len(full.tasks) == bundleFiles {
			next = bundle{content: bundleBuffers.Get().(*bytes.Buffer)}
			slots <- struct{}{}
			writers.Go(func() {
				defer func() { <-slots }()
				a.write(full)
			})
		}
	}
	a.write(next)
	if streamErr == nil && len(large) > 0 {
		streamErr = a.stageLarge(large, from, decoder)
	}
	writers.Wait()
	return streamErr
}

// asClash reads an error from making a name in a folder that only this batch has touched.
func asClash(err error) error {
	if errors.Is(err, fs.ErrExist) {
		return errClash
	}
	return err
}

// settle parts a file's own failure, which the task keeps, from the stream's.
func (t *task) settle(err error) (streamErr error) {
	if _, own := errors.AsType[*transfer.FileError](err); !own {
		return err
	}
	if t.err == nil {
		t.err = err
	}
	return nil
}

func (b *bundle) read(t *task, decoder *transfer.Decoder) error {
	if err := t.settle(decoder.Decode(b.content, t.To.Size, transfer.Basis{})); err != nil {
		return err
	}
	b.tasks, b.ends = append(b.tasks, t), append(b.ends, b.content.Len())
	return nil
}

func (a *application) write(b bundle) {
	start := 0
	for i, t := range b.tasks {
		content := b.content.Bytes()[start:b.ends[i]]
		start = b.ends[i]
		switch a.Progress.Done.Add(t.To.Size); {
		case t.err != nil:
		case int64(len(content)) != t.To.Size || sha256.Sum256(content) != t.To.Hash:
			t.err = transfer.ErrMismatch
		default:
			t.err = asClash(create(a.staging, t.staged, content, newPerm(t.To)))
		}
	}
	b.content.Reset()
	bundleBuffers.Put(b.content)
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

func (a *application) stageLarge(tasks []*task, from Inlet, decoder *transfer.Decoder) error {
	wants, bases, partials := make([]transfer.Want, len(tasks)), make([]transfer.Basis, len(tasks)), make([]transfer.Partial, len(tasks))
	free, unknown := host.FreeSpace(a.Root)
	resumed := map[plan.Hash]bool{}
	for i, t := range tasks {
		name := fmt.Sprintf("%s%x", partialPrefix, t.To.Hash[:16])
		partials[i] = transfer.Partial{Path: filepath.Join(a.stagingPath(), name), Size: t.To.Size, Hash: t.To.Hash, Progress: func(bytes int64) { a.Progress.Done.Add(bytes) }}
		if t.err == nil && !resumed[t.To.Hash] {
			resumed[t.To.Hash], wants[i].Offset = true, partials[i].Resume()
		}
		if needed := t.To.Size - wants[i].Offset; t.err == nil && unknown == nil && needed > free {
			t.err = unix.ENOSPC
		} else if t.err == nil {
			free -= needed
		}
		if wants[i].Skip = t.err != nil; t.err == nil && t.Was.Kind == plan.File {
			bases[i], wants[i].Chunks, _ = transfer.NewBasis(&lazyFile{a, t.Path}, t.Was.Size)
		}
	}
	if err := from.Ask(wants); err != nil {
		return err
	}
	for i, t := range tasks {
		if wants[i].Skip {
			continue
		}
		if err := t.settle(partials[i].Receive(decoder, bases[i])); err != nil {
			return err
		}
		if t.err == nil {
			t.err = a.adoptPartial(t, partials[i].Path)
		}
	}
	return nil
}

// adoptPartial makes an empty file first, to learn of a clash and of the umask.
func (a *application) adoptPartial(t *task, partial string) error {
	if err := create(a.staging, t.staged, nil, newPerm(t.To)); err != nil {
		return asClash(err)
	}
	if stat, err := lstat(a.staging, t.staged); err == nil {
		_ = unix.Chmod(partial, uint32(stat.Mode&0o777)) //nolint:unconvert // The type differs between systems.
	}
	if err := unix.Unlinkat(a.staging, t.staged, 0); err != nil {
		return err
	}
	return unix.Renameat(unix.AT_FDCWD, partial, a.staging, t.staged)
}

// lazyFile is open only while it is read, since a batch can have thousands.
type lazyFile struct {
	*application
	path string
}

func (l *lazyFile) ReadAt(buf []byte, offset int64) (int, error) {
	dir, name, err := l.cursor.at(l.path)
	if err != nil {
		return 0, io.EOF
	}
	opened, err := openFile(dir, name)
	if err != nil {
		return 0, io.EOF
	}
	defer opened.close()
	return opened.ReadAt(buf, offset)
}

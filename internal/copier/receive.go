package copier

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"ibeji/internal/api"
	"ibeji/internal/host"
	"ibeji/internal/nofollow"
	"ibeji/internal/text"
	"ibeji/internal/transfer"
)

// fewFiles is up to how many replacements are flushed one by one, and not with the whole disk.
const fewFiles = 32

const hugeFile = 64 << 20

// arrival is a plan being carried out.
type arrival struct {
	*Plan
	staging *staging
	// landed is in the base, and earlier in the staging folder.
	landed, earlier nofollow.Cursor
	held            []*nofollow.File
}

// Receive carries the plan out. Nothing is put in place until all has arrived.
func (p *Plan) Receive(ctx context.Context, conn *Conn) (api.Copied, error) {
	if p.unmade {
		if err := os.MkdirAll(p.base.Path, 0o777); err != nil {
			return api.Copied{}, p.base.Explain(err)
		}
	}
	base, err := nofollow.Reach(p.base.Path)
	if err != nil {
		return api.Copied{}, p.base.Explain(err)
	}
	defer unix.Close(base)
	a := &arrival{Plan: p, landed: nofollow.Cursor{Root: base}}
	defer a.landed.Close()
	if a.staging, err = openStaging(ctx, p.stagingPath()); err != nil {
		return api.Copied{}, p.base.Explain(err)
	}
	a.earlier.Root = a.staging.fd
	defer a.earlier.Close()
	p.Total.Store(p.Outcome.Bytes)

	if err = a.stage(conn); err == nil {
		err = context.Cause(ctx)
	}
	if err != nil {
		a.staging.close(p.Done.Load() >= worthResuming || a.resumes())
		return api.Copied{}, err
	}
	a.install()
	for _, old := range a.held {
		p.Tidying.Go(func() { old.Close() })
	}
	a.staging.close(false)
	p.Tidying.Go(func() { clearAbandoned(a.staging.path) })
	if err := a.account(); err != nil {
		return api.Copied{}, err
	}
	conn.Send(message{Outcome: &p.Outcome})
	conn.Drain()
	return p.Outcome, nil
}

// live yields the items that are written and have not failed, nor been put in a folder that has.
func (a *arrival) live(yield func(*item) bool) {
	for i := range a.items {
		it := &a.items[i]
		if it.fate == carried && it.err == nil {
			it.err = a.items[it.In].err
		}
		if it.fate > merged && it.err == nil && !yield(it) {
			return
		}
	}
}

func (a *arrival) resumes() bool {
	_, missing := nofollow.Lstat(a.staging.fd, lastTry)
	return missing == nil
}

// stage has each entry made in the staging folder. A new folder is built whole.
func (a *arrival) stage(conn *Conn) error {
	same, err := a.sayWhatIsWanted(conn)
	if err != nil {
		return err
	}
	receiver := transfer.NewReceiver(conn, a.staging.fd, &a.Done)
	for i := 0; i < len(a.items) && err == nil; i++ {
		it := &a.items[i]
		if it.fate == carried {
			it.err = a.items[it.In].err
		}
		switch name := thisTry + it.staged; {
		case it.fate <= merged:
		case it.Mode.IsRegular() && !same[i]:
			err = receiver.Expect(a.incoming(it))
		case it.err != nil:
		case it.Mode.IsDir():
			it.err = unix.Mkdirat(a.staging.fd, name, uint32(it.Mode.Perm()|0o700))
		case it.Mode.IsRegular():
			it.err = a.adopt(it)
		default:
			it.err = unix.Symlinkat(it.Link, a.staging.fd, name)
		}
	}
	err = receiver.Finish()
	for it := range a.live {
		it.err = it.content.Err
	}
	if err == nil && a.Outcome.Replaced > fewFiles {
		err = host.FlushDisk(a.staging.fd)
	}
	return err
}

// sayWhatIsWanted returns the entries that an earlier try has left, and that are still right.
func (a *arrival) sayWhatIsWanted(conn *Conn) (same map[int]bool, err error) {
	say, resumes := verdict{Wanted: make([]bool, len(a.items))}, a.resumes()
	for i := range a.items {
		it := &a.items[i]
		switch {
		case it.fate == carried:
			it.staged = a.items[it.In].staged + "/" + it.Name
		case it.fate > merged:
			it.staged = "/" + shortHash(fmt.Sprint(it.source), it.path)
		}
		if say.Wanted[i] = it.fate > merged; resumes && say.Wanted[i] && it.Mode.IsRegular() {
			if hash := hashAndClose(a.earlier.OpenFile(lastTry + it.staged)); hash != "" {
				say.Held = append(say.Held, held{i, hash})
			}
		}
	}
	if conn.Send(message{Verdict: &say}); len(say.Held) == 0 {
		return nil, nil
	}
	heard, err := conn.Await(func(m message) *kept { return m.Kept })
	same = map[int]bool{}
	for _, i := range heard.Entries {
		same[i] = true
	}
	return same, err
}

func (a *arrival) incoming(it *item) *transfer.Incoming {
	it.content = transfer.Incoming{Name: thisTry + it.staged, Size: it.Size, Perm: uint32(it.Mode.Perm()), Latest: true, Durable: it.fate == replaced, Err: it.err}
	if it.Size >= transfer.LargeFile {
		it.content.Version = fmt.Sprint(it.Size, it.Time, it.Mode, it.staged)
		if it.fate == replaced {
			it.content.Old = func() (*nofollow.File, error) { return a.landed.OpenFile(it.path) }
		}
	}
	if it.Mode.Perm()&^a.staging.keeps != 0 || it.fate == replaced {
		it.content.Written = func(fd nofollow.Fd) error { return a.finish(it, fd) }
	}
	return &it.content
}

// finish gives a file its mode. One that replaces another is flushed first, or a power cut could lose both.
func (a *arrival) finish(it *item, fd nofollow.Fd) error {
	// A disk that keeps no modes may refuse.
	_ = unix.Fchmod(int(fd), uint32(it.Mode.Perm()))
	if it.fate == replaced && a.Outcome.Replaced <= fewFiles {
		return host.FlushAhead(int(fd))
	}
	return nil
}

// adopt takes over a file from the earlier try.
func (a *arrival) adopt(it *item) error {
	a.Done.Add(it.Size)
	dir, name, err := a.earlier.At(lastTry + it.staged)
	if err != nil {
		return err
	}
	file, err := nofollow.OpenFile(dir, name)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := a.finish(it, file.Fd); err != nil {
		return err
	}
	return host.MoveIfFree(dir, name, a.staging.fd, thisTry+it.staged)
}

// install replaces only what the plan said that it would.
func (a *arrival) install() {
	// A folder that was opened for a delta may have been moved since.
	a.landed.Close()
	for it := range a.live {
		if it.fate == carried {
			continue
		}
		dir, name, err := a.landed.At(it.path)
		switch {
		case err != nil:
		case it.fate == replaced:
			a.holdIfHuge(it, dir, name)
			err = unix.Renameat(a.staging.fd, thisTry+it.staged, dir, name)
		case a.Request.Inbox:
			name = freeName(name, it.Mode.IsDir(), func(name string) bool {
				err = host.MoveIfFree(a.staging.fd, thisTry+it.staged, dir, name)
				return !errors.Is(err, fs.ErrExist)
			})
			it.path, a.Outcome.Landed[it.source] = name, api.Raw(filepath.Join(a.base.Path, name))
		default:
			err = host.MoveIfFree(a.staging.fd, thisTry+it.staged, dir, name)
		}
		it.err = err
	}
	a.setFolderModes()
}

// holdIfHuge keeps a file that is about to be replaced open. Freeing its room takes a
// while, which the reply then need not wait for.
func (a *arrival) holdIfHuge(it *item, dir int, name string) {
	if it.Size >= hugeFile && len(a.held) < fewFiles {
		if old, err := nofollow.OpenFile(dir, name); err == nil {
			a.held = append(a.held, old)
		}
	}
}

// setFolderModes comes last and goes inside out, since a mode can shut a folder.
func (a *arrival) setFolderModes() {
	var folders []*item
	for it := range a.live {
		if it.fate == carried {
			it.path = a.items[it.In].path + "/" + it.Name
		}
		if perm := it.Mode.Perm(); it.Mode.IsDir() && perm != (perm|0o700)&a.staging.keeps {
			folders = append(folders, it)
		}
	}
	for _, it := range slices.Backward(folders) {
		if fd, err := nofollow.OpenDir(a.landed.Root, it.path); err == nil {
			_ = unix.Fchmod(fd, uint32(it.Mode.Perm()))
			unix.Close(fd)
		}
	}
}

// account fails a copy of which anything is missing.
func (a *arrival) account() error {
	copied := 0
	for i := range a.items {
		switch it := &a.items[i]; {
		case it.err == nil && it.fate > merged && !it.Mode.IsDir():
			if copied++; it.content.Latest {
				a.Outcome.Bytes += it.content.Size - it.Size
			}
		case it.err == nil || it.fate == carried && a.items[it.In].err != nil:
		case errors.Is(it.err, fs.ErrExist):
			a.problems.Add(it.at.Path + " (another file has taken its name, or one that this disk cannot tell from it)")
		default:
			a.problems.Add(fmt.Sprintf("%s (%s)", it.at.Path, reasonOf(it.err)))
		}
	}
	if a.problems.Count == 0 {
		return nil
	}
	if private := a.Outcome.LeftOut; private.Count > 0 {
		a.problems.Add("what is private (" + private.Brief().String() + ")")
	}
	return api.Errorf(api.Failed, "%s copied, but not %s", text.Counted(copied, "file"), a.problems).Hintf("mend that, and copy those again")
}

func reasonOf(err error) string {
	if failure, ok := errors.AsType[*transfer.FileError](err); ok && failure.AtSender {
		return "reading its source: " + err.Error()
	}
	return err.Error()
}

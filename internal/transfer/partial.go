package transfer

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"sync"

	"golang.org/x/sys/unix"

	"ibeji/internal/host"
	"ibeji/internal/nofollow"
)

const (
	// PartialPrefix starts the name of a large file that has not all arrived. It stays in
	// the receiver's folder after a cut, so that a later try goes on from there.
	PartialPrefix = "partial-"
	// roundChunks is about how many chunks of older versions are listed at a time.
	roundChunks = 1 << 14
	// writeAhead is how much of a durable file gathers before the disk is set to work on it.
	writeAhead = 16 << 20
)

// partial is a large file on its way.
type partial struct {
	*Incoming
	name string
	want Want
	old  basis
	// planned is the hash that was known beforehand, if any.
	planned Hash
	// again is set for the second try, which relies on nothing that is here.
	again bool
}

// fetchLarge asks for the large files, in rounds.
func (r *Receiver) fetchLarge() error {
	var queue []*partial
	free, unknown := host.FreeSpace(r.dir)
	for i, file := range r.large {
		p := &partial{Incoming: file, want: Want{File: i}, planned: file.Hash, name: PartialName(file.Version)}
		if stat, err := nofollow.Lstat(r.dir, p.name); err == nil && stat.Size <= p.Size {
			p.want.Offset = stat.Size
		}
		if needed := p.Size - p.want.Offset; p.Err == nil && unknown == nil && needed > free {
			p.Err = unix.ENOSPC
		} else if p.Err == nil {
			free, queue = free-needed, append(queue, p)
		}
	}
	for {
		var wants []Want
		for chunks := 0; len(wants) < len(queue) && chunks < roundChunks; {
			p := queue[len(wants)]
			wants = append(wants, p.ask())
			chunks += p.old.chunks
		}
		if r.from.Ask(wants); len(wants) == 0 {
			return nil
		}
		for range wants {
			p := queue[0]
			queue = queue[1:]
			err := r.receive(p)
			if guessed := p.want.Offset > 0 || p.old.chunks > 0; errors.Is(err, ErrMismatch) && guessed && !p.again {
				r.done.Add(-p.Size)
				p.again, p.want.Offset, p.old, p.Hash, queue = true, 0, basis{}, p.planned, append(queue, p)
			} else if err = p.settle(err); err != nil {
				return err
			}
		}
	}
}

func (p *partial) ask() Want {
	want := p.want
	if p.Old == nil || p.again {
		return want
	}
	if old, err := p.Old(); err == nil {
		defer old.Close()
		want.Chunks = describe(old, old.Opened.Size)
		p.old = basis{size: want.Chunks.Size, chunks: len(want.Chunks.Sums)}
	}
	return want
}

// PartialName is what a version of a file is called until all of it has arrived.
func PartialName(version string) string {
	sum := sha256.Sum256([]byte(version))
	return fmt.Sprintf("%s%x", PartialPrefix, sum[:16])
}

// receive reads the rest of a file from the stream, and checks the whole of it.
// Its errors are those of decode.
func (r *Receiver) receive(p *partial) error {
	out := &partialFile{partial: p, receiver: r, sum: sha256.New()}
	if out.fd, out.err = nofollow.Open(r.dir, p.name, unix.O_RDWR|unix.O_CREAT|unix.O_APPEND, p.Perm|0o600); out.err == nil {
		defer out.fd.Close()
		out.resume()
	}
	// It is opened again, since a round can have thousands. If it has gone, the hash will tell.
	if p.old.file = bytes.NewReader(nil); p.old.chunks > 0 {
		if old, err := p.Old(); err == nil {
			defer old.Close()
			p.old.file = old
		}
	}
	err := out.fill(func(to *sink) error { return r.decoder.decode(to, p.limit()-p.want.Offset, p.old, &p.Hash) })
	if err == nil {
		if err = out.complete(); err != nil {
			err = &FileError{error: err}
		}
	}
	// Only a cut is worth resuming from. After a full disk, the room is better returned.
	if _, failed := errors.AsType[*FileError](err); failed {
		_ = unix.Unlinkat(r.dir, p.name, 0)
	}
	return err
}

// partialFile takes a large file's content. After a failure it takes it to no end,
// since the stream has to be read.
type partialFile struct {
	*partial
	receiver *Receiver
	fd       nofollow.Fd
	sum      hash.Hash
	size     int64
	err      error
}

func (f *partialFile) resume() {
	if stat, err := f.fd.Stat(); err != nil || stat.Size != f.want.Offset {
		f.err = unix.Ftruncate(int(f.fd), f.want.Offset)
	}
	if f.err == nil && f.want.Offset > 0 {
		f.size, f.err = io.Copy(f.sum, io.NewSectionReader(f.fd, 0, f.want.Offset))
		f.receiver.done.Add(f.size)
	}
}

// fill writes what decode gathers, while another goroutine hashes it.
func (f *partialFile) fill(decode func(*sink) error) error {
	full := make(chan []byte, 2)
	var hashing sync.WaitGroup
	defer hashing.Wait()
	defer close(full)
	hashing.Go(func() {
		for content := range full {
			f.sum.Write(content)
			recycle(content)
		}
	})
	pass := func(content []byte) {
		f.write(content)
		full <- content
	}
	gathered := &sink{buf: newBuffer(), drain: pass}
	defer func() { pass(gathered.buf) }()
	return decode(gathered)
}

func (f *partialFile) write(content []byte) {
	if f.err == nil {
		_, f.err = f.fd.Write(content)
	}
	before := f.size
	if f.size += int64(len(content)); f.Durable && f.err == nil && before/writeAhead < f.size/writeAhead {
		host.StartFlush(int(f.fd))
	}
	f.receiver.done.Add(int64(len(content)))
}

// complete gives the file its own name and mode, if it is the one that was announced.
func (f *partialFile) complete() error {
	if f.err == nil && !f.accept(f.size, Hash(f.sum.Sum(nil))) {
		return ErrMismatch
	}
	stat, err := f.fd.Stat()
	if err = cmp.Or(f.err, err); err == nil && f.Durable {
		err = host.FlushAhead(int(f.fd))
	}
	if err == nil {
		err = host.MoveIfFree(f.receiver.dir, f.name, f.receiver.dir, f.Name)
	}
	if err != nil {
		return err
	}
	if f.Perm&0o600 != 0o600 {
		// A disk that keeps no modes may refuse.
		_ = unix.Fchmod(int(f.fd), uint32(nofollow.Mode(&stat).Perm())&f.Perm)
	}
	if f.Written != nil {
		if err = f.Written(f.fd); err != nil {
			_ = unix.Unlinkat(f.receiver.dir, f.Name, 0)
		}
	}
	return err
}

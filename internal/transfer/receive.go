package transfer

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"io"
	"runtime"
	"sync"
	"sync/atomic"

	"ibeji/internal/nofollow"
)

// A bundle is how much of small files one writer is handed at a time. Neighbours go
// together, since two writers in one folder would wait for each other.
const (
	bundleSize  = 1 << 20
	bundleFiles = 128
	maxWriters  = 8
)

// ErrMismatch means that what arrived is not the file that was announced.
var ErrMismatch = errors.New("it changed while it was being sent")

// Inlet is where a receiver's content comes from.
type Inlet interface {
	io.Reader
	// Ask tells the sender which large files are wanted next. None ends the batch.
	Ask([]Want)
}

// Incoming is a file that is expected.
type Incoming struct {
	// Name is where it is made, under the receiver's folder. It must not exist.
	Name string
	Size int64
	Perm uint32
	// Hash is what it is checked against. If it is zero, the sender's is filled in.
	Hash Hash
	// Latest is as the sender's. Size is then filled in too.
	Latest bool
	// Version tells a large file from every other, so that a later try can go on with it.
	Version string
	// Old, if set, opens an older version. A large file is then sent as a delta.
	Old func() (*nofollow.File, error)
	// Durable has a large file flushed to the disk.
	Durable bool
	// Written, if set, is called on any goroutine once the file is whole and checked.
	Written func(nofollow.Fd) error
	// Err says why it did not arrive. If it is set beforehand, nothing is made.
	Err error
}

// Receiver makes a batch of files in a folder that nobody else looks at. Reading,
// checking and writing overlap. Its errors are the stream's, and each file has its own.
type Receiver struct {
	from    Inlet
	dir     int
	done    *atomic.Int64
	decoder decoder
	next    bundle
	large   []*Incoming
	writers sync.WaitGroup
	slots   chan struct{}
	err     error
}

// bundle is small files that have been read, and are yet to be checked and written.
type bundle struct {
	*sink
	files []*Incoming
	ends  []int
}

// NewReceiver starts a batch, which must be finished. done counts the bytes that are in place.
func NewReceiver(from Inlet, dir int, done *atomic.Int64) *Receiver {
	return &Receiver{from: from, dir: dir, done: done, decoder: decoder{from: from}, slots: make(chan struct{}, min(runtime.GOMAXPROCS(0)+1, maxWriters))}
}

// Expect takes the sender's next file. Its fields may be read again after Finish.
func (r *Receiver) Expect(file *Incoming) error {
	if r.err != nil || file.Size >= LargeFile {
		r.large = append(r.large, file)
		return r.err
	}
	if r.next.sink == nil {
		r.next.sink = &sink{buf: newBuffer()}
	}
	if r.err = file.settle(r.decoder.decode(r.next.sink, file.limit(), basis{}, &file.Hash)); r.err != nil {
		return r.err
	}
	r.next.files, r.next.ends = append(r.next.files, file), append(r.next.ends, len(r.next.buf))
	if full := r.next; len(full.buf) >= bundleSize || len(full.files) == bundleFiles {
		r.next = bundle{}
		r.slots <- struct{}{}
		r.writers.Go(func() {
			defer func() { <-r.slots }()
			r.write(full)
		})
	}
	return nil
}

// Finish fetches the large files, and returns once all are written.
func (r *Receiver) Finish() error {
	defer r.writers.Wait()
	if r.next.sink != nil {
		r.write(r.next)
	}
	if r.err == nil && len(r.large) > 0 {
		r.err = r.fetchLarge()
	}
	return r.err
}

func (f *Incoming) limit() int64 {
	if f.Latest {
		return mostGrown(f.Size)
	}
	return f.Size
}

// accept checks what has arrived.
func (f *Incoming) accept(size int64, hash Hash) bool {
	if f.Latest && hash == f.Hash {
		f.Size = size
	}
	return size == f.Size && hash == f.Hash
}

// settle parts a file's own failure, which it keeps, from the stream's.
func (f *Incoming) settle(err error) (streamErr error) {
	if _, own := errors.AsType[*FileError](err); !own {
		return err
	}
	f.Err = cmp.Or(f.Err, err)
	return nil
}

func (r *Receiver) write(b bundle) {
	start := 0
	for i, file := range b.files {
		content := b.buf[start:b.ends[i]]
		start = b.ends[i]
		switch r.done.Add(file.Size); {
		case file.Err != nil:
		case !file.accept(int64(len(content)), sha256.Sum256(content)):
			file.Err = ErrMismatch
		default:
			file.Err = nofollow.Create(r.dir, file.Name, content, file.Perm, file.Written)
		}
	}
	recycle(b.buf)
}

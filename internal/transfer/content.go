package transfer

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"
)

// A file travels as instructions, each an opcode and a 32-bit number.
const (
	// literal is followed by that many bytes.
	literal byte = iota
	// reuse names a chunk that the receiver has.
	reuse
	// end is followed by that many bytes: the file's hash, or none if the receiver knows it.
	end
	// giveUp is followed by that many bytes, which say why the sender cannot go on.
	giveUp
)

const (
	maxReason = 1024
	// pieceSize is how much is read or written at once. It stays in the processor's cache.
	pieceSize = 256 << 10
)

// Hash is the SHA-256 of a file's content.
type Hash = [sha256.Size]byte

// Want is a receiver's request for a large file.
type Want struct {
	// File counts the large files of the batch, from zero.
	File int
	// Offset is how much of it an interrupted transfer already brought.
	Offset int64
	Chunks Chunks
}

// encoder writes files to a stream, one after another.
type encoder struct {
	to   Outlet
	done *atomic.Int64
	head [5]byte
	buf  []byte
	// err is the stream's.
	err error
}

func (e *encoder) emit(opcode byte, number int, data []byte) error {
	e.head[0] = opcode
	binary.BigEndian.PutUint32(e.head[1:], uint32(number))
	if e.err == nil {
		_, e.err = e.to.Write(e.head[:])
	}
	if e.err == nil && len(data) > 0 {
		_, e.err = e.to.Write(data)
	}
	return e.err
}

// finish ends a file. After a failure of that file alone, the stream goes on.
func (e *encoder) finish(hash []byte, failure error) error {
	if failure == nil {
		return e.emit(end, len(hash), hash)
	}
	reason := []byte(failure.Error())
	reason = reason[:min(len(reason), maxReason)]
	return e.emit(giveUp, len(reason), reason)
}

// content sends a file's bytes, less what the receiver has.
func (e *encoder) content(file io.Reader, size int64, want Want) error {
	if len(want.Chunks.Sums) > 0 {
		return e.delta(file, want.Chunks)
	}
	e.buf = slices.Grow(e.buf[:0], int(min(size, pieceSize)))
	for size > 0 {
		n, err := io.ReadFull(file, e.buf[:min(size, pieceSize)])
		if err == io.EOF || err == io.ErrUnexpectedEOF {
			return ErrMismatch
		} else if err != nil {
			return err
		}
		if err := e.emit(literal, n, e.buf[:n]); err != nil {
			return err
		}
		size -= int64(n)
		e.done.Add(int64(n))
	}
	return nil
}

// FileError is the failure of one file. The stream is still in step after it.
type FileError struct {
	error
	// AtSender is set if the sender gave up, and not the receiver.
	AtSender bool
}

func (f *FileError) Unwrap() error { return f.error }

// decoder reads what an encoder wrote.
type decoder struct {
	from io.Reader
	head [5]byte
}

// decode adds the next file, of at most limit bytes, to a sink. If the sender gives the
// file's hash and none was known, that is taken. Any error but a *FileError is the end
// of the stream.
func (d *decoder) decode(to *sink, limit int64, old basis, hash *Hash) error {
	for {
		if _, err := io.ReadFull(d.from, d.head[:]); err != nil {
			return err
		}
		switch opcode, number := d.head[0], int(binary.BigEndian.Uint32(d.head[1:])); {
		case opcode == end && (number == 0 || number == len(hash)):
			var told Hash
			_, err := io.ReadFull(d.from, told[:number])
			if *hash == (Hash{}) {
				*hash = told
			}
			return err
		case opcode == giveUp && number <= maxReason:
			reason := make([]byte, number)
			if _, err := io.ReadFull(d.from, reason); err != nil {
				return err
			}
			return &FileError{errors.New(string(reason)), true}
		case opcode == literal && number <= pieceSize && int64(number) <= limit:
			limit -= int64(number)
			if _, err := io.ReadFull(d.from, to.extend(number)); err != nil {
				to.buf = to.buf[:len(to.buf)-number]
				return err
			}
		case opcode == reuse && number < old.chunks && int64(old.size) <= limit:
			// A basis that has changed, or a wrong guess, gives bytes that fail the hash.
			limit -= int64(old.size)
			_, _ = old.file.ReadAt(to.extend(old.size), int64(number)*int64(old.size))
		default:
			return ErrMalformed
		}
	}
}

// gatherings are pooled so that an idle daemon holds none.
var gatherings = sync.Pool{New: func() any { return new([bundleSize + LargeFile]byte) }}

func newBuffer() []byte { return gatherings.Get().(*[bundleSize + LargeFile]byte)[:0] }

// recycle leaves alone a buffer that has had to grow.
func recycle(buf []byte) {
	if cap(buf) == bundleSize+LargeFile {
		gatherings.Put((*[bundleSize + LargeFile]byte)(buf[:cap(buf)]))
	}
}

// sink gathers content, which is read straight into its buffer.
type sink struct {
	buf []byte
	// drain, if set, takes what has gathered once that is worth a write.
	drain func(full []byte)
}

func (s *sink) extend(size int) []byte {
	if s.drain != nil && len(s.buf) >= pieceSize {
		s.drain(s.buf)
		s.buf = newBuffer()
	}
	s.buf = slices.Grow(s.buf, size)[:len(s.buf)+size]
	return s.buf[len(s.buf)-size:]
}

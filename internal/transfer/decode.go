package transfer

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"sync"
)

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
	head [headSize]byte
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

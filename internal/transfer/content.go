package transfer

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"
)

// A file travels as instructions, each an opcode and a 32-bit number.
const (
	// literal is followed by that many bytes.
	literal byte = iota
	// reuse names a chunk that the receiver has.
	reuse
	end
	// giveUp is followed by that many bytes, which say why the sender cannot go on.
	giveUp
)

const maxReason = 1024

// Want is what a receiver says before a large file is sent.
type Want struct {
	// Skip declines the file.
	Skip bool
	// Offset is how much of it an interrupted transfer already brought.
	Offset int64
	// Chunks has the IDs of the chunks of an older version, end to end.
	Chunks []byte
}

// Basis is an older version of a file, from which a delta takes chunks.
type Basis struct {
	file io.ReaderAt
	// ends has where each chunk ends.
	ends []int64
}

// NewBasis reads a file, and returns the IDs for Want.Chunks.
func NewBasis(file io.ReaderAt, size int64) (basis Basis, ids []byte, err error) {
	basis.file = file
	var offset int64
	err = eachChunk(io.NewSectionReader(file, 0, size), func(chunk []byte) error {
		id := idOf(chunk)
		offset += int64(len(chunk))
		ids, basis.ends = append(ids, id[:]...), append(basis.ends, offset)
		return nil
	})
	return basis, ids, err
}

// Encoder writes files to a stream, one after another.
type Encoder struct {
	W io.Writer
	// Progress, if set, is told of each stretch of a file that has been dealt with.
	Progress func(bytes int64)

	buf []byte
	err error
}

func (e *Encoder) emit(opcode byte, number int, data []byte) error {
	var head [5]byte
	head[0] = opcode
	binary.BigEndian.PutUint32(head[1:], uint32(number))
	if e.err == nil {
		_, e.err = e.W.Write(head[:])
	}
	if e.err == nil && len(data) > 0 {
		_, e.err = e.W.Write(data)
	}
	return e.err
}

// GiveUp stands in for a file that cannot be sent. The stream goes on.
func (e *Encoder) GiveUp(why error) error {
	reason := []byte(why.Error())
	reason = reason[:min(len(reason), maxReason)]
	return e.emit(giveUp, len(reason), reason)
}

// Encode sends the first size bytes of a file, less what the receiver has. Its
// error is the stream's: a file that cannot be read is given up on.
func (e *Encoder) Encode(file io.ReaderAt, size int64, want Want) error {
	offset := min(max(want.Offset, 0), size)
	e.advance(offset)
	rest := io.NewSectionReader(file, offset, size-offset)
	var err error
	if len(want.Chunks) == 0 {
		err = e.whole(rest)
	} else {
		err = e.delta(rest, want.Chunks)
	}
	if err != nil {
		return e.GiveUp(err)
	}
	return e.emit(end, 0, nil)
}

func (e *Encoder) advance(bytes int64) {
	if e.Progress != nil {
		e.Progress(bytes)
	}
}

func (e *Encoder) whole(rest *io.SectionReader) error {
	size := int(min(rest.Size(), BlockSize))
	e.buf = slices.Grow(e.buf[:0], size)[:size]
	for left := rest.Size(); left > 0; {
		n, err := rest.Read(e.buf)
		if n == 0 && err == io.EOF {
			// The file has shrunk, which the receiver's check will show.
			return nil
		} else if n == 0 {
			return err
		}
		if err := e.emit(literal, n, e.buf[:n]); err != nil {
			return err
		}
		left -= int64(n)
		e.advance(int64(n))
	}
	return nil
}

func (e *Encoder) delta(rest io.Reader, ids []byte) error {
	theirs := map[chunkID]int{}
	for i := range len(ids) / len(chunkID{}) {
		theirs[chunkID(ids[i*len(chunkID{}):])] = i
	}
	return eachChunk(rest, func(chunk []byte) error {
		e.advance(int64(len(chunk)))
		if i, ok := theirs[idOf(chunk)]; ok {
			return e.emit(reuse, i, nil)
		}
		return e.emit(literal, len(chunk), chunk)
	})
}

// FileError is the failure of one file. The stream is still in step after it.
type FileError struct {
	error
	// AtSender is set if the sender gave up, and not the receiver.
	AtSender bool
}

func (f *FileError) Unwrap() error { return f.error }

// Decoder reads what an Encoder wrote.
type Decoder struct {
	R   io.Reader
	buf []byte
}

// Decode writes the next file, of at most limit bytes, to w. The caller checks its
// size and hash. Any error but a *FileError is the end of the stream.
func (d *Decoder) Decode(w io.Writer, limit int64, basis Basis) error {
	var failure error
	for {
		var head [5]byte
		if _, err := io.ReadFull(d.R, head[:]); err != nil {
			return err
		}
		number := int(binary.BigEndian.Uint32(head[1:]))
		switch opcode := head[0]; {
		case opcode == end && failure != nil:
			return &FileError{error: failure}
		case opcode == end:
			return nil
		case opcode == literal && number <= BlockSize, opcode == giveUp && number <= maxReason:
			d.buf = slices.Grow(d.buf[:0], number)[:number]
			if _, err := io.ReadFull(d.R, d.buf); err != nil {
				return err
			} else if opcode == giveUp {
				return &FileError{errors.New(string(d.buf)), true}
			}
		case opcode == reuse && number < len(basis.ends):
			d.fetch(basis, number)
		default:
			return ErrMalformed
		}
		if limit -= int64(len(d.buf)); limit < 0 {
			return ErrMalformed
		}
		if failure == nil {
			_, failure = w.Write(d.buf)
		}
	}
}

// fetch lets a basis that has changed give wrong bytes, which the hash will show.
func (d *Decoder) fetch(basis Basis, chunk int) {
	var start int64
	if chunk > 0 {
		start = basis.ends[chunk-1]
	}
	size := int(basis.ends[chunk] - start)
	d.buf = slices.Grow(d.buf[:0], size)[:size]
	_, _ = basis.file.ReadAt(d.buf, start)
}

package transfer

import (
	"encoding/binary"
	"io"
	"sync/atomic"
)

// encoder writes files to a stream, one after another.
type encoder struct {
	to   Outlet
	done *atomic.Int64
	head [headSize]byte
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
	for size > 0 {
		var spare []byte
		if spare, e.err = e.to.Spare(headSize + int(min(size, leastPiece))); e.err != nil {
			return e.err
		}
		piece := spare[headSize:min(int64(len(spare)), headSize+size, headSize+pieceSize)]
		if _, err := io.ReadFull(file, piece); err == io.EOF || err == io.ErrUnexpectedEOF {
			return ErrMismatch
		} else if err != nil {
			return err
		}
		if err := e.emit(literal, len(piece), piece); err != nil {
			return err
		}
		size -= int64(len(piece))
		e.done.Add(int64(len(piece)))
	}
	return nil
}

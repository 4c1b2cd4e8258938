package transfer

import (
	"bufio"
	"crypto/sha256"
	"errors"
	"io"
	"os"
)

// ErrMismatch means that what arrived is not the file that was announced.
var ErrMismatch = errors.New("it changed while it was being sent")

// Partial is a large file on its way. What has arrived stays at Path, so a later
// try at the same content goes on from there.
type Partial struct {
	Path string
	Size int64
	Hash [sha256.Size]byte
	// Progress, if set, is told of each stretch that is in place.
	Progress func(bytes int64)

	offset int64
}

// Resume returns how much is already there, for Want.Offset.
func (p *Partial) Resume() int64 {
	if info, err := os.Lstat(p.Path); err == nil && info.Size() <= p.Size {
		p.offset = info.Size()
	}
	return p.offset
}

// Receive reads the rest of the file from the stream, and checks the whole of it.
// Its errors are those of Decoder.Decode.
func (p *Partial) Receive(d *Decoder, basis Basis) error {
	sum := sha256.New()
	file, err := os.OpenFile(p.Path, os.O_RDWR|os.O_CREATE, 0o600)
	if err == nil {
		defer file.Close()
		if err = file.Truncate(p.offset); err == nil {
			_, err = io.Copy(io.MultiWriter(sum, progress(p.Progress)), file)
		}
	}
	if err != nil {
		if streamErr := d.Decode(io.Discard, p.Size, basis); streamErr != nil {
			return streamErr
		}
		return &FileError{error: err}
	}

	// Only a delta comes in pieces small enough to be worth gathering.
	buffered := bufio.NewWriterSize(file, 64<<10)
	err = d.Decode(io.MultiWriter(sum, buffered, progress(p.Progress)), p.Size-p.offset, basis)
	if flushErr := buffered.Flush(); err == nil && flushErr != nil {
		err = &FileError{error: flushErr}
	}
	if err == nil && [sha256.Size]byte(sum.Sum(nil)) != p.Hash {
		err = &FileError{error: ErrMismatch}
	}
	// Only a cut is worth resuming from. After a full disk, the room is better returned.
	if _, failed := errors.AsType[*FileError](err); failed {
		os.Remove(p.Path)
	}
	return err
}

type progress func(bytes int64)

func (p progress) Write(data []byte) (int, error) {
	if p != nil {
		p(int64(len(data)))
	}
	return len(data), nil
}

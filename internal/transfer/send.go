package transfer

import (
	"bytes"
	"crypto/sha256"
	"io"
	"sync/atomic"

	"ibeji/internal/nofollow"
)

// LargeFile is the size from which the receiver is first asked what it already has.
// A smaller file travels at once.
const LargeFile = 256 << 10

// Outlet is where a sender's content goes.
type Outlet interface {
	io.Writer
	// Spare lends the place where the next write would go, of at least so many bytes. What is read into it is not copied again.
	Spare(least int) ([]byte, error)
	Flush() error
	// Wants flushes, and returns the large files that the receiver asks for next.
	Wants() ([]Want, error)
}

// Outgoing is a file to send: its first Size bytes.
type Outgoing struct {
	Size int64
	// Open is called again if what arrived as a delta fails its check.
	Open func() (*nofollow.File, error)
	// Hashed is set if the receiver does not know the file's hash. That is then worked
	// out on the way. It is told to Hashed, whose error withdraws the file.
	Hashed func(*nofollow.File, Hash) error
	// Latest goes with Hashed. The file is then sent whole, at the size that it has when opened.
	Latest bool
}

// mostGrown is how large a file may have become since it was announced.
func mostGrown(size int64) int64 { return 2*size + LargeFile }

// Sender sends a batch of files, in the order that a Receiver expects them. Its errors
// are the stream's: a file that cannot be read is given up on, and the receiver told why.
type Sender struct {
	encoder
	large []Outgoing
}

// NewSender starts a batch. done counts the bytes that have been dealt with.
func NewSender(to Outlet, done *atomic.Int64) *Sender {
	return &Sender{to: to, done: done}
}

// Send sends a small file, and keeps a large one until it is asked for.
func (s *Sender) Send(file Outgoing) error {
	if file.Size >= LargeFile {
		s.large = append(s.large, file)
		return nil
	}
	return s.finish(s.read(file, Want{}))
}

// SendBytes sends a small file that is in memory, and whose hash the receiver knows.
func (s *Sender) SendBytes(content []byte) error {
	s.done.Add(int64(len(content)))
	return s.finish(nil, s.emit(literal, len(content), content))
}

// Finish sends large files for as long as the receiver asks.
func (s *Sender) Finish() error {
	// A second try follows a delta that has failed its check.
	const tries = 2
	for asked := make([]int, len(s.large)); len(s.large) > 0; {
		wants, err := s.to.Wants()
		if err != nil || len(wants) == 0 {
			return err
		}
		for _, want := range wants {
			if want.File < 0 || want.File >= len(s.large) || want.Offset < 0 || want.Offset > s.large[want.File].Size {
				return ErrMalformed
			} else if asked[want.File]++; asked[want.File] > tries {
				return ErrMalformed
			}
			if err := s.finish(s.read(s.large[want.File], want)); err != nil {
				return err
			}
		}
	}
	return s.to.Flush()
}

func (s *Sender) read(file Outgoing, want Want) (hash []byte, err error) {
	opened, err := file.Open()
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	size := file.Size - want.Offset
	if file.Latest {
		if size = opened.Opened.Size - want.Offset; size < 0 || opened.Opened.Size > mostGrown(file.Size) {
			return nil, ErrMismatch
		}
	}
	rest := io.NewSectionReader(opened, want.Offset, size)
	if s.done.Add(want.Offset); file.Hashed == nil {
		return nil, s.content(rest, size, want)
	}
	sum := sha256.New()
	if want.Offset > 0 {
		if _, err := io.Copy(sum, io.NewSectionReader(opened, 0, want.Offset)); err != nil {
			return nil, err
		}
	}
	if err := s.content(io.TeeReader(rest, sum), size, want); err != nil {
		return nil, err
	}
	hash = sum.Sum(nil)
	return hash, file.Hashed(opened, Hash(hash))
}

// Replay returns small files as a Sender would write them, for content that is already here.
func Replay(contents [][]byte) Inlet {
	stream := &replay{}
	sender := NewSender(stream, new(atomic.Int64))
	for _, content := range contents {
		_ = sender.SendBytes(content)
	}
	return stream
}

type replay struct{ bytes.Buffer }

func (*replay) Spare(least int) ([]byte, error) { return make([]byte, least), nil }
func (*replay) Flush() error                    { return nil }
func (*replay) Wants() ([]Want, error)          { return nil, nil }
func (*replay) Ask([]Want)                      {}

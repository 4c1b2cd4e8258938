// Package transfer moves file content over any byte stream: compressed when that
// pays, as a delta when the receiver has something like it, and resumably.
package transfer

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/klauspost/compress/zstd"

	"ibeji/internal/api"
)

const (
	// BlockSize is the most that one block holds. With its header it fills four SSH packets.
	BlockSize  = 4 * api.ChunkSize
	headerSize = 5
	// zstdWindow is the power of two that covers a block.
	zstdWindow = 512 << 10
	// compressed marks a block's kind on the wire.
	compressed = 0x80
	// smallBlock is not worth compressing or timing.
	smallBlock = 4 << 10
	// After each block in a row that does not shrink, one more goes untried, up to mostSkips.
	mostSkips = 8
)

// These are pooled so that an idle daemon holds none.
var (
	buffers  = sync.Pool{New: func() any { return new([headerSize + BlockSize]byte) }}
	encoders = [...]sync.Pool{quick: {New: encoderAt(zstd.SpeedFastest)}, thorough: {New: encoderAt(zstd.SpeedDefault)}}
	decoders = sync.Pool{New: func() any {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(zstdWindow), zstd.WithDecodeAllCapLimit(true))
		return decoder
	}}
)

func encoderAt(level zstd.EncoderLevel) func() any {
	return func() any {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(level), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(zstdWindow), zstd.WithEncoderCRC(false), zstd.WithAllLitEntropyCompression(true))
		return encoder
	}
}

// block is a piece of the stream. Kind is the caller's, and below 128.
type block struct {
	Kind byte
	Data []byte
	room *[headerSize + BlockSize]byte
}

func newBlock(kind byte) block {
	room := buffers.Get().(*[headerSize + BlockSize]byte)
	return block{Kind: kind, Data: room[headerSize:headerSize], room: room}
}

// Release gives the block's memory back. Its data may not be used afterwards.
func (b block) Release() {
	if b.room != nil {
		buffers.Put(b.room)
	}
}

// blockWriter writes blocks. Filling, compressing and sending them overlap.
type blockWriter struct {
	ctx   context.Context
	open  block
	queue chan chan block
	err   atomic.Pointer[error]
	// gauge is the writer's own, and effort is its last verdict.
	gauge                 gauge
	effort, skips, misses atomic.Int32
}

// newBlockWriter starts sending to w, until ctx ends and its last write has returned.
// One goroutine may use it.
func newBlockWriter(ctx context.Context, w io.Writer) *blockWriter {
	s := &blockWriter{ctx: ctx, queue: make(chan chan block, 4), gauge: newGauge()}
	s.effort.Store(s.gauge.effort())
	go func() {
		for {
			select {
			case next := <-s.queue:
				s.write(w, <-next)
			case <-ctx.Done():
				return
			}
		}
	}()
	return s
}

func (s *blockWriter) write(w io.Writer, next block) {
	defer next.Release()
	if s.err.Load() != nil || next.room == nil {
		return
	}
	next.room[0] = next.Kind
	binary.BigEndian.PutUint32(next.room[1:], uint32(len(next.Data)))
	before := stalled(w)
	if _, err := w.Write(next.room[:headerSize+len(next.Data)]); err != nil {
		s.err.Store(&err)
	}
	if size := len(next.Data); size >= smallBlock {
		s.gauge = s.gauge.after(size, stalled(w)-before)
		s.effort.Store(s.gauge.effort())
	}
}

// stalled is how long a stream has waited for its link. Compression shortens no other wait.
func stalled(w io.Writer) time.Duration {
	if stream, tells := w.(interface{ Stalled() time.Duration }); tells {
		return stream.Stalled()
	}
	return 0
}

// Spare returns the unused part of a block of some kind, which is at least so long.
func (s *blockWriter) Spare(kind byte, least int) (spare []byte, err error) {
	if s.open.room != nil && (s.open.Kind != kind || len(s.open.Data)+least > BlockSize) {
		err = s.Flush()
	}
	if s.open.room == nil {
		s.open = newBlock(kind)
	}
	return s.open.Data[len(s.open.Data):BlockSize], err
}

// Write adds data to blocks of a kind. They go out when full, or on Flush.
func (s *blockWriter) Write(kind byte, data []byte) error {
	for len(data) > 0 {
		spare, err := s.Spare(kind, 1)
		if err != nil {
			return err
		}
		n := copy(spare, data)
		s.open.Data, data = s.open.Data[:len(s.open.Data)+n], data[n:]
	}
	return nil
}

// FlushAs is Flush with another kind for the last block, which can so mark an end.
func (s *blockWriter) FlushAs(kind byte) error {
	s.open.Kind = kind
	return s.Flush()
}

// Flush starts sending what has been written, and reports an earlier failure.
func (s *blockWriter) Flush() error {
	if next := s.open; next.room != nil {
		s.open = block{}
		ready := make(chan block, 1)
		if effort := s.effort.Load(); len(next.Data) >= smallBlock && effort != none && s.skips.Add(-1) < 0 {
			go func() { ready <- s.compress(next, &encoders[effort]) }()
		} else {
			ready <- next
		}
		select {
		case s.queue <- ready:
		case <-s.ctx.Done():
			return context.Cause(s.ctx)
		}
	}
	if err := s.err.Load(); err != nil {
		return *err
	}
	return nil
}

// drain waits for the blocks in the queue, by sending an empty one after them.
func (s *blockWriter) drain() {
	marker := make(chan block)
	select {
	case s.queue <- marker:
	case <-s.ctx.Done():
		return
	}
	select {
	case marker <- block{}:
	case <-s.ctx.Done():
		close(marker)
	}
}

func (s *blockWriter) compress(plain block, encoders *sync.Pool) block {
	encoder := encoders.Get().(*zstd.Encoder)
	defer encoders.Put(encoder)
	packed := newBlock(plain.Kind | compressed)
	result := encoder.EncodeAll(plain.Data, packed.Data)
	if len(result) > len(plain.Data)*9/10 {
		s.skips.Store(min(s.misses.Add(1)-1, mostSkips))
		packed.Release()
		return plain
	}
	s.skips.Store(0)
	s.misses.Store(0)
	plain.Release()
	// The encoder may have moved to a larger buffer of its own.
	packed.Data = append(packed.Data, result...)
	return packed
}

// ErrMalformed means that the other end sent what no sender would.
var ErrMalformed = errors.New("the other machine sent malformed data")

// readBlock returns the next block that a blockWriter wrote.
func readBlock(r *bufio.Reader) (block, error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return block{}, err
	}
	size := binary.BigEndian.Uint32(header[1:])
	if size > BlockSize {
		return block{}, ErrMalformed
	}
	next := newBlock(header[0])
	next.Data = next.Data[:size]
	if _, err := io.ReadFull(r, next.Data); err != nil || next.Kind&compressed == 0 {
		return next, err
	}
	defer next.Release()
	decoder := decoders.Get().(*zstd.Decoder)
	defer decoders.Put(decoder)
	plain := newBlock(next.Kind &^ compressed)
	var err error
	if plain.Data, err = decoder.DecodeAll(next.Data, plain.Data); err != nil {
		return block{}, ErrMalformed
	}
	return plain, nil
}

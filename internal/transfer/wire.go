package transfer

import (
	"bufio"
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"io"
)

const (
	// MaxMessage is enough to list a million and a half paths, or more.
	MaxMessage = 512 << 20
	// An empty struct is one zero byte, and hundreds of bytes once decoded. So a
	// message may hold only one zero for so many bytes of its limit.
	bytesPerZero = 48
	// After a largeMessage both ends start their coding afresh, which frees its buffers.
	largeMessage = 128 << 10
)

// ErrTooMany refuses a message that is over the limit.
var ErrTooMany = errors.New("there are more paths than can be carried at once")

// The kinds of block. A message's bytes end with a block of the second kind.
const (
	messagePart byte = iota
	messageEnd
	fileContent
)

// Packet is what arrives on a Wire. Unless it is a message, that field is zero.
type Packet[M any] struct {
	Message M
	Asks    bool
	Wants   []Want
	// block is content, in place of all else.
	block block
}

// Wire carries messages of type M and file content, over any byte stream. It is an
// Outlet and an Inlet, for one goroutine. Its reader never waits for a write, so two
// ends that send little unasked cannot block each other.
type Wire[M any] struct {
	// Inbox is for waiting on the wire among other things. Once it is closed, Broken says why.
	Inbox  <-chan Packet[M]
	Broken error
	// Unasked, if set, takes the messages that may come at any time, and says if one was.
	Unasked func(M) (bool, error)

	ctx     context.Context
	blocks  *blockWriter
	encoder *gob.Encoder
	encoded bytes.Buffer
	current block
}

// NewWire starts a reader and a writer, which end with ctx or once the stream is closed.
func NewWire[M any](ctx context.Context, r io.Reader, w io.Writer) *Wire[M] {
	return NewWireWithin[M](ctx, r, w, MaxMessage)
}

// NewWireWithin is NewWire with a lower limit on the size of a message that arrives.
func NewWireWithin[M any](ctx context.Context, r io.Reader, w io.Writer, limit int) *Wire[M] {
	inbox := make(chan Packet[M], 8)
	x := &Wire[M]{Inbox: inbox, ctx: ctx, blocks: newBlockWriter(ctx, w)}
	x.encoder = gob.NewEncoder(&x.encoded)
	go func() {
		defer close(inbox)
		x.Broken = x.read(bufio.NewReader(r), inbox, limit)
	}()
	return x
}

func (x *Wire[M]) read(r *bufio.Reader, inbox chan<- Packet[M], limit int) error {
	var pending bytes.Buffer
	zeros := 0
	decoder := gob.NewDecoder(&pending)
	for {
		arrived, err := readBlock(r)
		if err != nil {
			return err
		}
		next := Packet[M]{block: arrived}
		if arrived.Kind != fileContent {
			if zeros += bytes.Count(arrived.Data, []byte{0}); max(pending.Len()+len(arrived.Data), zeros*bytesPerZero) > limit {
				return ErrTooMany
			}
			pending.Write(arrived.Data)
			if arrived.Release(); arrived.Kind != messageEnd {
				continue
			}
			size := pending.Len()
			if next, zeros = (Packet[M]{}), 0; decoder.Decode(&next) != nil || pending.Len() > 0 {
				return ErrMalformed
			} else if size > largeMessage {
				pending, decoder = bytes.Buffer{}, gob.NewDecoder(&pending)
			}
		}
		select {
		case inbox <- next:
		case <-x.ctx.Done():
			return context.Cause(x.ctx)
		}
	}
}

// Send leaves it to the reading side to say why a stream has ended.
func (x *Wire[M]) Send(message M) { x.send(Packet[M]{Message: message}) }

func (x *Wire[M]) send(packet Packet[M]) {
	_ = x.encoder.Encode(packet)
	_ = x.blocks.Write(messagePart, x.encoded.Bytes())
	_ = x.blocks.FlushAs(messageEnd)
	if x.encoded.Len() > largeMessage {
		x.encoded, x.encoder = bytes.Buffer{}, gob.NewEncoder(&x.encoded)
	}
	x.encoded.Reset()
}

// Drain returns once all that was sent has been written, so that the stream can be closed.
func (x *Wire[M]) Drain() { x.blocks.drain() }

// next returns the next packet that was asked for.
func (x *Wire[M]) next() (Packet[M], error) {
	for {
		select {
		case <-x.ctx.Done():
			return Packet[M]{}, context.Cause(x.ctx)
		case packet, open := <-x.Inbox:
			if !open {
				return packet, x.Broken
			} else if x.Unasked == nil {
				return packet, nil
			}
			if taken, err := x.Unasked(packet.Message); !taken || err != nil {
				return packet, err
			}
		}
	}
}

// Await returns the field of the next message that pick names.
func (x *Wire[M]) Await[T any](pick func(M) *T) (T, error) {
	packet, err := x.next()
	if field := pick(packet.Message); err == nil && field != nil {
		return *field, nil
	} else if err == nil {
		err = ErrMalformed
	}
	return *new(T), err
}

func (x *Wire[M]) Write(data []byte) (int, error) {
	return len(data), x.whyBroken(x.blocks.Write(fileContent, data))
}

// Spare implements Outlet.
func (x *Wire[M]) Spare(least int) ([]byte, error) {
	spare, err := x.blocks.Spare(fileContent, least)
	return spare, x.whyBroken(err)
}

// Flush implements Outlet.
func (x *Wire[M]) Flush() error { return x.whyBroken(x.blocks.Flush()) }

// whyBroken turns a failed write into what the reading side knows of it.
func (x *Wire[M]) whyBroken(writeErr error) (err error) {
	for writeErr != nil && err == nil {
		_, err = x.next()
	}
	return err
}

// Wants implements Outlet.
func (x *Wire[M]) Wants() ([]Want, error) {
	_ = x.blocks.Flush()
	packet, err := x.next()
	if err == nil && !packet.Asks {
		err = ErrMalformed
	}
	return packet.Wants, err
}

// Ask implements Inlet.
func (x *Wire[M]) Ask(wants []Want) { x.send(Packet[M]{Asks: true, Wants: wants}) }

func (x *Wire[M]) Read(buf []byte) (int, error) {
	for len(x.current.Data) == 0 {
		packet, err := x.next()
		if err != nil {
			return 0, err
		} else if packet.block.Kind != fileContent {
			return 0, ErrMalformed
		}
		x.current = packet.block
	}
	n := copy(buf, x.current.Data)
	if x.current.Data = x.current.Data[n:]; len(x.current.Data) == 0 {
		x.current.Release()
		x.current = block{}
	}
	return n, nil
}

package sync

import (
	"bufio"
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"io"

	"ibeji/internal/api"
	"ibeji/internal/transfer"
	"ibeji/sync/folder"
	"ibeji/sync/plan"
)

const (
	// maxMessage is enough to report some two million paths.
	maxMessage = 512 << 20
	// After a largeMessage both ends start their coding afresh, which frees its buffers.
	largeMessage = 128 << 10
)

// The kinds of block. A message's bytes end with a block of the second kind.
const (
	messagePart byte = iota
	messageEnd
	content
)

// message has one of its fields set.
type message struct {
	Hello *hello

	// The master's requests, and the replica's answers.
	Scan    *scanRequest
	Report  *report
	Apply   *folder.Batch
	Results *[]folder.Result
	Fetch   *[]plan.Step
	Wants   *[]transfer.Want
	// Took is steps that the master took without having to fetch anything.
	Took *[]plan.Step
	// Flush is answered by Flushed in the replica's own time, and Settled ends the round.
	Flush            *flushRequest
	Flushed, Settled bool
	Listen           *listen

	// block is content, in place of a message.
	block transfer.Block
}

type hello struct {
	Epoch, Boot string
	Writes      []plan.Write
}

type scanRequest struct {
	Exact bool
	Doubt []string
	// Tracked is set when it has changed, here and in a report.
	Tracked *tracked
}

type flushRequest struct{ Batch uint64 }

type tracked struct{ Paths []string }

// report says what changed on the replica. It answers a scanRequest or, once for
// each listen that permits it, comes unasked.
type report struct {
	Asked    bool
	Changes  []plan.Change
	Contents folder.Contents
	Tracked  *tracked
	// Barrier numbers the last of the replica's barriers whose changes these include.
	Barrier uint64
	Durable bool
}

// listen ends a cycle of the master's.
type listen struct {
	Permit       bool
	Problems     []plan.Problem
	ProblemCount int
	Verdicts     []verdict
}

type verdict struct {
	Barrier uint64
	Failure *api.Error
}

// wire carries messages and content. Its reader never waits for a write, and each
// side sends little unasked, so the two cannot block each other.
type wire struct {
	ctx     context.Context
	sender  *transfer.Sender
	encoder *gob.Encoder
	encoded bytes.Buffer
	inbox   chan message
	// broken says why inbox was closed.
	broken error
	// unasked takes the messages that may come at any time, and says if one was.
	unasked func(message) (bool, error)
	block   transfer.Block
}

// newWire starts a reader, which ends with ctx or once the stream is closed.
func newWire(ctx context.Context, r io.Reader, w io.Writer) *wire {
	x := &wire{ctx: ctx, sender: transfer.NewSender(ctx, w), inbox: make(chan message, 8)}
	x.encoder = gob.NewEncoder(&x.encoded)
	go func() {
		defer close(x.inbox)
		x.broken = x.read(bufio.NewReader(r))
	}()
	return x
}

func (x *wire) read(r *bufio.Reader) error {
	var pending bytes.Buffer
	decoder := gob.NewDecoder(&pending)
	for {
		block, err := transfer.ReadBlock(r)
		if err != nil {
			return err
		}
		next := message{block: block}
		if block.Kind != content {
			pending.Write(block.Data)
			block.Release()
			if next = (message{}); pending.Len() > maxMessage {
				return errors.New("the space has more paths than sync can carry")
			} else if block.Kind != messageEnd {
				continue
			}
			size := pending.Len()
			if decoder.Decode(&next) != nil {
				return transfer.ErrMalformed
			} else if size > largeMessage {
				pending, decoder = bytes.Buffer{}, gob.NewDecoder(&pending)
			}
		}
		select {
		case x.inbox <- next:
		case <-x.ctx.Done():
			return context.Cause(x.ctx)
		}
	}
}

// send leaves it to the reading side to say why a stream has ended.
func (x *wire) send(m message) {
	_ = x.encoder.Encode(m)
	_ = x.sender.Write(messagePart, x.encoded.Bytes())
	_ = x.sender.FlushAs(messageEnd)
	if x.encoded.Len() > largeMessage {
		x.encoded, x.encoder = bytes.Buffer{}, gob.NewEncoder(&x.encoded)
	}
	x.encoded.Reset()
}

// next returns the next message that was asked for.
func (x *wire) next() (message, error) {
	for {
		select {
		case <-x.ctx.Done():
			return message{}, context.Cause(x.ctx)
		case m, open := <-x.inbox:
			if !open {
				return m, x.broken
			}
			if taken, err := x.unasked(m); !taken || err != nil {
				return m, err
			}
		}
	}
}

// await returns the field of the next message that pick names.
func await[T any](x *wire, pick func(message) *T) (T, error) {
	m, err := x.next()
	if field := pick(m); err == nil && field != nil {
		return *field, nil
	} else if err == nil {
		err = transfer.ErrMalformed
	}
	return *new(T), err
}

// Write, Wants, Read and Ask make the wire a folder.Outlet and a folder.Inlet.

func (x *wire) Write(data []byte) (int, error) {
	if err := x.sender.Write(content, data); err != nil {
		return 0, x.whyBroken()
	}
	return len(data), nil
}

func (x *wire) whyBroken() error {
	for {
		if _, err := x.next(); err != nil {
			return err
		}
	}
}

func (x *wire) Wants() ([]transfer.Want, error) {
	_ = x.sender.Flush()
	return await(x, func(m message) *[]transfer.Want { return m.Wants })
}

func (x *wire) Read(buf []byte) (int, error) {
	for len(x.block.Data) == 0 {
		m, err := x.next()
		if err != nil {
			return 0, err
		} else if m.block.Kind != content {
			return 0, transfer.ErrMalformed
		}
		x.block = m.block
	}
	n := copy(buf, x.block.Data)
	if x.block.Data = x.block.Data[n:]; len(x.block.Data) == 0 {
		x.block.Release()
		x.block = transfer.Block{}
	}
	return n, nil
}

func (x *wire) Ask(wants []transfer.Want) error {
	x.send(message{Wants: &wants})
	return nil
}

// sendContent sends what the other side needs for its steps.
func (x *wire) sendContent(from *folder.Folder, steps []plan.Step) error {
	err := from.Send(steps, x)
	_ = x.sender.Flush()
	return err
}

// whyClosed goes with a receive from the inbox.
func (x *wire) whyClosed(open bool) error {
	if open {
		return nil
	}
	return x.broken
}

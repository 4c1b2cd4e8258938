package api

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
)

// ErrCut means that a call's connection ended before its reply.
var ErrCut = errors.New("the connection ended before the reply")

// Converse plays the caller's side of a call whose header has been sent, and
// closes conn. When ctx ends, so does the call, and the callee sees that.
func Converse(ctx context.Context, conn io.ReadWriteCloser, streams Streams) (json.RawMessage, error) {
	return converseUpTo(ctx, conn, streams, MaxMessage)
}

func converseUpTo(ctx context.Context, conn io.ReadWriteCloser, streams Streams, largestFrame uint32) (json.RawMessage, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	context.AfterFunc(ctx, func() { conn.Close() })

	c := &caller{Streams: streams, out: &frameWriter{sink: conn}, credited: make(chan struct{}, 1), abort: cancel}
	if streams.Controls != nil {
		go c.sendControls(ctx)
	}
	in := newFrameReader(conn)
	for {
		kind, payload, err := in.read(largestFrame)
		switch {
		case err != nil && ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case err == errLongFrame:
			return nil, err
		case err != nil:
			return nil, errors.Join(ErrCut, err)
		case kind == replyFrame:
			return payload, nil
		case kind == errorFrame:
			var failure Error
			if err := json.Unmarshal(payload, &failure); err != nil {
				return nil, err
			}
			return nil, &failure
		}
		if err := c.receive(ctx, kind, payload); err != nil {
			return nil, err
		}
	}
}

type caller struct {
	Streams
	out   *frameWriter
	abort context.CancelCauseFunc

	sending  bool
	credit   atomic.Int64
	credited chan struct{}
}

func (c *caller) receive(ctx context.Context, kind frameKind, payload []byte) (err error) {
	switch {
	case kind == stdoutFrame && c.Stdout != nil:
		_, err = c.Stdout.Write(payload)
	case kind == stderrFrame && c.Stderr != nil:
		_, err = c.Stderr.Write(payload)
	case kind == noticeFrame && c.Notice != nil:
		c.Notice(string(payload))
	case kind == eventFrame && c.Event != nil:
		err = c.Event(bytes.Clone(payload))
	case kind == creditFrame && len(payload) == 4:
		c.credit.Add(int64(binary.BigEndian.Uint32(payload)))
		select {
		case c.credited <- struct{}{}:
		default:
		}
		if !c.sending {
			c.sending = true
			// Nothing waits for this: it may be stuck reading a silent terminal.
			go c.sendInput(ctx)
		}
	}
	return err
}

// sendInput leaves a failed write for the reading side to report, since a reply
// may already be on its way.
func (c *caller) sendInput(ctx context.Context) {
	if c.Input == nil {
		_ = c.out.write(inputEndFrame, nil)
		return
	}
	buf := make([]byte, ChunkSize)
	for {
		for c.credit.Load() == 0 {
			select {
			case <-c.credited:
			case <-ctx.Done():
				return
			}
		}
		n, err := c.Input.Read(buf[:min(c.credit.Load(), ChunkSize)])
		c.credit.Add(int64(-n))
		if n > 0 && c.out.write(inputFrame, buf[:n]) != nil {
			return
		}
		if err == io.EOF {
			_ = c.out.write(inputEndFrame, nil)
			return
		}
		if err != nil {
			c.abort(fmt.Errorf("reading input: %w", err))
			return
		}
	}
}

func (c *caller) sendControls(ctx context.Context) {
	for {
		select {
		case control := <-c.Controls:
			if c.out.write(controlFrame, control) != nil {
				return
			}
		case <-ctx.Done():
			return
		}
	}
}

package api

import (
	"context"
	"encoding/json"
	"errors"
	"io"
)

// ErrCallerLeft is the cause of a call's end when its caller is gone.
var ErrCallerLeft = &Error{Code: Abandoned, Message: "the caller left", Hint: "ask again, and stay until the reply"}

// ErrLinkLost is the cause when only the way to the caller is gone, and the caller may come back.
var ErrLinkLost = &Error{Code: Abandoned, Message: "the link to the caller was lost", Hint: "ask again"}

// Handler does the work of one call.
type Handler func(context.Context, Header, Streams) (json.RawMessage, error)

// Serve plays the callee's side of a call. It reads the header and the frames
// after it from source, answers on conn, and closes conn.
func Serve(ctx context.Context, source io.Reader, conn io.WriteCloser, handle Handler) {
	ServeWithin(ctx, source, conn, nil, handle)
}

// ServeWithin is Serve that asks makeRoom, if that is set, before it reads a header of some size.
func ServeWithin(ctx context.Context, source io.Reader, conn io.WriteCloser, makeRoom func(size int) error, handle Handler) {
	defer conn.Close()
	in, out := newFrameReader(source), &frameWriter{sink: conn}
	header, err := readHeader(in, makeRoom)
	if err != nil {
		_ = out.writeJSON(errorFrame, AsError(err))
		return
	}

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	input, controls := newInputQueue(out), NewMailbox()
	// This ends once conn is closed. It never waits for the handler, so a
	// signal or the caller's leaving is seen behind any amount of unread input.
	go func() {
		err := receive(in, input, controls)
		cancel(err)
		input.finish(err)
	}()

	reply, err := handle(ctx, header, Streams{
		Input:    input,
		Stdout:   dataWriter{out, stdoutFrame},
		Stderr:   dataWriter{out, stderrFrame},
		Notice:   func(remark string) { _ = out.write(noticeFrame, []byte(remark)) },
		Event:    func(event json.RawMessage) error { return out.write(eventFrame, event) },
		Controls: controls,
	})
	if err != nil {
		_ = out.writeJSON(errorFrame, AsError(err))
		return
	}
	_ = out.write(replyFrame, reply)
}

func readHeader(in *frameReader, makeRoom func(size int) error) (header Header, err error) {
	if size := in.nextSize(); size > MaxMessage {
		return header, ErrTooLarge
	} else if makeRoom != nil {
		if err := makeRoom(size); err != nil {
			return header, err
		}
	}
	if kind, payload, err := in.read(MaxMessage); err != nil || kind != headerFrame || json.Unmarshal(payload, &header) != nil {
		return header, Errorf(Usage, "the call does not open with a header").Hintf("see docs/api.md")
	}
	return header, nil
}

// receive takes in the caller's frames, and returns why there are no more.
func receive(in *frameReader, input *inputQueue, controls Mailbox) error {
	for {
		kind, payload, err := in.read(inputWindow)
		switch {
		case errors.Is(err, ErrLinkLost):
			return ErrLinkLost
		case err != nil:
			return ErrCallerLeft
		case kind == inputFrame:
			if err := input.add(payload); err != nil {
				return err
			}
		case kind == inputEndFrame:
			input.finish(io.EOF)
		case kind == controlFrame && len(payload) <= maxControl:
			controls.Post(json.RawMessage(payload))
		default:
			return errors.New("the caller sent a frame that does not belong in a call")
		}
	}
}

package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"testing/iotest"

	"go.uber.org/goleak"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// converse makes one call over a pipe, and returns once both ends are done.
func converse(ctx context.Context, streams Streams, handle Handler) (json.RawMessage, error) {
	near, far := net.Pipe()
	frame, _ := Header{Op: "test"}.Frame()
	served := make(chan struct{})
	go func() {
		defer close(served)
		Serve(context.Background(), io.MultiReader(bytes.NewReader(frame), far), far, handle)
	}()
	defer func() { <-served }()
	return Converse(ctx, near, streams)
}

func echo(_ context.Context, _ Header, s Streams) (json.RawMessage, error) {
	_, err := io.Copy(s.Stdout, s.Input)
	return json.RawMessage("7"), err
}

func TestBytesSurviveARelay(t *testing.T) {
	relay := func(ctx context.Context, _ Header, s Streams) (json.RawMessage, error) { return converse(ctx, s, echo) }
	for _, size := range []int{0, 1, ChunkSize - 1, ChunkSize, ChunkSize + 1, inputWindow, inputWindow + 1, 3*inputWindow + 17} {
		sent := bytes.Repeat([]byte("0123456789a"), size/11+1)[:size]
		var got bytes.Buffer
		reply, err := converse(t.Context(), Streams{Input: iotest.DataErrReader(bytes.NewReader(sent)), Stdout: &got}, relay)
		if err != nil || string(reply) != "7" || !bytes.Equal(got.Bytes(), sent) {
			t.Errorf("%d bytes came back as %d, with %s and %v", size, got.Len(), reply, err)
		}
	}
}

func TestBrokenInputIsNotAnEnd(t *testing.T) {
	broken := errors.New("broken")
	var seen error
	_, err := converse(t.Context(), Streams{Input: io.MultiReader(strings.NewReader("half"), iotest.ErrReader(broken))},
		func(_ context.Context, _ Header, s Streams) (json.RawMessage, error) {
			_, seen = io.ReadAll(s.Input)
			return nil, seen
		})
	if !errors.Is(err, broken) || !Is(seen, Abandoned) {
		t.Errorf("the caller got %v, and the handler %v", err, seen)
	}
}

func TestErrorsKeepTheirCodeAndHint(t *testing.T) {
	_, err := converse(t.Context(), Streams{}, func(context.Context, Header, Streams) (json.RawMessage, error) { return nil, ErrUnpaired })
	if *AsError(err) != *ErrUnpaired {
		t.Errorf("got %+v", err)
	}
}

func TestInputBeyondTheWindowIsRefused(t *testing.T) {
	if newInputQueue(nil).add([]byte("x")) == nil {
		t.Error("input was taken before any was asked for")
	}
}

func TestRawKeepsItsBytes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sent := Raw(rapid.OneOf(rapid.String(), rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) })).Draw(t, "raw"))
		var got Raw
		encoded, err := json.Marshal(sent)
		if err != nil || json.Unmarshal(encoded, &got) != nil || got != sent {
			t.Fatalf("%q came back as %q", sent, got)
		}
	})
}

func TestOnlyTheOwnDaemonMayAnswerAtLength(t *testing.T) {
	long := appendFrame(nil, replyFrame, make([]byte, MaxMessage+1))
	if _, err := Converse(t.Context(), recording{bytes.NewReader(long), io.Discard}, Streams{}); err != errLongFrame {
		t.Errorf("another machine's gave %v", err)
	}
	if reply, err := converseUpTo(t.Context(), recording{bytes.NewReader(long), io.Discard}, Streams{}, maxOwnReply); len(reply) != MaxMessage+1 {
		t.Errorf("its own gave %v", err)
	}
	if _, err := new(MatchReader).Write(long[prefixSize:]); err == nil {
		t.Error("a match that never ends was kept")
	}
}

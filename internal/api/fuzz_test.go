package api

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"io"
	"strings"
	"testing"
	"unicode"
)

// recording is a connection whose other end has said all that it will.
type recording struct {
	io.Reader
	io.Writer
}

func (recording) Close() error { return nil }

// framesIn is the obvious reading of a stream, up to the first frame that is not whole.
func framesIn(stream []byte) (kinds []frameKind, payloads [][]byte) {
	for len(stream) >= prefixSize {
		end := prefixSize + int(binary.BigEndian.Uint32(stream[1:]))
		if end > len(stream) {
			break
		}
		kinds, payloads, stream = append(kinds, frameKind(stream[0])), append(payloads, stream[prefixSize:end]), stream[end:]
	}
	return kinds, payloads
}

// FuzzCall gives the same bytes to a callee and to a caller.
func FuzzCall(f *testing.F) {
	header := Run.Header("cli", "claude", RunRequest{Command: []Raw{"make", "caf\xe9"}, Terminal: &Terminal{Modes: map[uint8]uint32{53: 1}}})
	header.Timeout = 90e9
	opening, _ := header.Frame()
	f.Add(appendFrame(appendFrame(appendFrame(opening, controlFrame, []byte(`{"signal":"INT"}`)), inputFrame, []byte("x")), inputEndFrame, nil))
	output := appendFrame(appendFrame(appendFrame(nil, creditFrame, []byte{0, 1, 0, 0}), stdoutFrame, []byte("out")), eventFrame, []byte(`{"job":"a"}`))
	f.Add(appendFrame(bytes.Clone(output), replyFrame, []byte(`{"status":3}`)))
	f.Add(appendFrame(output, errorFrame, []byte(`{"code":"denied","message":"no\u001b[2J","hint":"ask\n"}`)))
	f.Fuzz(func(t *testing.T, sent []byte) {
		checkCallee(t, sent)
		checkCaller(t, sent)
	})
}

// checkCallee expects exactly one last word, and input to end only if the caller said so.
func checkCallee(t *testing.T, sent []byte) {
	kinds, _ := framesIn(sent)
	var answer bytes.Buffer
	Serve(t.Context(), bytes.NewReader(sent), recording{nil, &answer}, func(_ context.Context, header Header, s Streams) (json.RawMessage, error) {
		if kinds[0] != headerFrame || header.Timeout < 0 || header.Patience < 0 {
			t.Errorf("a call began with %+v", header)
		}
		var request, relayed RunRequest
		if json.Unmarshal(header.Request, &request) == nil {
			if json.Unmarshal(Run.Header("", "", request).Request, &relayed) != nil || relayed.Line() != request.Line() {
				t.Errorf("the command %q would be passed on as %q", request.Line(), relayed.Line())
			}
		}
		_, err := io.Copy(io.Discard, s.Input)
		if err == nil && !strings.ContainsRune(string(kinds), rune(inputEndFrame)) {
			t.Error("input that was cut off came to an end")
		}
		return nil, err
	})
	answered, _ := framesIn(answer.Bytes())
	if last := strings.IndexAny(string(answered), string([]frameKind{replyFrame, errorFrame})); last < 0 || last != len(answered)-1 {
		t.Errorf("the answer is the frames %q", answered)
	}
}

// checkCaller expects all the output, success only on a reply, and an error that is safe to show.
func checkCaller(t *testing.T, sent []byte) {
	var got, want bytes.Buffer
	reply, err := Converse(t.Context(), recording{bytes.NewReader(sent), io.Discard}, Streams{Stdout: &got})
	kinds, payloads := framesIn(sent)
	replied := false
	for i, kind := range kinds {
		if replied = kind == replyFrame && bytes.Equal(reply, payloads[i]); kind == replyFrame || kind == errorFrame {
			break
		} else if kind == stdoutFrame {
			want.Write(payloads[i])
		}
	}
	if !bytes.Equal(got.Bytes(), want.Bytes()) || replied != (err == nil) {
		t.Errorf("the caller got %q and %v, and not %q", &got, err, &want)
	}
	if err != nil {
		if report := AsError(err).Report(); strings.ContainsFunc(strings.Replace(report, "\n", "", 2), unicode.IsControl) {
			t.Errorf("a terminal would act on %q", report)
		}
	}
}

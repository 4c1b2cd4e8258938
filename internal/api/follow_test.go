package api

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

var errLinkCut = &Error{Code: Unreachable, Cut: true}

// scripted returns a client whose daemon gives each call to the next handler.
func scripted(t *testing.T, handlers ...Handler) (context.Context, Client) {
	client := Client{Socket: filepath.Join(t.TempDir(), "s")}
	listener, err := net.Listen("unix", client.Socket)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	t.Cleanup(func() { cancel(); listener.Close() })
	go func() {
		for _, handle := range handlers {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			source := bufio.NewReader(conn)
			_, _ = http.ReadRequest(source)
			_, _ = io.WriteString(conn, Switching)
			Serve(ctx, source, conn, handle)
		}
	}()
	return ctx, client
}

func TestSignalWaitsForTheLink(t *testing.T) {
	ctx, client := scripted(t,
		func(_ context.Context, _ Header, s Streams) (json.RawMessage, error) {
			_ = s.Emit(JobEvent{Job: "abcdef"})
			return nil, errLinkCut
		},
		func(ctx context.Context, _ Header, _ Streams) (json.RawMessage, error) {
			// A round of dialling fails.
			Sleep(ctx, 100*time.Millisecond)
			return nil, &Error{Code: Unreachable}
		},
		func(ctx context.Context, _ Header, s Streams) (json.RawMessage, error) {
			_ = s.Emit(JobEvent{Job: "abcdef"})
			select {
			case control := <-s.Controls:
				// Both have a field for a signal.
				return control, nil
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		})
	controls := NewMailbox()
	client.OnCut = func() { controls.Post(RunControl{Signal: "INT"}) }
	if exit, err := client.RunThrough(ctx, RunRequest{}, Streams{Controls: controls}); err != nil || exit.Signal != "INT" {
		t.Errorf("the job ended as %+v: %v", exit, err)
	}
}

func TestTypedEndOutlastsACut(t *testing.T) {
	readsAll := func(then error) Handler {
		return func(_ context.Context, _ Header, s Streams) (json.RawMessage, error) {
			_ = s.Emit(JobEvent{Job: "abcdef"})
			if _, err := io.ReadAll(s.Input); err != nil {
				return nil, err
			}
			return json.RawMessage("{}"), then
		}
	}
	ctx, client := scripted(t, readsAll(errLinkCut), readsAll(nil))
	if _, err := client.RunThrough(ctx, RunRequest{Input: TypedInput}, Streams{Input: strings.NewReader("keys")}); err != nil {
		t.Errorf("the job never saw the end of its input: %v", err)
	}
}

package localapi

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"sync"

	"ibeji/internal/api"
	"ibeji/internal/op"
)

func (s *Server) plain(w http.ResponseWriter, r *http.Request) {
	name, device := r.PathValue("op"), r.URL.Query().Get("device")
	// To ignore the device would be to do here what was meant for there.
	if shape, known := s.Table.Shape(name); known && shape.Local && device != "" && !strings.EqualFold(device, s.Table.Machine) {
		Fail(w, api.Errorf(api.Usage, "%s cannot be sent to %q", name, device).Hintf("call it on that machine, or give device in the request if it has that field"))
		return
	}
	ServePlain(w, r, s.Table, s.handler(r))
}

// ServePlain serves one call as ordinary HTTP, for curl and its like. The body is the
// request. The response is the reply or, if the operation streams, JSON lines.
func ServePlain(w http.ResponseWriter, r *http.Request, table *op.Table, handle api.Handler) {
	header, streaming, err := readPlain(w, r, table)
	if err != nil {
		Fail(w, err)
		return
	}
	out := &lines{response: w, muted: !streaming}
	reply, err := handle(r.Context(), header, api.Streams{
		Input:    strings.NewReader(""),
		Stdout:   lineWriter{out, "stdout"},
		Stderr:   lineWriter{out, "stderr"},
		Notice:   func(remark string) { _ = out.write("notice", remark) },
		Event:    func(event json.RawMessage) error { return out.write("event", event) },
		Controls: api.NewMailbox(),
	})
	switch {
	case err != nil && !out.begun:
		Fail(w, err)
	case err != nil:
		_ = out.write("error", api.AsError(err))
	case streaming:
		_ = out.write("reply", reply)
	default:
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(append(reply, '\n'))
	}
}

func readPlain(w http.ResponseWriter, r *http.Request, table *op.Table) (header api.Header, streaming bool, err error) {
	options := r.URL.Query()
	header = api.Header{Op: r.PathValue("op"), Via: options.Get("via"), Agent: options.Get("agent")}
	shape, known := table.Shape(header.Op)
	switch {
	case !known:
		return header, false, api.Errorf(api.NotFound, "there is no operation %q", header.Op).Hintf("use one of: %s", strings.Join(table.Names(), ", "))
	case r.Method != http.MethodPost && (r.Method != http.MethodGet || !shape.ReadOnly):
		return header, false, api.Errorf(api.Usage, "%s does not take %s", header.Op, r.Method).Hintf("use POST")
	case options.Has("timeout"):
		if err := header.Timeout.UnmarshalText([]byte(options.Get("timeout"))); err != nil {
			return header, false, err
		}
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, api.MaxMessage))
	if err != nil {
		return header, false, api.ErrTooLarge
	}
	if header.Request = bytes.TrimSpace(body); len(header.Request) > 0 && !json.Valid(header.Request) {
		return header, false, api.Errorf(api.Usage, "the body is not JSON").Hintf("send the request as one JSON object")
	}
	return header, shape.Streams, nil
}

// lines is a response of JSON objects, each with one field that says what it is.
type lines struct {
	response http.ResponseWriter
	muted    bool

	mu    sync.Mutex
	begun bool
}

func (l *lines) write(field string, value any) error {
	if l.muted {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.begun {
		l.begun = true
		l.response.Header().Set("Content-Type", "application/x-ndjson")
	}
	if err := json.NewEncoder(l.response).Encode(map[string]any{field: value}); err != nil {
		return err
	}
	return http.NewResponseController(l.response).Flush()
}

type lineWriter struct {
	lines *lines
	field string
}

func (w lineWriter) Write(data []byte) (int, error) {
	return len(data), w.lines.write(w.field, api.Raw(data).Encodable())
}

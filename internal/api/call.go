package api

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"
)

// Header opens a call. A daemon can relay it without knowing the request's fields.
type Header struct {
	Op string `json:"op"`
	// Via names the client, such as "cli" or "ssh".
	Via   string `json:"via"`
	Agent string `json:"agent,omitempty"`
	// Timeout bounds the whole call, a wait for a person included.
	Timeout Duration `json:"timeout,omitempty"`
	// Patience is how long the caller can wait for a reply. A prompt is withdrawn then, and a job is left to run on.
	Patience Duration `json:"patience,omitempty"`
	// OnScreen is set if a person sees the output as it comes. Little is then sent ahead, so that Ctrl-C shows at once.
	OnScreen bool            `json:"on_screen,omitempty"`
	Request  json.RawMessage `json:"request,omitempty"`
}

// Header returns the header of a call, for a caller that is no Client.
func (op Op[Request, Reply]) Header(via, agent string, request Request) Header {
	encoded, _ := json.Marshal(request)
	return Header{Op: op.Name, Via: via, Agent: agent, Request: encoded}
}

// DueAt returns the header with the patience that is left until a moment, unless that is zero.
func (h Header) DueAt(due time.Time) Header {
	if !due.IsZero() {
		h.Patience = Duration(max(time.Until(due), 1))
	}
	return h
}

// ErrTooLarge refuses a request of more than MaxMessage bytes.
var ErrTooLarge = &Error{Code: Usage, Message: "the request is larger than 8 MiB", Hint: "pass large data as input, not as arguments"}

// Frame returns the header as the first frame of a call.
func (h Header) Frame() ([]byte, error) {
	payload, err := json.Marshal(h)
	if len(payload) > MaxMessage {
		return nil, ErrTooLarge
	}
	return appendFrame(nil, headerFrame, payload), err
}

// Streams is all that flows during a call, apart from its request and reply.
// A caller may leave any field nil. A handler finds them all set.
type Streams struct {
	// Input is read only once the handler asks for it. Any error but io.EOF
	// means that it was cut off.
	Input          io.Reader
	Stdout, Stderr io.Writer
	// Notice carries a remark for a person, such as whom the call waits for.
	Notice func(remark string)
	// Event and Controls carry the operation's own messages, out and in.
	Event    func(json.RawMessage) error
	Controls Mailbox
}

// BytesOnly returns the streams of a call that has only a connection's bytes.
func BytesOnly(conn io.ReadWriter) Streams {
	return Streams{Input: conn, Stdout: conn, Stderr: io.Discard, Notice: func(string) {}, Event: func(json.RawMessage) error { return nil }, Controls: NewMailbox()}
}

// Noticef formats a notice.
func (s Streams) Noticef(format string, args ...any) { s.Notice(fmt.Sprintf(format, args...)) }

// WaitingFor starts the notice that a person is being asked.
const WaitingFor = "waiting up to "

// IsPassing reports whether a notice is only about a wait, and so is stale once the call has ended.
func IsPassing(notice string) bool {
	return notice == reconnecting || notice == lostAtStart || notice == reconnected || strings.HasPrefix(notice, WaitingFor)
}

// Emit sends an event.
func (s Streams) Emit(event any) error {
	encoded, err := json.Marshal(event)
	if err != nil {
		return err
	}
	return s.Event(encoded)
}

// OnEvent adapts a function of an operation's event type to Streams.Event.
func OnEvent[E any](handle func(E) error) func(json.RawMessage) error {
	return func(encoded json.RawMessage) error {
		var event E
		if err := json.Unmarshal(encoded, &event); err != nil {
			return err
		}
		return handle(event)
	}
}

// Mailbox holds controls until they are wanted.
type Mailbox chan json.RawMessage

// NewMailbox returns an empty mailbox.
func NewMailbox() Mailbox { return make(Mailbox, 64) }

// Post never waits: a full mailbox drops its oldest control. A terminal that is
// resized while a prompt waits must not hold up the connection that it shares.
func (m Mailbox) Post(control any) {
	encoded, err := json.Marshal(control)
	if err != nil {
		return
	}
	for {
		select {
		case m <- encoded:
			return
		default:
		}
		select {
		case <-m:
		default:
		}
	}
}

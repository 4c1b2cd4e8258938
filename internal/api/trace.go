package api

import (
	"math/rand/v2"
	"time"
)

// NewID returns an identifier that is short enough to type. It is random, so
// one left over from an earlier daemon names nothing in this one.
func NewID() string {
	id := make([]byte, idLength)
	for i := range id {
		// This generator is unpredictable too, and unlike crypto/rand costs nothing to start.
		id[i] = idLetters[rand.IntN(len(idLetters))]
	}
	return string(id)
}

const idLetters, idLength = "abcdefghijklmnopqrstuvwxyz234567", 6

// Stage is how far a request had come when an Entry was written.
type Stage string

// The stages. Every request has an Ended entry, unless the daemon died first.
const (
	Waiting Stage = "waiting"
	Allowed Stage = "allowed"
	Ended   Stage = "ended"
)

// Entry is one line of the trace. The entries of one request share an ID.
type Entry struct {
	Time  time.Time `json:"time"`
	ID    string    `json:"id"`
	Stage Stage     `json:"stage"`
	Who   Asker     `json:"who"`
	Via   string    `json:"via"`
	// Device is the machine acted upon.
	Device  string `json:"device"`
	Op      string `json:"op"`
	Request string `json:"request,omitempty"`
	// Decision says what let the request through the gate, or what stopped it.
	Decision string `json:"decision,omitempty"`
	Outcome  string `json:"outcome,omitempty"`
	Code     Code   `json:"code,omitempty"`
	// Failed is set for an error, and for a command that did not exit 0.
	Failed     bool    `json:"failed,omitempty"`
	DurationMS float64 `json:"duration_ms"`
}

// Result says how far the request came, and what became of it.
func (e Entry) Result() string {
	switch e.Stage {
	case Waiting:
		return "waiting on " + e.Decision
	case Allowed:
		return e.Decision + ", started"
	}
	result, took := e.Outcome, time.Duration(e.DurationMS*float64(time.Millisecond))
	if e.Code != "" {
		result = string(e.Code) + ": " + result
	}
	if e.Decision != "" && e.Decision != string(e.Code) {
		result = e.Decision + ", " + result
	}
	step := 100 * time.Millisecond
	if took < time.Second {
		step = 100 * time.Microsecond
	}
	return result + " (" + took.Round(step).String() + ")"
}

// TraceRequest selects entries, which arrive as the call's events, oldest first.
type TraceRequest struct {
	Since Duration `json:"since,omitempty"`
	// Last keeps only this many of the newest. Zero keeps all.
	Last   int  `json:"last,omitempty"`
	Errors bool `json:"errors,omitempty"`
	Follow bool `json:"follow,omitempty"`
}

// EventKind says what changed.
type EventKind string

// The kinds of event. A stream opens with Ready: whatever is read after that
// is kept current by the events that follow.
const (
	Ready          EventKind = "ready"
	DevicesChanged EventKind = "devices"
	SpacesChanged  EventKind = "spaces"
	TunnelsChanged EventKind = "tunnels"
	InvitesChanged EventKind = "invites"
	AccessChanged  EventKind = "access"
	PromptOpened   EventKind = "approval"
	PromptClosed   EventKind = "approval_closed"
	Traced         EventKind = "trace"
	// JobEnded is for detached jobs.
	JobEnded     EventKind = "job_ended"
	AgentStopped EventKind = "agent"
	Announced    EventKind = "news"
)

// Event is one line of the event stream.
type Event struct {
	Kind     EventKind  `json:"kind"`
	Approval *Approval  `json:"approval,omitempty"`
	Entry    *Entry     `json:"entry,omitempty"`
	News     *News      `json:"news,omitempty"`
	Job      *Job       `json:"job,omitempty"`
	Agent    *AgentNews `json:"agent,omitempty"`
}

// News is something that a person would want to know now, such as an arrival in the inbox.
type News struct {
	Title string `json:"title"`
	Text  string `json:"text"`
}

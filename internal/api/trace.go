package api

import (
	"time"
)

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

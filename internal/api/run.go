package api

import (
	"fmt"
	"slices"
	"strings"

	"ibeji/internal/text"
)

// RunRequest starts a job. The call's events are JobEvents, and its controls
// are RunControls.
type RunRequest struct {
	// ID, if set, is the job's. It keeps a repeated request from starting a second, and
	// has the job outlast a lost link, for the caller to resume.
	ID string `json:"id,omitempty"`
	// Detach returns as soon as the job has started. Name goes with it and Terminal, for a shell.
	Detach bool   `json:"detach,omitempty"`
	Name   string `json:"name,omitempty"`
	// Command is exact arguments or, as a single word, a shell command line.
	// Empty, it asks for a shell.
	Command []Raw `json:"command"`
	// Cwd is absolute, or starts from home with "~/". Otherwise it starts from the
	// folder that matches From, if that is in a space, and else from home.
	Cwd Raw `json:"cwd,omitempty"`
	// From is the real path of the folder that the caller stands in.
	From Raw `json:"from,omitempty"`
	// AfterSync names a space to wait for, besides the one that the folder is in.
	AfterSync      string `json:"after_sync,omitempty"`
	NoSync         bool   `json:"no_sync,omitempty"`
	AllowConflicts bool   `json:"allow_conflicts,omitempty"`
	// Env holds NAME=value pairs. They are part of the prompt and of a rule.
	Env []Raw `json:"env,omitempty"`
	// Ambient holds pairs that only describe the caller: see IsAmbient.
	Ambient  []string  `json:"ambient,omitempty"`
	Input    Input     `json:"input,omitempty"`
	Terminal *Terminal `json:"terminal,omitempty"`
	// Merged sends stderr to stdout, which alone keeps the order between them.
	Merged bool `json:"merged,omitempty"`
	// Servers asks for an event about each port that the job comes to listen on.
	Servers bool `json:"servers,omitempty"`
}

// Input says where a job's standard input comes from.
type Input string

// The kinds of input. Stock ssh does not say which it has.
const (
	NoInput      Input = ""
	TypedInput   Input = "typed"
	PipedInput   Input = "piped"
	UnknownInput Input = "unknown"
)

// Terminal asks for a pseudo-terminal.
type Terminal struct {
	Size Size `json:"size"`
	// Modes maps the opcodes of RFC 4254 section 8 to their values.
	Modes map[uint8]uint32 `json:"modes,omitempty"`
}

// Size is a terminal's size, in characters and in pixels.
type Size struct {
	Columns uint16 `json:"columns"`
	Rows    uint16 `json:"rows"`
	Width   uint16 `json:"width,omitempty"`
	Height  uint16 `json:"height,omitempty"`
}

// JobEvent first says that the job is there, and then tells of each change. One with Serving
// says nothing else.
type JobEvent struct {
	Job     string `json:"job"`
	Serving uint16 `json:"serving,omitempty"`
	// Offset is how many bytes of the job's output come before those that follow.
	Offset int64 `json:"offset,omitempty"`
	// Written is how many it had written when the viewer came.
	Written  int64 `json:"written,omitempty"`
	Terminal bool  `json:"terminal,omitempty"`
	// Size is that of a lasting terminal.
	Size   Size  `json:"size,omitzero"`
	Driver Asker `json:"driver,omitempty"`
	// Yielded is set if the job takes keys, and not from this viewer.
	Yielded bool `json:"yielded,omitempty"`
}

// RunControl signals a job's process group, resizes its terminal, or changes who drives it.
// An empty one is an agent's heartbeat.
type RunControl struct {
	// Signal is a name without "SIG".
	Signal   string `json:"signal,omitempty"`
	Resize   *Size  `json:"resize,omitempty"`
	Take     bool   `json:"take,omitempty"`
	HandBack bool   `json:"hand_back,omitempty"`
}

// Exit is how a job ended. Status is as a shell would give it.
type Exit struct {
	Status     int    `json:"status"`
	Signal     string `json:"signal,omitempty"`
	CoreDumped bool   `json:"core_dumped,omitempty"`
	// Running is set instead if the caller's time was up first. The job then goes on without it.
	Running bool `json:"running,omitempty"`
}

// Describe implements Describer.
func (e Exit) Describe() string {
	if e.Running {
		return "running"
	} else if e.Signal != "" {
		return "signal " + e.Signal
	}
	return fmt.Sprint("exit ", e.Status)
}

// Line is the command as one would type it.
func (r RunRequest) Line() string {
	if len(r.Command) == 1 {
		return string(r.Command[0])
	}
	return text.Join(r.Command)
}

// Describe implements Describer. It names variables, never their values.
func (r RunRequest) Describe() string {
	var notes []string
	if r.Cwd != "" {
		notes = append(notes, "in "+string(r.Cwd))
	}
	for _, pair := range r.Env {
		name, _, _ := strings.Cut(string(pair), "=")
		notes = append(notes, "sets "+name)
	}
	if len(r.Command) == 0 {
		notes = append(notes, "a shell")
	}
	if len(notes) == 0 {
		return r.Line()
	}
	return strings.TrimSpace("(" + strings.Join(notes, ", ") + ") " + r.Line())
}

// IsAmbient reports whether a NAME=value pair only describes the caller's
// language or terminal, and so may be passed on without a person seeing it.
func IsAmbient(pair string) bool {
	name, value, ok := strings.Cut(pair, "=")
	listed := strings.HasPrefix(name, "LC_") || slices.Contains([]string{"LANG", "TERM", "COLORTERM", "GIT_PROTOCOL"}, name)
	// With a slash, a locale or terminal name is a file for the command to load.
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.@:=+"
	return ok && listed && len(pair) <= 128 && strings.Trim(pair, plain) == "" && value != ""
}

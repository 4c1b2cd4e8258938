package api

import (
	"fmt"
	"time"
)

// Capability is a kind of thing that another machine may do here.
type Capability string

// The capabilities.
const (
	CanRead    Capability = "read"
	CanPrivate Capability = "private"
	CanWrite   Capability = "write"
	CanRun     Capability = "run"
	CanTunnel  Capability = "tunnel"
	CanWatch   Capability = "watch"
	CanControl Capability = "control"
)

// Capabilities lists them in the order that front ends show.
var Capabilities = []Capability{CanRead, CanPrivate, CanWrite, CanRun, CanTunnel, CanWatch, CanControl}

// Level is what happens when a capability is used.
type Level string

// The levels.
const (
	Allow Level = "allow"
	Ask   Level = "ask"
	Deny  Level = "deny"
)

// Levels lists them from the loosest to the strictest.
var Levels = []Level{Allow, Ask, Deny}

// Mode is a preset of levels for the twin.
type Mode string

// The modes. NoMode grants nothing: it is what removing the twin's access leaves.
const (
	PromptMode Mode = "prompt"
	BypassMode Mode = "bypass"
	NoMode     Mode = "none"
)

// Modes lists those that a person can choose.
var Modes = []Mode{PromptMode, BypassMode}

// Grant sets the level of one capability for one asker.
type Grant struct {
	Who        Asker      `json:"who"`
	Capability Capability `json:"capability"`
	Level      Level      `json:"level"`
}

// Describe implements Describer.
func (g Grant) Describe() string { return fmt.Sprintf("%s %s %s", g.Who, g.Capability, g.Level) }

// Access is what other machines may do here at this moment.
type Access struct {
	// Twin is empty if there is none.
	Twin string `json:"twin"`
	Mode Mode   `json:"mode"`
	// Until is when a timed mode ends and Then takes over.
	Until  time.Time `json:"until,omitzero"`
	Then   Mode      `json:"then,omitempty"`
	Paused bool      `json:"paused"`
	// Grants has the level in force for each asker and capability.
	Grants []Grant `json:"grants"`
	// Exceptions are the grants that a person set, apart from the mode.
	Exceptions []Grant `json:"exceptions"`
	// Allowances are the rules that stand in for a person for a time.
	Allowances []Rule `json:"allowances"`
}

// ModeRequest sets the mode, for good or for a time.
type ModeRequest struct {
	Mode Mode     `json:"mode"`
	For  Duration `json:"for,omitempty"`
}

// Describe implements Describer.
func (r ModeRequest) Describe() string { return string(r.Mode) + during(r.For) }

// RemoveAccessRequest takes away every grant and rule of an asker.
type RemoveAccessRequest struct {
	Who Asker `json:"who"`
}

// Describe implements Describer.
func (r RemoveAccessRequest) Describe() string { return string(r.Who) }

func during(d Duration) string {
	if d == 0 {
		return ""
	}
	return " for " + d.String()
}

package api

import (
	"slices"
	"time"
)

// Choice is an answer to a prompt.
type Choice string

// The choices. All but Once and Refuse leave a Rule behind.
const (
	Once     Choice = "once"
	Always   Choice = "always"
	InSpace  Choice = "space"
	ForATime Choice = "for"
	Refuse   Choice = "deny"
)

// Approval is a prompt that waits for this machine's person. Its text is
// already safe to show: control and bidi characters are spelled out.
type Approval struct {
	ID           string       `json:"id"`
	Who          Asker        `json:"who"`
	Via          string       `json:"via"`
	Capabilities []Capability `json:"capabilities"`
	// Action completes "WHO wants to".
	Action string `json:"action"`
	// Details say everything else that an approval grants.
	Details []Detail `json:"details"`
	// Diff has the lines of a change to a file.
	Diff    []string  `json:"diff,omitempty"`
	Risks   []string  `json:"risks"`
	Choices []Choice  `json:"choices"`
	Expires time.Time `json:"expires"`
}

// Offers reports whether the prompt takes an answer.
func (a Approval) Offers(choice Choice) bool { return slices.Contains(a.Choices, choice) }

// AlwaysLabel marks the detail that says what the answer Always would cover.
const AlwaysLabel = "always"

// Detail is one labelled line of a prompt.
type Detail struct {
	Label string `json:"label"`
	Text  string `json:"text"`
}

// AnswerRequest answers a prompt. For goes with the choice "for".
type AnswerRequest struct {
	ID     string   `json:"id"`
	Choice Choice   `json:"choice"`
	For    Duration `json:"for,omitempty"`
}

// Describe implements Describer.
func (r AnswerRequest) Describe() string {
	if r.Choice == ForATime {
		return r.ID + during(r.For)
	}
	return r.ID + " " + string(r.Choice)
}

// Rule is a remembered answer. Kind says which of the other fields it goes by.
type Rule struct {
	ID           string       `json:"id"`
	Who          Asker        `json:"who"`
	Kind         Choice       `json:"kind"`
	Capabilities []Capability `json:"capabilities"`

	Command []Raw `json:"command,omitempty"`
	Cwd     Raw   `json:"cwd,omitempty"`
	// Env has each variable's name, and a salted hash in place of its value.
	Env []Raw `json:"env,omitempty"`
	// Piped is set if the person was told that the command may read piped input.
	Piped bool `json:"piped,omitempty"`
	// Folder is set in a rule about files, and Command in one about a command.
	Folder  Raw       `json:"folder,omitempty"`
	Space   string    `json:"space,omitempty"`
	Expires time.Time `json:"expires,omitzero"`

	Created time.Time `json:"created"`
	Uses    int       `json:"uses"`
}

// RevokeRequest forgets a rule.
type RevokeRequest struct {
	ID string `json:"id"`
}

// Describe implements Describer.
func (r RevokeRequest) Describe() string { return r.ID }

package api

import (
	"strings"
	"time"
)

// phonePrefix starts a phone's name, which therefore no machine can have.
const phonePrefix = "phone:"

// NewPhone names a phone as an asker.
func NewPhone(name string) Asker { return Asker(phonePrefix + name) }

// IsPhone reports whether the asker is one.
func (a Asker) IsPhone() bool { return strings.HasPrefix(string(a), phonePrefix) }

// Invitation lets one phone in, once.
type Invitation struct {
	URL     string    `json:"url"`
	Expires time.Time `json:"expires"`
	// Authority is the SHA-256 of the certificate that a phone can be told to trust.
	Authority string `json:"authority"`
}

// Visitor is a phone or, with Job, a link that shows one shell.
type Visitor struct {
	ID    string    `json:"id"`
	Added time.Time `json:"added"`
	// Connections counts those that are open now.
	Connections int `json:"connections"`

	Device  string    `json:"device,omitempty"`
	Job     string    `json:"job,omitempty"`
	By      Asker     `json:"by,omitempty"`
	Viewers int       `json:"viewers,omitempty"`
	Expires time.Time `json:"expires,omitzero"`
	// URL is given only as a link is made.
	URL string `json:"url,omitempty"`
}

// Describe implements Describer.
func (v Visitor) Describe() string { return v.ID }

// ShareRequest makes a link through which a shell can be watched.
type ShareRequest struct {
	Device string `json:"device,omitempty"`
	JobRequest
	For     Duration `json:"for,omitempty"`
	Viewers int      `json:"viewers,omitempty"`
}

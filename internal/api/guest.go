package api

import (
	"fmt"
	"strings"
	"time"

	"ibeji/internal/text"
)

// guestPrefix starts a guest's name wherever it is shown, and no machine can have it in its own.
const guestPrefix = "guest:"

// NewGuest names a guest as an asker.
func NewGuest(name string) Asker { return Asker(guestPrefix + name) }

// Guest returns the guest that the asker is, or is an agent of. For anyone else it is empty.
func (a Asker) Guest() Asker {
	if _, machine := a.Split(); strings.HasPrefix(machine, guestPrefix) {
		return Asker(machine)
	}
	return ""
}

// ErrInviteEnded is why a guest's calls and jobs end with its access.
var ErrInviteEnded = &Error{Code: Denied, Message: "the invite has ended", Hint: "ask for a new code"}

// GuestLevel is a preset of levels for a guest.
type GuestLevel string

// The levels.
const (
	WatchLevel   GuestLevel = "watch"
	ApproveLevel GuestLevel = "approve"
	ControlLevel GuestLevel = "control"
)

// GuestLevels lists them from the narrowest.
var GuestLevels = []GuestLevel{WatchLevel, ApproveLevel, ControlLevel}

// Meaning says what a person gives away with the level.
func (l GuestLevel) Meaning() string {
	const watches = "They see what is on screen in every shell and job that ibeji runs here, secrets too."
	return watches + map[GuestLevel]string{
		WatchLevel:   " They can do nothing else.",
		ApproveLevel: " You are asked before they read, write, run, tunnel or type. Private files are refused.",
		ControlLevel: " They can type into any of those shells, which is your full power on this machine, and send files to your inbox. You are asked about all else.",
	}[l]
}

// InviteRequest makes a code for one guest. With no For, the access lasts until it is revoked.
type InviteRequest struct {
	Level GuestLevel `json:"level"`
	For   Duration   `json:"for,omitempty"`
}

// Describe implements Describer.
func (r InviteRequest) Describe() string { return string(r.Level) + during(r.For) }

// Invite is a guest's access, from the making of its code.
type Invite struct {
	ID      string     `json:"id"`
	Level   GuestLevel `json:"level"`
	Created time.Time  `json:"created"`
	// Ends is zero for one that lasts for ever.
	Ends    time.Time `json:"ends,omitzero"`
	Revoked bool      `json:"revoked,omitempty"`
	// Guest is who has used it.
	Guest Asker `json:"guest,omitempty"`
	// Code is given only as the invite is made, with the Addresses to use it at.
	Code      string   `json:"code,omitempty"`
	Addresses []string `json:"addresses,omitempty"`
}

// JoinCommand is what its guest has to run.
func (i Invite) JoinCommand() string {
	address := "ADDRESS"
	if len(i.Addresses) > 0 {
		address = i.Addresses[0]
	}
	return "ibeji join " + text.Quote(address) + " " + i.Code
}

// Over reports whether it has run out or been revoked.
func (i Invite) Over(now time.Time) bool { return HasCome(i.Ends, now) }

// State is one word for how it stands.
func (i Invite) State(now time.Time) string {
	switch {
	case i.Revoked:
		return "revoked"
	case i.Over(now):
		return "expired"
	case i.Guest == "":
		return "unused"
	default:
		return "in use"
	}
}

// Describe implements Describer.
func (i Invite) Describe() string { return strings.TrimSpace(fmt.Sprint(i.ID, " ", i.Guest)) }

// JoinRequest makes this machine a guest of the one at Target.
type JoinRequest struct {
	Target string `json:"target"`
	Code   string `json:"code"`
}

// Describe implements Describer.
func (r JoinRequest) Describe() string { return r.Target }

// Hosting is what a host has given this machine.
type Hosting struct {
	// As is this machine's name there.
	As    Asker      `json:"as"`
	Level GuestLevel `json:"level"`
	Ends  time.Time  `json:"ends,omitzero"`
}

// LeaveRequest forgets a host.
type LeaveRequest struct {
	Host string `json:"host"`
}

// Describe implements Describer.
func (r LeaveRequest) Describe() string { return r.Host }

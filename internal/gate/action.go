package gate

import (
	"time"

	"ibeji/internal/api"
)

// Action is what a request would do, in the gate's terms.
type Action struct {
	Needs []api.Capability
	// GuestNeeds, if set, stands in for Needs when a guest asks.
	GuestNeeds []api.Capability
	// Inbox marks new files in the inbox, which some guests may send unasked.
	Inbox bool
	// Summary completes "WHO wants to". Details say what else it grants.
	Summary string
	Details []api.Detail
	Diff    string
	// Judge is a command line whose risks are to be named, though ibeji is not what runs it.
	Judge string
	// Lasts, if set, is how long its prompt waits.
	Lasts time.Duration
	// Command is set for an action that runs one.
	Command *api.RunRequest
	// Space is the ID of the space that the command runs in, if any.
	Space string
	// Folder is set for work on files that all lie in it, if a rule may cover them.
	Folder api.Raw
	// Topic is set for what is asked over and over, as each connection to a port is.
	// One answer then does for all, until none has been in use for TopicTime.
	Topic string
	// Unattended marks a request on a topic that no person has just typed. A recent refusal answers it.
	Unattended bool
	// Standing marks the use of a space, which a person approved when it was added.
	// Only a deny stops it.
	Standing bool
	// Own marks a call of this machine's own, which only a pause of agents stops.
	Own bool
	// InPerson marks a try at answering a prompt or widening access. It always
	// asks, and the answer is never remembered.
	InPerson bool
}

// AddDetail adds a line to the action's prompt.
func (a *Action) AddDetail(label, text string) {
	a.Details = append(a.Details, api.Detail{Label: label, Text: text})
}

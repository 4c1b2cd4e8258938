package api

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

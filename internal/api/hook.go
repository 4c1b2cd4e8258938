package api

// PermissionRequest has this machine's person asked about what a local coding agent wants to do.
type PermissionRequest struct {
	AgentCall
	// Action completes "WHO wants to". Command is set if that is to run one.
	Action  string   `json:"action"`
	Command string   `json:"command,omitempty"`
	Details []Detail `json:"details,omitempty"`
	Diff    string   `json:"diff,omitempty"`
	For     Duration `json:"for"`
}

// Describe implements Describer.
func (r PermissionRequest) Describe() string { return r.Action }

// AgentCall names one use of a tool in an agent's session or, with no Call, them all.
type AgentCall struct {
	Session string `json:"session"`
	Call    string `json:"call,omitempty"`
}

// AgentState is why an agent has stopped working.
type AgentState string

// The states.
const (
	Finished AgentState = "finished"
	// AtItsKeyboard means that it asks something which can be answered only there.
	AtItsKeyboard AgentState = "waiting"
)

// AgentReport ends the prompts that the agent no longer waits for.
type AgentReport struct {
	AgentCall
	State AgentState `json:"state,omitempty"`
}

// AgentNews is the event of an agent that has stopped working.
type AgentNews struct {
	Who   Asker      `json:"who"`
	State AgentState `json:"state"`
}

// HookVia names agents' hooks in prompts and in the trace.
const HookVia = "hook"

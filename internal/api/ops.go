// Package api is the contract between the daemon and its front ends: the
// operations, their requests and replies, the frames that carry a call, and a
// client. It knows nothing of how the daemon does the work.
package api

// Op names an operation and ties its request to its reply.
type Op[Request, Reply any] struct {
	Name string
	// Streams is set when output or events come before the reply.
	Streams bool
}

// None is the request or reply of an operation that has nothing to say.
type None struct{}

// Operations that act on a device: the twin, unless the client names another.
var (
	Info = Op[None, DeviceInfo]{Name: "info"}
	Run  = Op[RunRequest, Exit]{Name: "run", Streams: true}
)

// Operations of this machine's daemon. No other machine can reach them.
var (
	Status    = Op[None, Daemon]{Name: "status"}
	Stop      = Op[None, None]{Name: "stop"}
	Events    = Op[None, None]{Name: "events", Streams: true}
	Trace     = Op[TraceRequest, None]{Name: "trace", Streams: true}
	Devices   = Op[None, []Device]{Name: "devices"}
	Pair      = Op[PairRequest, Paired]{Name: "pair", Streams: true}
	Unpair    = Op[None, Unpaired]{Name: "unpair"}
	SSHConfig = Op[None, SSHSetup]{Name: "ssh-config"}

	GetAccess    = Op[None, Access]{Name: "access"}
	SetAccess    = Op[Grant, Access]{Name: "access.set"}
	RemoveAccess = Op[RemoveAccessRequest, Access]{Name: "access.remove"}
	SetMode      = Op[ModeRequest, Access]{Name: "mode.set"}
	Pause        = Op[None, Access]{Name: "pause"}
	Resume       = Op[None, Access]{Name: "resume"}
	Rules        = Op[None, []Rule]{Name: "rules"}
	RevokeRule   = Op[RevokeRequest, Access]{Name: "rules.revoke"}
	Approvals    = Op[None, []Approval]{Name: "approvals"}
	AnswerPrompt = Op[AnswerRequest, Approval]{Name: "answer"}
)

// Describer is a request or reply that has something to say in the trace.
type Describer interface {
	Describe() string
}

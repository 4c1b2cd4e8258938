// Package api is the contract between the daemon and its front ends: the
// operations, their requests and replies, the frames that carry a call, and a
// client. It knows nothing of how the daemon does the work.
package api

// Op names an operation and ties its request to its reply.
type Op[Request, Reply any] struct {
	Name string
	// Streams is set when output or events come before the reply.
	Streams bool
	// Passive is set for one that only follows something, and so is taken up again after a restart.
	Passive bool
	// TwinOnly keeps it from guests, whatever they are granted.
	TwinOnly bool
	// Heavy is set for one that can take much memory or many descriptors, of which another machine may have only so many.
	Heavy bool
	// Carries is set for one that lasts, and only passes bytes or events along. One processor does that best.
	Carries bool
}

// None is the request or reply of an operation that has nothing to say.
type None struct{}

// Operations that act on a device: the twin, unless the client names another.
var (
	Info = Op[None, DeviceInfo]{Name: "info"}
	Run  = Op[RunRequest, Exit]{Name: "run", Streams: true, Carries: true}
	Open = Op[OpenRequest, Opened]{Name: "open"}

	Jobs      = Op[JobsRequest, []Job]{Name: "ps"}
	Attach    = Op[AttachRequest, Exit]{Name: "attach", Streams: true, Passive: true}
	Look      = Op[ScreenRequest, Screen]{Name: "screen"}
	Kill      = Op[JobRequest, Job]{Name: "kill"}
	Interrupt = Op[JobRequest, Job]{Name: "interrupt"}
	HandBack  = Op[JobRequest, Job]{Name: "hand-back"}

	List   = Op[PathRequest, None]{Name: "ls", Streams: true, Heavy: true}
	Read   = Op[ReadRequest, Extent]{Name: "cat", Streams: true, Carries: true}
	Write  = Op[WriteRequest, Written]{Name: "write"}
	Edit   = Op[EditRequest, Written]{Name: "edit", Heavy: true}
	Search = Op[SearchRequest, Searched]{Name: "grep", Streams: true, Heavy: true}

	// These have the whole list as an event, at first and after each change.
	FollowJobs  = Op[JobsRequest, None]{Name: "ps.follow", Streams: true, Passive: true}
	FollowPorts = Op[None, None]{Name: "ports.follow", Streams: true, Passive: true}

	Ports = Op[None, []Listener]{Name: "ports"}
	Check = Op[CheckRequest, Checked]{Name: "check"}
)

// Operations that this machine's daemon carries out with the twin's.
var (
	Copy = Op[CopyRequest, Copied]{Name: "cp", Streams: true}

	Tunnels     = Op[None, []Tunnel]{Name: "tunnels"}
	OpenTunnel  = Op[TunnelRequest, Tunnel]{Name: "tunnel.open"}
	CloseTunnel = Op[TunnelRequest, Tunnel]{Name: "tunnel.close"}
	// HoldTunnel has the Tunnel as its event, and keeps it open until the caller leaves.
	HoldTunnel = Op[TunnelRequest, None]{Name: "tunnel.hold", Streams: true, Carries: true}
)

// Operations behind copies, tunnels, stock ssh and the doctor. Those that stream speak a protocol of
// their own on the call's input and output.
var (
	CopyHalf = Op[CopyRequest, Copied]{Name: "twin.copy", Streams: true, Heavy: true}
	SFTP     = Op[None, None]{Name: "twin.sftp", Streams: true, Heavy: true, Carries: true}
	// Forward has one event, once it has connected.
	Forward = Op[PortRequest, None]{Name: "twin.forward", Streams: true, Carries: true}
	// Reach passes the gate as Forward would, and says what is there.
	Reach = Op[PortRequest, Reached]{Name: "twin.reach"}
	// DialBack has the twin make a new connection to this machine, and drop it.
	DialBack = Op[None, Dialled]{Name: "twin.dial", TwinOnly: true}
)

// Operations of this machine's daemon. No other machine can reach them.
var (
	Status    = Op[None, Daemon]{Name: "status"}
	Stop      = Op[None, None]{Name: "stop"}
	HandOver  = Op[HandOverRequest, None]{Name: "hand-over"}
	Diagnose  = Op[None, []Finding]{Name: "doctor"}
	Events    = Op[None, None]{Name: "events", Streams: true, Carries: true}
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
	// FollowApprovals has the whole list as an event, at first and after each change.
	FollowApprovals = Op[None, None]{Name: "approvals.follow", Streams: true}
	AnswerPrompt    = Op[AnswerRequest, Approval]{Name: "answer"}
)

// Operations on guests, and as one.
var (
	MakeInvite   = Op[InviteRequest, Invite]{Name: "invite"}
	Invites      = Op[None, []Invite]{Name: "invite.list"}
	RevokeInvite = Op[RevokeRequest, Invite]{Name: "invite.revoke"}
	Join         = Op[JoinRequest, Device]{Name: "join"}
	Leave        = Op[LeaveRequest, None]{Name: "leave"}
)

// Operations for a person who is away from the keyboard.
var (
	InvitePhone   = Op[None, Invitation]{Name: "phone"}
	Visitors      = Op[None, []Visitor]{Name: "phone.list"}
	RevokeVisitor = Op[RevokeRequest, Visitor]{Name: "phone.revoke"}
	ShareShell    = Op[ShareRequest, Visitor]{Name: "phone.share"}
	CockpitOff    = Op[None, None]{Name: "phone.off"}
	TestPush      = Op[None, None]{Name: "phone.test"}

	// AskPermission succeeds only if a person says yes.
	AskPermission = Op[PermissionRequest, None]{Name: "hook.ask"}
	ReportAgent   = Op[AgentReport, None]{Name: "hook.report"}
)

// Operations on this machine's spaces.
var (
	Spaces      = Op[SpacesRequest, []Space]{Name: "spaces"}
	AddSpace    = Op[AddSpaceRequest, Space]{Name: "space.add", Streams: true}
	WaitSpace   = Op[SpaceRequest, Space]{Name: "space.wait"}
	PauseSpace  = Op[SpaceRequest, Space]{Name: "space.pause"}
	ResumeSpace = Op[SpaceRequest, Space]{Name: "space.resume"}
	RemoveSpace = Op[SpaceRequest, Space]{Name: "space.remove"}
	SpaceLog    = Op[SpaceRequest, []Activity]{Name: "space.log"}
	Conflicts   = Op[SpaceRequest, []Conflict]{Name: "space.conflicts"}
	Diff        = Op[SpaceRequest, []Conflict]{Name: "space.diff"}
	Promote     = Op[SpaceRequest, []Conflict]{Name: "space.promote"}
	Discard     = Op[SpaceRequest, []Conflict]{Name: "space.discard"}
	Trash       = Op[SpaceRequest, []Trashed]{Name: "space.trash"}
	Restore     = Op[SpaceRequest, []Trashed]{Name: "space.restore"}
)

// Operations that one daemon asks of the other, to keep a space going.
var (
	OfferSpace  = Op[SpaceOffer, SpaceHalf]{Name: "twin.offer", TwinOnly: true}
	AskSpace    = Op[SpaceRef, SpaceHalf]{Name: "twin.ask", TwinOnly: true}
	WakeSpace   = Op[SpaceRef, None]{Name: "twin.wake", TwinOnly: true}
	SyncSpace   = Op[SpaceRef, None]{Name: "twin.sync", TwinOnly: true, Streams: true, Passive: true}
	UnhaltSpace = Op[SpaceRef, None]{Name: "twin.resume", TwinOnly: true}
	ForgetSpace = Op[SpaceRef, None]{Name: "twin.forget", TwinOnly: true}
)

// Describer is a request or reply that has something to say in the trace.
type Describer interface {
	Describe() string
}

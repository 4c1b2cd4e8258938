package api

import (
	"fmt"
	"strings"
	"time"
)

// SpaceState is how a space is doing.
type SpaceState string

// The states.
const (
	InSync     SpaceState = "in sync"
	Syncing    SpaceState = "syncing"
	SyncPaused SpaceState = "paused"
	Offline    SpaceState = "offline"
	InConflict SpaceState = "conflict"
	SyncHalted SpaceState = "halted"
	// Stuck means that some paths cannot sync, while the rest does.
	Stuck SpaceState = "stuck"
)

// Space is a folder that is kept the same on both machines.
type Space struct {
	Name string `json:"name"`
	// Path is the folder here, and TwinPath the one on Twin.
	Path     Raw    `json:"path"`
	Twin     string `json:"twin"`
	TwinPath Raw    `json:"twin_path"`
	// Master is set if the folder here wins conflicts.
	Master bool `json:"master"`
	Mirror bool `json:"mirror"`

	State SpaceState `json:"state"`
	// Reason says why it is offline, paused or halted.
	Reason    *Error `json:"reason,omitempty"`
	Files     int64  `json:"files"`
	Bytes     int64  `json:"bytes"`
	Conflicts int    `json:"conflicts"`
	// Problems has the first of the ProblemCount paths that do not sync.
	Problems     []PathProblem `json:"problems"`
	ProblemCount int           `json:"problem_count"`
	// Sent and ToSend are the bytes of the transfer in hand.
	Sent   int64 `json:"sent,omitempty"`
	ToSend int64 `json:"to_send,omitempty"`
	// Notes are remarks for a person, such as that the folder has to be polled.
	Notes []string `json:"notes"`
}

// Describe implements Describer.
func (s Space) Describe() string { return string(s.State) }

// PathProblem says why one path does not sync.
type PathProblem struct {
	Path    Raw    `json:"path"`
	Machine string `json:"machine"`
	Reason  string `json:"reason"`
	// Blocks is set if it fails the barrier.
	Blocks bool `json:"blocks"`
}

func (p PathProblem) String() string { return fmt.Sprintf("%s on %s: %s", p.Path, p.Machine, p.Reason) }

// SpacesRequest lists the spaces.
type SpacesRequest struct {
	// Fresh gives each space a moment to catch up first, and compares its clones' commits.
	Fresh bool `json:"fresh,omitempty"`
}

// Existing says what becomes of different files that a new replica already holds.
type Existing string

// The choices.
const (
	RefuseExisting  Existing = ""
	MergeExisting   Existing = "merge"
	ReplaceExisting Existing = "replace"
)

// AddSpaceRequest makes a space. The call's events are the Space, as it fills.
type AddSpaceRequest struct {
	// Path is the folder here and TwinPath the one there. The replica's may be
	// left out, for the same place under its home.
	Path     Raw `json:"path,omitempty"`
	TwinPath Raw `json:"twin_path,omitempty"`
	// Twin, if set, has to be the twin's name.
	Twin         string   `json:"twin,omitempty"`
	TwinIsMaster bool     `json:"twin_is_master,omitempty"`
	Name         string   `json:"name,omitempty"`
	Mirror       bool     `json:"mirror,omitempty"`
	Existing     Existing `json:"existing,omitempty"`
}

// Describe implements Describer.
func (r AddSpaceRequest) Describe() string {
	return strings.TrimSpace(fmt.Sprintf("%s %s", r.Path, r.TwinPath))
}

// SpaceRequest names a space and, where that makes sense, paths in it.
type SpaceRequest struct {
	Name string `json:"name"`
	// Paths are tried from the folder From, and then from the root. A folder means all in it.
	Paths []Raw `json:"paths,omitempty"`
	From  Raw   `json:"from,omitempty"`
	// Version picks one batch of the trash.
	Version string `json:"version,omitempty"`
	// Last bounds the log.
	Last int `json:"last,omitempty"`
}

// Describe implements Describer.
func (r SpaceRequest) Describe() string {
	return strings.Join(append([]string{r.Name}, Strings[string](r.Paths)...), " ")
}

// Activity is one line of a space's log.
type Activity struct {
	Time time.Time `json:"time"`
	// Machine is the one whose folder was changed.
	Machine string `json:"machine"`
	Action  string `json:"action"`
	Path    string `json:"path"`
}

// Conflict is a path with the master's version, and a copy beside it with the replica's.
type Conflict struct {
	Space string `json:"space"`
	Path  Raw    `json:"path"`
	Copy  Raw    `json:"copy"`
	Diff  Raw    `json:"diff,omitempty"`
}

// Trashed is one version of a path in this machine's trash.
type Trashed struct {
	Path    Raw       `json:"path"`
	Version string    `json:"version"`
	Time    time.Time `json:"time"`
	Size    int64     `json:"size"`
	// Kept is set if the twin never had it, so that it is never evicted.
	Kept bool `json:"kept"`
	// Replaced is set if another version took its place, and so it was not deleted.
	Replaced bool `json:"replaced"`
	Location Raw  `json:"location"`
}

// SpaceRef names a space between the two daemons.
type SpaceRef struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

// Describe implements Describer.
func (r SpaceRef) Describe() string { return r.Name }

// SpaceOffer asks the twin to hold the other half of a space.
type SpaceOffer struct {
	SpaceRef
	// Path is the folder asked for, and OfferedPath the asker's own.
	Path        Raw      `json:"path"`
	OfferedPath Raw      `json:"offered_path"`
	Master      bool     `json:"master"`
	Mirror      bool     `json:"mirror"`
	Existing    Existing `json:"existing,omitempty"`
}

// Describe implements Describer.
func (o SpaceOffer) Describe() string { return fmt.Sprintf("%s at %s", o.Name, o.Path) }

// SpaceHalf is what a daemon tells the other of its folder.
type SpaceHalf struct {
	Path   Raw    `json:"path"`
	Commit string `json:"commit,omitempty"`
	// Secrets are the ignored files named like secrets, which stay where they are.
	Secrets []Raw `json:"secrets,omitempty"`
}

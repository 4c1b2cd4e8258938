package api

import (
	"fmt"
)

// MaxSources bounds the paths that a copy names, in bytes. It keeps well inside one SSH packet.
const MaxSources = 128 << 10

// ErrManySources refuses more.
var ErrManySources = &Error{Code: Usage, Message: "the request names more than 128 KiB of paths", Hint: "name their folder, or fewer at a time"}

// CopyRequest copies files between this machine and the twin. Its events are Progress.
type CopyRequest struct {
	// Sources are on this machine and Destination is on the twin or, with Download, the
	// reverse. A path here is absolute. A last "/" or "/." means what it does to cp.
	Sources     []Raw `json:"sources"`
	Destination Raw   `json:"destination,omitempty"`
	Download    bool  `json:"download,omitempty"`
	// Device, if set, stands in for the twin.
	Device    string `json:"device,omitempty"`
	Recursive bool   `json:"recursive,omitempty"`
	// Private takes in the paths that are private on the twin.
	Private bool `json:"private,omitempty"`
	// OpenHere keeps this machine's private paths out of it, as the twin's are.
	OpenHere bool `json:"open_here,omitempty"`
	// Inbox stands in for Destination, and has each source take a name that is free.
	Inbox bool `json:"inbox,omitempty"`
}

// Describe implements Describer.
func (r CopyRequest) Describe() string {
	var sources Some
	for _, source := range r.Sources {
		sources.Add(string(source))
	}
	if r.Inbox {
		return sources.String() + " to the inbox"
	}
	return sources.String() + " to " + string(r.Destination)
}

// Progress is how far a copy has come, in bytes.
type Progress struct {
	Done  int64 `json:"done"`
	Total int64 `json:"total"`
}

// Copied ends a copy.
type Copied struct {
	// Device is where the files now are, and Landed the path there of each source.
	Device   string `json:"device"`
	Landed   []Raw  `json:"landed"`
	Files    int    `json:"files"`
	Bytes    int64  `json:"bytes"`
	Replaced int    `json:"replaced"`
	// LeftOut are the private paths, and Skipped what no copy takes: sockets, FIFOs, devices and ibeji's state.
	LeftOut Some `json:"left_out,omitzero"`
	Skipped Some `json:"skipped,omitzero"`
}

// Describe implements Describer.
func (c Copied) Describe() string { return fmt.Sprintf("%d files, %d bytes", c.Files, c.Bytes) }

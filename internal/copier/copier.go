// Package copier is `cp` and `send`: one end lists and sends, and the other plans,
// puts everything together out of sight, and then moves it into place.
package copier

import (
	"context"
	"io"
	"io/fs"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"ibeji/internal/api"
	"ibeji/internal/place"
	"ibeji/internal/transfer"
)

const (
	// maxPath bounds a path from its source, in bytes.
	maxPath = 4000
	// guestMessage is enough to list 80,000 entries, or more.
	guestMessage = 8 << 20
)

// End is this machine's part in one copy.
type End struct {
	Request api.CopyRequest
	Places  *place.Map
	// Guarded has private paths left out, as they are on the machine that another has asked.
	Guarded bool
	// Tidying owns what goes on after the reply.
	Tidying *sync.WaitGroup
	// Done and Total count bytes. Any goroutine may read them.
	Done, Total atomic.Int64
}

// admits reports whether a path inside one of the sources is copied with it.
func (e *End) admits(top, inner place.Place) bool {
	return inner.Class == place.Open || !e.Guarded || e.Request.Private || top.Class == place.Private
}

// Conn is the conversation between the two ends.
type Conn = transfer.Wire[message]

// NewConn starts one over a byte stream, until ctx ends.
func NewConn(ctx context.Context, r io.Reader, w io.Writer, with api.Asker) *Conn {
	if with.Guest() != "" {
		return transfer.NewWireWithin[message](ctx, r, w, guestMessage)
	}
	return transfer.NewWire[message](ctx, r, w)
}

// message has one of its fields set. They come in this order, with the content before the last.
type message struct {
	Listing *listing
	Verdict *verdict
	Kept    *kept
	Outcome *api.Copied
}

// listing is all that the sender has, each folder before its content.
type listing struct {
	Entries                    []entry
	LeftOut, Skipped, Problems api.Some
}

type entry struct {
	// In is the index of its folder, or for a source -1. A source has no Name, since
	// the receiver goes by the request.
	In   int
	Name string
	Mode fs.FileMode
	Size int64
	Time int64
	Link string
}

// verdict says which entries are wanted, and which of those an earlier try has left here.
type verdict struct {
	Wanted []bool
	Held   []held
}

type held struct {
	Entry int
	Hash  string
}

// kept answers Held with the entries that are still right, which are then not sent.
type kept struct{ Entries []int }

// nameOf returns what a source is called where it lands. With none, its content lands.
func nameOf(source api.Raw) string {
	switch name := filepath.Base(string(source)); {
	case name == "." || name == ".." || name == "/" || strings.TrimRight(string(source), "/") == "~":
		return ""
	default:
		return name
	}
}

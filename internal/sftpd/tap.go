package sftpd

import (
	"bufio"
	"context"
	"encoding/binary"
	"io"
	"path"
	"sync"
	"sync/atomic"

	"golang.org/x/crypto/ssh"
)

// From version 3 of the protocol.
const (
	openPacket, readPacket, writePacket, mkdirPacket = 3, 5, 6, 14
	hasSize, hasOwner, hasPerms                      = 1, 2, 4
)

const (
	// tapSize holds any packet with a path that a disk would take.
	tapSize = 8 << 10
	// replySize is as much as one SSH packet takes.
	replySize = 32 << 10
	// maxNotes is more than the requests that the library reads ahead.
	maxNotes = 1024
)

// tap lies between the client and the library, and makes up for two things that it lacks.
//
// The library gives reads and writes to eight workers and all else to a ninth, so a stat,
// a truncation or another write could overtake a write. The tap holds a request back until
// those that it must follow are answered.
//
// The library also drops a new folder's mode, the flags that say where a new file's is, and
// a path's last slash. The tap notes each as it goes by.
type tap struct {
	ctx    context.Context
	source *bufio.Reader
	sink   *bufio.Writer
	home   string
	// unread and unwritten are what remains of the packet in hand, each way.
	unread, unwritten int64
	lastKind          byte
	unanswered        atomic.Int64
	answered          chan struct{}

	mu    sync.Mutex
	notes map[string]dropped
}

// dropped is what the library leaves out of a request.
type dropped struct {
	mode                 uint32
	hasMode, namesFolder bool
}

func newTap(ctx context.Context, source io.Reader, sink io.Writer, home string) *tap {
	return &tap{ctx: ctx, source: bufio.NewReaderSize(source, tapSize), sink: bufio.NewWriterSize(sink, replySize), home: home, answered: make(chan struct{}, 1), notes: map[string]dropped{}}
}

// mayOverlap reports whether the library keeps two requests right when it has both at once.
func mayOverlap(first, second byte) bool {
	return first != writePacket && second != writePacket && (first == readPacket) == (second == readPacket)
}

// Read stops once the session's leave has ended.
func (t *tap) Read(buf []byte) (int, error) {
	if t.unread == 0 {
		if err := t.begin(); err != nil {
			return 0, err
		}
	}
	n, err := t.source.Read(buf[:min(int64(len(buf)), t.unread)])
	if t.unread -= int64(n); t.ctx.Err() != nil {
		return 0, context.Cause(t.ctx)
	}
	return n, err
}

// begin looks at the next request, and returns once it may go on.
func (t *tap) begin() error {
	head, err := t.source.Peek(5)
	if err != nil {
		return err
	}
	kind := head[4]
	t.unread = 4 + int64(binary.BigEndian.Uint32(head))
	for !mayOverlap(t.lastKind, kind) && t.unanswered.Load() > 0 {
		select {
		case <-t.answered:
		case <-t.ctx.Done():
			return context.Cause(t.ctx)
		}
	}
	t.lastKind = kind
	t.unanswered.Add(1)
	if (kind == openPacket || kind == mkdirPacket) && t.unread > 5 && t.unread <= tapSize {
		if packet, err := t.source.Peek(int(t.unread)); err == nil {
			t.note(kind, packet[5:])
		}
	}
	return nil
}

// Write counts the replies. Each starts with a write that holds its length, which waits to travel with the rest.
func (t *tap) Write(data []byte) (int, error) {
	if t.ctx.Err() != nil {
		return 0, context.Cause(t.ctx)
	}
	if t.unwritten == 0 {
		t.unwritten = 4 + int64(binary.BigEndian.Uint32(data))
		if t.unanswered.Add(-1) == 0 {
			select {
			case t.answered <- struct{}{}:
			default:
			}
		}
	}
	n, err := t.sink.Write(data)
	if t.unwritten -= int64(n); t.unwritten == 0 {
		err = t.sink.Flush()
	}
	return n, err
}

// Close leaves the channel open: the exit status has to go first, or scp fails after a good copy.
func (*tap) Close() error { return nil }

func (t *tap) note(kind byte, body []byte) {
	var request struct {
		ID   uint32
		Path string
		Rest []byte `ssh:"rest"`
	}
	if ssh.Unmarshal(body, &request) != nil {
		return
	}
	word := func() (value uint32) {
		if len(request.Rest) >= 4 {
			value, request.Rest = binary.BigEndian.Uint32(request.Rest), request.Rest[4:]
		}
		return value
	}
	if kind == openPacket {
		word()
	}
	flags := word()
	for _, wide := range []uint32{hasSize, hasOwner} {
		if flags&wide != 0 {
			word()
			word()
		}
	}
	if !path.IsAbs(request.Path) {
		request.Path = t.home + "/" + request.Path
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.notes) >= maxNotes {
		clear(t.notes)
	}
	_, last := path.Split(request.Path)
	if noted := (dropped{word() & 0o777, flags&hasPerms != 0, last == "" || last == "."}); noted.hasMode || noted.namesFolder {
		t.notes[path.Clean(request.Path)] = noted
	}
}

// take returns the mode that was asked for with a path, or else the usual one, and whether it was spelled as a folder's.
func (t *tap) take(path string, usual uint32) (mode uint32, namesFolder bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	noted := t.notes[path]
	if delete(t.notes, path); !noted.hasMode {
		return usual, noted.namesFolder
	}
	return noted.mode, noted.namesFolder
}

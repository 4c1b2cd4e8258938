package api

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"io"
	"slices"
	"sync"
)

// A call is a conversation of frames: a kind, a 32-bit length and a payload.
// The same frames run over the API socket and over an SSH channel.
type frameKind byte

const (
	// From the caller.
	headerFrame   frameKind = 'H'
	inputFrame    frameKind = 'I'
	inputEndFrame frameKind = 'Z'
	controlFrame  frameKind = 'C'

	// From the callee. A reply or an error is the last.
	creditFrame frameKind = 'W'
	stdoutFrame frameKind = '1'
	stderrFrame frameKind = '2'
	noticeFrame frameKind = 'N'
	eventFrame  frameKind = 'E'
	replyFrame  frameKind = 'R'
	errorFrame  frameKind = 'X'
)

const (
	// MaxMessage bounds a request, a reply and any one frame.
	MaxMessage = 8 << 20
	// maxOwnReply is for this machine's own daemon, which may list a million files.
	maxOwnReply = 1 << 30
	// maxControl bounds a control, of which a mailbox holds many.
	maxControl = 4 << 10
	// ChunkSize is the most data worth putting in a frame, which then travels as one SSH packet.
	ChunkSize  = 127 << 10
	prefixSize = 5
)

func appendFrame(buf []byte, kind frameKind, payload []byte) []byte {
	buf = append(buf, byte(kind))
	buf = binary.BigEndian.AppendUint32(buf, uint32(len(payload)))
	return append(buf, payload...)
}

var errLongFrame = &Error{Code: Failed, Message: "the answer is larger than a call can carry", Hint: "ask for less at a time"}

// frameReader reuses its buffer: a payload is valid until the next read.
type frameReader struct {
	source  *bufio.Reader
	payload []byte
}

func newFrameReader(source io.Reader) *frameReader {
	return &frameReader{source: bufio.NewReader(source)}
}

// nextSize returns the size of the next payload, or zero if none is coming.
func (r *frameReader) nextSize() int {
	prefix, err := r.source.Peek(prefixSize)
	if err != nil {
		return 0
	}
	return int(binary.BigEndian.Uint32(prefix[1:]))
}

func (r *frameReader) read(limit uint32) (frameKind, []byte, error) {
	var prefix [prefixSize]byte
	if _, err := io.ReadFull(r.source, prefix[:]); err != nil {
		return 0, nil, err
	}
	size := binary.BigEndian.Uint32(prefix[1:])
	if size > limit {
		return 0, nil, errLongFrame
	}
	r.payload = slices.Grow(r.payload[:0], int(size))[:size]
	_, err := io.ReadFull(r.source, r.payload)
	return frameKind(prefix[0]), r.payload, err
}

// frameWriter sends each frame in one write, from any goroutine.
type frameWriter struct {
	mu   sync.Mutex
	sink io.Writer
	buf  []byte
}

func (w *frameWriter) write(kind frameKind, payload []byte) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.buf = appendFrame(w.buf[:0], kind, payload)
	_, err := w.sink.Write(w.buf)
	return err
}

func (w *frameWriter) writeJSON(kind frameKind, value any) error {
	payload, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return w.write(kind, payload)
}

// dataWriter turns writes into frames of one kind.
type dataWriter struct {
	frames *frameWriter
	kind   frameKind
}

func (w dataWriter) Write(data []byte) (int, error) {
	for chunk := range slices.Chunk(data, ChunkSize) {
		if err := w.frames.write(w.kind, chunk); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}

package sftpd

import (
	"bufio"
	"encoding/binary"
	"io"
	"path"
	"sync"

	"golang.org/x/crypto/ssh"
)

// From version 3 of the protocol.
const (
	openPacket, mkdirPacket     = 3, 14
	hasSize, hasOwner, hasPerms = 1, 2, 4
)

const (
	// tapSize holds any packet with a path that a disk would take.
	tapSize = 8 << 10
	// maxModes is more than the requests that the library reads ahead.
	maxModes = 1024
)

// modeTap notes the mode in each request to make a file or a folder, as it goes by. The
// library drops a folder's, and the flags that say where a file's is.
type modeTap struct {
	source *bufio.Reader
	home   string
	// left is what remains of the packet that is being read.
	left int64

	mu    sync.Mutex
	modes map[string]uint32
}

func newModeTap(source io.Reader, home string) *modeTap {
	return &modeTap{source: bufio.NewReaderSize(source, tapSize), home: home, modes: map[string]uint32{}}
}

func (t *modeTap) Read(buf []byte) (int, error) {
	if t.left == 0 {
		head, err := t.source.Peek(5)
		if err != nil {
			return 0, err
		}
		t.left = 4 + int64(binary.BigEndian.Uint32(head))
		if kind := head[4]; (kind == openPacket || kind == mkdirPacket) && t.left > 5 && t.left <= tapSize {
			if packet, err := t.source.Peek(int(t.left)); err == nil {
				t.note(kind, packet[5:])
			}
		}
	}
	n, err := t.source.Read(buf[:min(int64(len(buf)), t.left)])
	t.left -= int64(n)
	return n, err
}

func (t *modeTap) note(kind byte, body []byte) {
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
	if len(t.modes) >= maxModes {
		clear(t.modes)
	}
	if flags&hasPerms != 0 {
		t.modes[path.Clean(request.Path)] = word() & 0o777
	}
}

// take returns the mode that was asked for with a path, or else the usual one.
func (t *modeTap) take(path string, usual uint32) uint32 {
	t.mu.Lock()
	defer t.mu.Unlock()
	mode, asked := t.modes[path]
	if delete(t.modes, path); !asked {
		return usual
	}
	return mode
}

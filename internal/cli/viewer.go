package cli

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"sync/atomic"

	"ibeji/internal/api"
)

const (
	prefixKey, interruptKey   = 0x1d, 0x03
	alternateOn, alternateOff = "\x1b[?1049h", "\x1b[?1049l"
	// plainTerminal undoes what a program may have set, without moving the cursor.
	plainTerminal = "\x1b7\x1b[r\x1b8\x1b[m\x1b[?25h\x1b[?7h\x1b>\x1b[?1l\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1004l\x1b[?1006l\x1b[?2004l"
)

var errLeft = errors.New("the viewer left")

// viewerScreen is stdout, which knows whether the job has left the alternate screen on.
type viewerScreen struct{ alternate bool }

func (s *viewerScreen) Write(data []byte) (int, error) {
	if on, off := bytes.LastIndex(data, []byte(alternateOn)), bytes.LastIndex(data, []byte(alternateOff)); on != off {
		s.alternate = on > off
	}
	return pipeEnd{os.Stdout}.Write(data)
}

func (s *viewerScreen) restore() {
	if s.alternate {
		fmt.Print(alternateOff)
	}
	fmt.Print(plainTerminal)
}

// viewerKeys is what is typed, less what is meant for ibeji.
type viewerKeys struct {
	console           *console
	watching, waiting bool
	yielded           atomic.Bool
}

func (k *viewerKeys) Read(buf []byte) (kept int, err error) {
	n, err := os.Stdin.Read(buf)
	for _, key := range buf[:n] {
		spoken := k.waiting
		switch k.waiting = key == prefixKey && !spoken; {
		case k.waiting:
		case spoken && key == 'd', key == interruptKey && k.yielded.Load():
			k.console.end(errLeft)
		case spoken && (key == 'h' || key == 't') && !k.watching:
			k.console.controls.Post(api.RunControl{HandBack: key == 'h', Take: key == 't'})
		default:
			buf[kept], kept = key, kept+1
		}
	}
	return kept, err
}

package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"

	"ibeji/internal/api"
)

const (
	prefixKey, interruptKey   = 0x1d, 0x03
	alternateOn, alternateOff = "\x1b[?1049h", "\x1b[?1049l"
	// plainKeys has keys sent as bytes again, by xterm and by kitty's protocol. Each screen keeps its own setting.
	plainKeys = "\x1b[>4m\x1b[<99u"
	// plainTerminal undoes what a program may have set, without moving the cursor.
	plainTerminal = "\x1b7" + plainKeys + "\x1b[r\x1b8\x1b[m\x1b[?25h\x1b[?7h\x1b>\x1b[?1l\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1004l\x1b[?1006l\x1b[?2004l"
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
		fmt.Print(plainKeys + alternateOff)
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
	for rest := buf[:n]; len(rest) > 0; {
		key, size := nextKey(rest)
		typed := rest[:size]
		if rest = rest[size:]; key == noKey {
			kept += copy(buf[kept:], typed)
			continue
		}
		spoken := k.waiting
		switch k.waiting = key == prefixKey && !spoken; {
		case k.waiting:
		case spoken && key == 'd', key == interruptKey && k.yielded.Load():
			k.console.end(errLeft)
		case spoken && (key == 'h' || key == 't') && !k.watching:
			k.console.controls.Post(api.RunControl{HandBack: key == 'h', Take: key == 't'})
		default:
			kept += copy(buf[kept:], typed)
		}
	}
	return kept, err
}

// noKey is a key's release, or Ctrl or its like pressed alone.
const noKey = -1

// escapedKey is how a terminal sends a key once a program has asked it to, in kitty's form or xterm's.
var escapedKey = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\x1b\[(?:(\d+)[:\d]*(?:;(\d*)(?::(\d))?[;:\d]*)?u|27;(\d+);(\d+)~)`)
})

// nextKey returns the first key that was typed, as the byte that it would plainly be, and how many bytes it took.
func nextKey(typed []byte) (key, size int) {
	const escape, ctrl, locks, released, firstModifier, lastModifier = 0x1b, 4, 64 | 128, "3", 57441, 57454
	if typed[0] != escape {
		return int(typed[0]), 1
	}
	parts := escapedKey().FindSubmatch(typed)
	if parts == nil {
		return escape, 1
	}
	key, _ = strconv.Atoi(string(parts[1]) + string(parts[5]))
	modifiers, _ := strconv.Atoi(cmp.Or(string(parts[2]), string(parts[4]), "1"))
	switch held := (modifiers - 1) &^ locks; {
	case string(parts[3]) == released || firstModifier <= key && key <= lastModifier:
		key = noKey
	case held == ctrl && '[' <= key && key <= 'z':
		key &= 0x1f
	case held != 0:
		key = escape
	}
	return key, len(parts[0])
}

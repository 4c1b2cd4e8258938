package cli

import (
	"bufio"
	"fmt"
	"os"
	"strings"
	"sync"

	"ibeji/internal/text"
)

// keyboard gives each typed line to the question that is open, and drops the rest.
// A question can be withdrawn, which a plain read could not be.
type keyboard struct {
	mu     sync.Mutex
	answer func(line string)
	closed bool
}

func newKeyboard() *keyboard {
	k := &keyboard{}
	// This lasts as long as the process.
	go func() {
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			k.deliver(strings.ToLower(strings.TrimSpace(lines.Text())), false)
		}
		k.deliver("", true)
	}()
	return k
}

func (k *keyboard) deliver(line string, last bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.closed = last; k.answer != nil {
		k.answer(line)
		k.answer = nil
	}
}

func (k *keyboard) ask(question string, answer func(line string)) {
	k.mu.Lock()
	defer k.mu.Unlock()
	fmt.Fprint(os.Stderr, text.Visible(question))
	if k.answer = answer; k.closed {
		answer("")
	}
}

func (k *keyboard) drop() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.answer = nil
	remark("")
}

// ended reports whether the input has, in which case an empty answer was no person's.
func (k *keyboard) ended() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.closed
}

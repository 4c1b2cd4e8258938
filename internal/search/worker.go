package search

import (
	"fmt"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"ibeji/internal/nofollow"
)

// maxShown is how much of a line is shown, about its first match.
const maxShown = 4 << 10

// worker searches one file after another.
type worker struct {
	*walk
	reader *reader
	// These belong to the file in hand. The lines' text is in held.
	path    string
	lines   []line
	held    []byte
	hasTurn bool
}

func (w *walk) newWorker() *worker {
	own := &worker{walk: w, reader: newReader(w.Query)}
	own.reader.emit = own.take
	return own
}

func (w *worker) search(dir int, name, path string) error {
	w.path = path
	defer w.endFile()
	if w.Names {
		if w.exact.MatchString(name) {
			w.lines = append(w.lines, line{})
		}
		return nil
	}
	file, err := nofollow.Open(dir, name, unix.O_RDONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	return w.reader.read(w.ctx, file)
}

func (w *worker) take(number int, text []byte, isContext bool) (goOn bool) {
	if w.FilesOnly {
		if !isContext {
			w.lines = append(w.lines, line{})
		}
		return isContext
	}
	start := len(w.held)
	w.held = w.appendShown(w.held, text)
	w.lines = append(w.lines, line{number, w.held[start:], isContext})
	return len(w.held)+16*len(w.lines) < sendSize || w.handOver()
}

func (w *worker) handOver() (goOn bool) {
	if !w.hasTurn {
		w.results.turn.Lock()
	}
	goOn = w.results.add(w.path, w.lines)
	w.hasTurn, w.lines, w.held = true, w.lines[:0], w.held[:0]
	return goOn
}

func (w *worker) endFile() {
	if len(w.lines) > 0 {
		w.handOver()
	}
	if w.hasTurn {
		w.hasTurn = false
		w.results.turn.Unlock()
	}
}

// appendShown cuts a long line down to the part about its first match, and marks each cut.
func (q *Query) appendShown(to, text []byte) []byte {
	width := maxShown
	if q.Width > 0 {
		width = min(q.Width, maxShown)
	}
	if len(text) <= width {
		return append(to, text...)
	}
	start := 0
	if match := q.exact.FindIndex(text); match != nil {
		start = min(max(0, match[0]-width/4), len(text)-width)
	}
	boundary := func(i int) int {
		for n := 1; n < utf8.UTFMax && i > 0 && i < len(text) && !utf8.RuneStart(text[i]); n++ {
			i--
		}
		return i
	}
	start, end := boundary(start), boundary(start+width)
	if start > 0 {
		to = fmt.Appendf(to, "[%d bytes cut]", start)
	}
	if to = append(to, text[start:end]...); end < len(text) {
		to = fmt.Appendf(to, "[%d bytes cut]", len(text)-end)
	}
	return to
}

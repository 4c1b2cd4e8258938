package search

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math"
	"slices"

	"golang.org/x/text/encoding/unicode"
)

const (
	readSize = 128 << 10
	// maxHeld bounds one line with its context.
	maxHeld = 32 << 20
)

var (
	errBinary   = errors.New("it is binary")
	errLongLine = errors.New("it has a line of more than 32 MiB")
	newline     = []byte{'\n'}
)

// reader finds the lines of one file after another. It is for one goroutine.
type reader struct {
	*Query
	automaton *automaton
	buf       []byte
	// ahead has where each needle is next.
	ahead []int

	// emit is given each line that is shown, and says whether to go on.
	emit func(number int, text []byte, isContext bool) bool
	// The line at buf[counted] has this number. Those before buf[shown] are done with.
	number, counted, shown int
	// trailing is how many lines of context the last match is still owed.
	trailing int
}

func newReader(q *Query) *reader {
	return &reader{Query: q, automaton: newAutomaton(q.program), buf: make([]byte, 0, readSize), ahead: make([]int, len(q.needles))}
}

// read goes through a file a buffer at a time. A NUL ends it, as binary.
func (r *reader) read(ctx context.Context, file io.ReaderAt) error {
	r.buf, r.number, r.counted, r.shown, r.trailing = r.buf[:0], 1, 0, 0, 0
	var source io.Reader = io.NewSectionReader(file, 0, math.MaxInt64)
	for searched, first := 0, true; ; first = false {
		held := len(r.buf)
		over, err := r.fill(source)
		if first && (bytes.HasPrefix(r.buf, []byte("\xff\xfe")) || bytes.HasPrefix(r.buf, []byte("\xfe\xff"))) {
			r.buf, source = r.buf[:0], unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewDecoder().Reader(io.NewSectionReader(file, 0, math.MaxInt64))
			over, err = r.fill(source)
		} else if first && bytes.HasPrefix(r.buf, []byte("\ufeff")) {
			r.buf = slices.Delete(r.buf, 0, len("\ufeff"))
		}
		if err != nil {
			return err
		} else if bytes.IndexByte(r.buf[held:], 0) >= 0 {
			return errBinary
		}
		if over && len(r.buf) > 0 && !bytes.HasSuffix(r.buf, newline) {
			r.buf = append(r.buf, '\n')
		}
		whole := bytes.LastIndexByte(r.buf, '\n') + 1
		if !r.search(r.buf[:whole], searched) || over || ctx.Err() != nil {
			return nil
		}
		searched = r.drop(whole)
	}
}

func (r *reader) fill(source io.Reader) (over bool, err error) {
	if len(r.buf) > maxHeld {
		return true, errLongLine
	}
	r.buf = slices.Grow(r.buf, max(len(r.buf), readSize/2))
	room := r.buf[len(r.buf):min(cap(r.buf), 2*len(r.buf)+readSize)]
	n, err := io.ReadFull(source, room)
	if r.buf = r.buf[:len(r.buf)+n]; err == io.EOF || err == io.ErrUnexpectedEOF {
		return true, nil
	}
	return false, err
}

// drop forgets the lines that have been searched, but for those that may yet be context.
// It returns where searching goes on.
func (r *reader) drop(searched int) int {
	keep := r.back(r.buf, searched)
	r.numberAt(r.buf, keep)
	r.buf, r.counted, r.shown = slices.Delete(r.buf, 0, keep), 0, 0
	return searched - keep
}

// back returns the start of the context before a line.
func (r *reader) back(data []byte, start int) int {
	for n := 0; n < r.Context && start > r.shown; n++ {
		start = bytes.LastIndexByte(data[:start-1], '\n') + 1
	}
	return start
}

func (r *reader) numberAt(data []byte, start int) int {
	r.number, r.counted = r.number+bytes.Count(data[r.counted:start], newline), start
	return r.number
}

// search shows what matches in whole lines, and reports whether to go on.
func (r *reader) search(data []byte, from int) bool {
	for i := range r.ahead {
		r.ahead[i] = -1
	}
	for {
		start := r.nextMatch(data, from)
		for ; r.trailing > 0 && r.shown < start; r.trailing-- {
			if !r.show(data, true) {
				return false
			}
		}
		if start == len(data) {
			return true
		}
		for r.shown = r.back(data, start); r.shown <= start; {
			if !r.show(data, r.shown < start) {
				return false
			}
		}
		from, r.trailing = r.shown, r.Context
	}
}

// show emits the line at r.shown.
func (r *reader) show(data []byte, isContext bool) bool {
	start := r.shown
	r.shown = endOfLine(data, start)
	return r.emit(r.numberAt(data, start), withoutEnding(data[start:r.shown]), isContext)
}

func endOfLine(data []byte, position int) int {
	return position + bytes.IndexByte(data[position:], '\n') + 1
}

func withoutEnding(line []byte) []byte {
	return bytes.TrimSuffix(line[:len(line)-1], []byte{'\r'})
}

// nextMatch returns the start of the next line that matches, or else len(data).
func (r *reader) nextMatch(data []byte, from int) int {
	for from < len(data) {
		to := len(data)
		if len(r.needles) > 0 {
			position := r.nextNeedle(data, from)
			if position == len(data) {
				break
			}
			from, to = from+bytes.LastIndexByte(data[from:position], '\n')+1, endOfLine(data, position)
		}
		if i, sure := r.automaton.find(data[from:to]); i >= 0 {
			start := from + bytes.LastIndexByte(data[from:from+i], '\n') + 1
			if to = endOfLine(data, from+i); sure || r.exact.Match(withoutEnding(data[start:to])) {
				return start
			}
		}
		from = to
	}
	return len(data)
}

func (r *reader) nextNeedle(data []byte, from int) int {
	for i := range r.needles {
		if r.ahead[i] < from {
			r.ahead[i] = r.needles[i].next(data, from)
		}
	}
	return slices.Min(r.ahead)
}

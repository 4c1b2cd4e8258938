package search

import (
	"encoding/binary"
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// What the table holds in place of a next state.
const (
	unbuilt int32 = -1 - iota
	matched
	// unsure is for a byte that the automaton leaves to package regexp.
	unsure
)

// maxStates bounds the table, at a kilobyte for each, and maxWaiting the instructions that they list together.
const maxStates, maxWaiting = 2000, 1 << 19

// automaton says which lines match at one step for each byte, where package regexp
// takes dozens. It knows only ASCII, builds its states as they are met, and is for one goroutine.
type automaton struct {
	program *syntax.Prog
	// table has 256 entries for each state, and a state is the index of its first.
	table   []int32
	states  []state
	known   map[string]int32
	waiting int
}

// state is the instructions that are waiting, and a byte of the kind that came last.
type state struct {
	waiting []uint32
	last    rune
}

func newAutomaton(program *syntax.Prog) *automaton {
	a := &automaton{program: program}
	a.reset()
	return a
}

// reset leaves the state at the start of a line, which is state 0.
func (a *automaton) reset() {
	a.table, a.states, a.known, a.waiting = a.table[:0], nil, map[string]int32{}, 0
	a.intern(state{last: -1})
}

func (a *automaton) intern(s state) int32 {
	key := []byte{byte(s.last)}
	for _, pc := range s.waiting {
		key = binary.AppendUvarint(key, uint64(pc))
	}
	id, known := a.known[string(key)]
	if !known {
		id = int32(len(a.table))
		a.known[string(key)], a.states, a.waiting = id, append(a.states, s), a.waiting+len(s.waiting)
		a.table = append(a.table, slices.Repeat([]int32{unbuilt}, 256)...)
	}
	return id
}

// find returns a position in the first line that matches or may match, or else -1.
// data is whole lines, each with its newline.
func (a *automaton) find(data []byte) (position int, sure bool) {
	table, now := a.table, int32(0)
	for i, b := range data {
		next := table[int(now)+int(b)]
		if next >= 0 {
			now = next
			continue
		}
		if b == '\r' && data[i+1] == '\n' {
			// The line ends here. Its newline then reads as an empty line, which must not count as a match.
			if next = a.step(now, '\n'); next != matched && a.step(0, '\n') == matched {
				next = unsure
			}
		} else {
			next = a.step(now, b)
		}
		if next < 0 {
			return i, next == matched
		}
		table, now = a.table, next
	}
	return -1, false
}

func (a *automaton) step(from int32, b byte) int32 {
	switch next := a.table[int(from)+int(b)]; {
	case next != unbuilt:
		return next
	case b >= utf8.RuneSelf || b == '\r':
		return unsure
	case (len(a.states) >= maxStates || a.waiting >= maxWaiting) && from != 0:
		a.reset()
		return unsure
	}
	next := a.build(a.states[from/256], b)
	a.table[int(from)+int(b)] = next
	return next
}

func (a *automaton) build(from state, b byte) int32 {
	letter, to := rune(b), state{last: ' '}
	if b == '\n' {
		letter = -1
	} else if syntax.IsWordChar(letter) {
		to.last = 'a'
	}
	context, seen := syntax.EmptyOpContext(from.last, letter), make([]bool, len(a.program.Inst))
	// A match can start anywhere.
	for pending := append(slices.Clone(from.waiting), uint32(a.program.Start)); len(pending) > 0; {
		pc := pending[len(pending)-1]
		if pending = pending[:len(pending)-1]; seen[pc] {
			continue
		}
		seen[pc] = true
		switch inst := &a.program.Inst[pc]; inst.Op {
		case syntax.InstMatch:
			return matched
		case syntax.InstFail:
		case syntax.InstAlt, syntax.InstAltMatch:
			pending = append(pending, inst.Out, inst.Arg)
		case syntax.InstCapture, syntax.InstNop:
			pending = append(pending, inst.Out)
		case syntax.InstEmptyWidth:
			if syntax.EmptyOp(inst.Arg)&^context == 0 {
				pending = append(pending, inst.Out)
			}
		default:
			if inst.MatchRune(letter) {
				to.waiting = append(to.waiting, inst.Out)
			}
		}
	}
	if b == '\n' {
		return 0
	}
	slices.Sort(to.waiting)
	to.waiting = slices.Compact(to.waiting)
	return a.intern(to)
}

package search

import (
	"bytes"
	"math"
	"regexp/syntax"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxCost is where looking for needles becomes slower than reading every byte.
const maxCost = 0.12

// needle is text of which a line has to hold one to match. It is looked for by its
// rarest byte, since that search is the processor's fastest.
type needle struct {
	// text is in lower case if it folds.
	text  []byte
	folds bool
	// anchor is the byte at text[at], in one of its cases.
	anchor byte
	at     int
	cost   float64
}

// byRank is the common bytes of source code and prose, the commonest first.
const byRank = " etrnasio\tlcu,0dp.fm()_xg/1h\"=vbAS:TyE2R{}CI-wk3DN4P6MOL8F*5;V[]'BU79G"

// frequency is a guess at the share of text that a byte makes up.
func frequency(b byte) float64 {
	if rank := strings.IndexByte(byRank, b); rank >= 0 {
		return 0.1 * math.Pow(0.93, 1.6*math.Pow(float64(rank), 0.85))
	} else if b >= 0xC0 {
		// In a script that has it at all, each letter starts with one of a few such bytes.
		return 0.02
	}
	return 0.001
}

// needlesOf returns the cheapest needles that cover every match, or none.
func needlesOf(re *syntax.Regexp) (best []needle) {
	switch {
	case re.Op == syntax.OpLiteral:
		return literalNeedles(re.Rune, re.Flags&syntax.FoldCase != 0)
	case re.Op == syntax.OpCapture, re.Op == syntax.OpPlus, re.Op == syntax.OpRepeat && re.Min > 0:
		return needlesOf(re.Sub[0])
	case re.Op == syntax.OpConcat:
		for _, part := range re.Sub {
			best = cheaper(best, needlesOf(part))
		}
	case re.Op == syntax.OpAlternate:
		for _, choice := range re.Sub {
			own := needlesOf(choice)
			if own == nil {
				return nil
			}
			best = append(best, own...)
		}
	}
	return best
}

func cheaper(a, b []needle) []needle {
	if costOf(b) < costOf(a) {
		return b
	}
	return a
}

func costOf(needles []needle) (total float64) {
	if len(needles) == 0 {
		return math.Inf(1)
	}
	for _, each := range needles {
		total += each.cost
	}
	return total
}

// literalNeedles takes the best run of letters whose bytes are known.
func literalNeedles(letters []rune, folds bool) (best []needle) {
	unknown := func(r rune) bool {
		return r == utf8.RuneError || folds && r > unicode.MaxASCII && unicode.SimpleFold(r) != r
	}
	for run := range strings.FieldsFuncSeq(string(letters), unknown) {
		text := []byte(run)
		if folds {
			text = bytes.ToLower(text)
		}
		const pass, lineRead = 0.002, 10
		// The more there is to it, the more seldom is a whole line read for nothing.
		whole := 1.0
		for _, b := range text {
			whole *= min(1, 4*frequency(b))
		}
		for at, b := range text {
			anchors := []byte{b}
			if folds && (b == 'k' || b == 's') {
				// Each has a third case, outside ASCII.
				continue
			} else if folds && b >= 'a' && b <= 'z' {
				anchors = append(anchors, b-'a'+'A')
			}
			var these []needle
			for _, anchor := range anchors {
				these = append(these, needle{text, folds, anchor, at, pass + frequency(anchor) + lineRead*whole})
			}
			best = cheaper(best, these)
		}
	}
	return best
}

// next returns where the needle may next be, from a position on, or else len(data).
func (n *needle) next(data []byte, from int) int {
	for {
		i := bytes.IndexByte(data[from:], n.anchor)
		if i < 0 {
			return len(data)
		}
		if from += i + 1; n.fits(data, from-1, 1) && n.fits(data, from-1, -1) {
			return from - 1
		}
	}
}

// fits compares outward from the anchor, in one direction.
func (n *needle) fits(data []byte, anchor, step int) bool {
	for i, j := n.at+step, anchor+step; uint(i) < uint(len(n.text)); i, j = i+step, j+step {
		if uint(j) >= uint(len(data)) {
			return false
		}
		if b, want := data[j], n.text[i]; b != want && (!n.folds || b|0x20 != want) {
			// Past a letter's other case outside ASCII, the two are out of step.
			return n.folds && b >= utf8.RuneSelf
		}
	}
	return true
}

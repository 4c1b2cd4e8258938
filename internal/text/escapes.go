package text

import (
	"regexp"
	"sync"

	"github.com/charmbracelet/x/ansi"
)

var controlString = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("\x1b[\\]PX^_][^\a\x1b]*(\a|\x1b\\\\)") })

// WithoutEscapes removes a terminal's escape sequences. Titles and their like go first,
// since package ansi takes part of a character, such as ✳, for the end of one.
func WithoutEscapes(s string) string { return ansi.Strip(controlString().ReplaceAllString(s, "")) }

package api

import (
	"bytes"
	"fmt"
	"strconv"
)

// SearchRequest searches files. Its output is what MatchReader reads.
type SearchRequest struct {
	PathRequest
	// Pattern is in RE2's syntax, unless it is Literal.
	Pattern    Raw  `json:"pattern"`
	Literal    bool `json:"literal,omitempty"`
	IgnoreCase bool `json:"ignore_case,omitempty"`
	// Names matches the pattern against files' names, and reads none.
	Names bool `json:"names,omitempty"`
	// Globs pick files, or with "!" leave them out. The last that matches counts.
	Globs     []string `json:"globs,omitempty"`
	FilesOnly bool     `json:"files_only,omitempty"`
	Context   int      `json:"context,omitempty"`
	Hidden    bool     `json:"hidden,omitempty"`
	NoIgnore  bool     `json:"no_ignore,omitempty"`
	Private   bool     `json:"private,omitempty"`
	// Limit bounds the matches. Zero means none.
	Limit int `json:"limit,omitempty"`
	// Width, if set, cuts long lines shorter than usual: to this many bytes about the match.
	Width int `json:"width,omitempty"`
}

// Describe implements Describer. The pattern may be the very secret that is looked for.
func (r SearchRequest) Describe() string { return string(r.Path) }

// Searched ends a search.
type Searched struct {
	Matches int `json:"matches"`
	// Cut is set if there were more than the limit.
	Cut bool `json:"cut,omitempty"`
	// LeftOut are the private paths, and Problems those that could not be searched.
	LeftOut  Some `json:"left_out,omitzero"`
	Problems Some `json:"problems,omitzero"`
}

// Describe implements Describer.
func (s Searched) Describe() string { return fmt.Sprint(s.Matches, " found") }

// Match is one line of a search's result.
type Match struct {
	// Path starts from the folder searched. It is empty if that was a file.
	Path Raw `json:"path"`
	// Line is zero where only the file is meant.
	Line    int  `json:"line,omitempty"`
	Text    Raw  `json:"text,omitempty"`
	Context bool `json:"context,omitempty"`
}

// AppendMatch writes a match as PATH, a NUL, LINE, ":" or for context "-", TEXT and a
// newline. JSON would cost more than the search.
func AppendMatch(to []byte, path string, line int, context bool, text []byte) []byte {
	to = strconv.AppendInt(append(append(to, path...), 0), int64(line), 10)
	if context {
		to = append(to, '-')
	} else {
		to = append(to, ':')
	}
	return append(append(to, text...), '\n')
}

// maxMatch is far more than a path and what is shown of a line.
const maxMatch = 1 << 20

// MatchReader is given a search's output, and hands over each match.
type MatchReader struct {
	Take    func(Match)
	pending []byte
}

func (r *MatchReader) Write(data []byte) (int, error) {
	r.pending = append(r.pending, data...)
	rest := r.pending
	for {
		path, after, _ := bytes.Cut(rest, []byte{0})
		line, next, whole := bytes.Cut(after, []byte{'\n'})
		if !whole && len(rest) > maxMatch {
			return 0, Errorf(Failed, "the other machine sent a match of more than 1 MiB").Hintf("check that both machines run the same ibeji")
		} else if !whole {
			r.pending = append(r.pending[:0], rest...)
			return len(data), nil
		}
		if mark := bytes.IndexAny(line, ":-"); mark >= 0 {
			number, _ := strconv.Atoi(string(line[:mark]))
			r.Take(Match{Path: Raw(path), Line: number, Text: Raw(line[mark+1:]), Context: line[mark] == '-'})
		}
		rest = next
	}
}

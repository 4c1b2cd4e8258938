package api

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// PathRequest names a path on the device. "~/x" and "x" start from its home.
type PathRequest struct {
	Path Raw `json:"path"`
	// InSync waits for the space that holds the path, if one does: first, and again after a change.
	InSync bool `json:"in_sync,omitempty"`
}

// Describe implements Describer.
func (r PathRequest) Describe() string { return string(r.Path) }

// ReadRequest reads a file, from its start unless Offset or Line is set.
type ReadRequest struct {
	PathRequest
	// Offset counts bytes, from the end if it is negative. Line counts on from there, from 1.
	Offset int64 `json:"offset,omitempty"`
	Line   int   `json:"line,omitempty"`
	// Limit bounds the bytes. Zero means none.
	Limit int64 `json:"limit,omitempty"`
}

// Extent says where in a file a read began.
type Extent struct {
	Offset int64 `json:"offset"`
	Size   int64 `json:"size"`
}

// WriteRequest makes or replaces a file, and makes its folders.
type WriteRequest struct {
	PathRequest
	Content Raw `json:"content"`
}

// EditRequest replaces text in a file. Unless All is set, Old has to be there just once.
type EditRequest struct {
	PathRequest
	Old string `json:"old"`
	New string `json:"new"`
	All bool   `json:"all,omitempty"`
}

// Written ends a write or an edit.
type Written struct {
	Path Raw `json:"path"`
	Size int `json:"size"`
	// Replaced counts an edit's places, or is 1 if a write replaced a file.
	Replaced int `json:"replaced"`
}

// Describe implements Describer.
func (w Written) Describe() string { return fmt.Sprint(w.Size, " bytes") }

// FileInfo is one entry of a listing. The events of List are arrays of them, in order of name.
type FileInfo struct {
	Name Raw `json:"name"`
	// Type is "file", "dir", "link" or "special".
	Type string `json:"type"`
	// Mode is as ls shows it.
	Mode     string    `json:"mode"`
	Size     int64     `json:"size"`
	Modified time.Time `json:"modified"`
	Target   Raw       `json:"target,omitempty"`
	Private  bool      `json:"private,omitempty"`
}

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

// Some is the first few of a number of things.
type Some struct {
	First []Raw `json:"first"`
	Count int   `json:"count"`
}

// Add counts one more.
func (s *Some) Add(item string) {
	const shown = 20
	if s.Count++; len(s.First) < shown {
		s.First = append(s.First, Raw(item))
	}
}

// Brief returns it with only the first three named.
func (s Some) Brief() Some { return Some{s.First[:min(len(s.First), 3)], s.Count} }

func (s Some) String() string {
	listed := strings.Join(Strings[string](s.First), ", ")
	if more := s.Count - len(s.First); more > 0 {
		return fmt.Sprintf("%s and %d more", listed, more)
	}
	return listed
}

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

// MaxSources bounds the paths that a copy names, in bytes. It keeps well inside one SSH packet.
const MaxSources = 128 << 10

// ErrManySources refuses more.
var ErrManySources = &Error{Code: Usage, Message: "the request names more than 128 KiB of paths", Hint: "name their folder, or fewer at a time"}

// CopyRequest copies files between this machine and the twin. Its events are Progress.
type CopyRequest struct {
	// Sources are on this machine and Destination is on the twin or, with Download, the
	// reverse. A path here is absolute. A last "/" or "/." means what it does to cp.
	Sources     []Raw `json:"sources"`
	Destination Raw   `json:"destination,omitempty"`
	Download    bool  `json:"download,omitempty"`
	// Device, if set, stands in for the twin.
	Device    string `json:"device,omitempty"`
	Recursive bool   `json:"recursive,omitempty"`
	// Private takes in the paths that are private on the twin.
	Private bool `json:"private,omitempty"`
	// OpenHere keeps this machine's private paths out of it, as the twin's are.
	OpenHere bool `json:"open_here,omitempty"`
	// Inbox stands in for Destination, and has each source take a name that is free.
	Inbox bool `json:"inbox,omitempty"`
}

// Describe implements Describer.
func (r CopyRequest) Describe() string {
	var sources Some
	for _, source := range r.Sources {
		sources.Add(string(source))
	}
	if r.Inbox {
		return sources.String() + " to the inbox"
	}
	return sources.String() + " to " + string(r.Destination)
}

// Progress is how far a copy has come, in bytes.
type Progress struct {
	Done  int64 `json:"done"`
	Total int64 `json:"total"`
}

// Copied ends a copy.
type Copied struct {
	// Device is where the files now are, and Landed the path there of each source.
	Device   string `json:"device"`
	Landed   []Raw  `json:"landed"`
	Files    int    `json:"files"`
	Bytes    int64  `json:"bytes"`
	Replaced int    `json:"replaced"`
	// LeftOut are the private paths, and Skipped what no copy takes: sockets, FIFOs, devices and ibeji's state.
	LeftOut Some `json:"left_out,omitzero"`
	Skipped Some `json:"skipped,omitzero"`
}

// Describe implements Describer.
func (c Copied) Describe() string { return fmt.Sprintf("%d files, %d bytes", c.Files, c.Bytes) }

package api

import (
	"fmt"
	"time"

	"ibeji/internal/text"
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
	listed := text.List(s.First, ", ")
	if more := s.Count - len(s.First); more > 0 {
		return fmt.Sprintf("%s and %d more", listed, more)
	}
	return listed
}

// Package trace records every request, decision and outcome, in bounded space.
package trace

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"ibeji/internal/api"
	"ibeji/internal/text"
)

const (
	version = 1
	// The trace takes at most (olderFiles + 1) × fileMegabytes on disk.
	fileMegabytes = 8
	olderFiles    = 3
	maxText       = 2048
)

// line is an entry as it is stored. Lines carry their own version, since one
// file can span an upgrade.
type line struct {
	Version int `json:"version"`
	api.Entry
}

// failedMark spares a search for errors the decoding of every other line.
var failedMark = []byte(`"failed":true`)

// Log is the trace of one machine.
type Log struct {
	folder  string
	publish func(api.Event)

	mu   sync.Mutex
	file *Rolling
}

// Open starts appending to the trace in folder. publish must not wait.
func Open(folder string, publish func(api.Event)) (*Log, error) {
	file := &Rolling{Path: filepath.Join(folder, "trace.jsonl"), MaxBytes: fileMegabytes << 20, Older: olderFiles}
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, err
	}
	if endsMidLine(file.Path) {
		_, _ = file.Write([]byte("\n"))
	}
	return &Log{folder: folder, publish: publish, file: file}, nil
}

// endsMidLine finds a line that a crash cut short, which would spoil the next.
func endsMidLine(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	last := []byte{'\n'}
	if size, err := file.Seek(0, io.SeekEnd); err == nil && size > 0 {
		_, _ = file.ReadAt(last, size-1)
	}
	return last[0] != '\n'
}

// Close closes the file.
func (l *Log) Close() error { return l.file.Close() }

// Clean returns text as the trace may hold it: without secrets, and short.
func Clean(s string) string {
	// The first cut bounds the work, and is far enough out to split no secret
	// that the second would keep.
	return text.Shorten(redact(text.Shorten(s, 8*maxText)), maxText)
}

// Record stamps and appends an entry whose text has been through Clean. A trace
// that cannot be written does not stop the work.
func (l *Log) Record(entry api.Entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	entry.Time = time.Now()
	if err := json.NewEncoder(l.file).Encode(line{version, entry}); err != nil {
		slog.Warn("writing the trace", "error", err)
	}
	l.publish(api.Event{Kind: api.Traced, Entry: &entry})
}

// Wants reports whether an entry is of the kind that a request selects.
func Wants(request api.TraceRequest, entry api.Entry) bool {
	return entry.Failed || !request.Errors
}

// Read returns the stored entries that a request selects, oldest first.
func (l *Log) Read(request api.TraceRequest) ([]api.Entry, error) {
	// Older files carry their time in their names, and sort before the current one.
	names, err := fs.Glob(os.DirFS(l.folder), "trace*.jsonl")
	if err != nil {
		return nil, err
	}
	var newestFirst []api.Entry
	oldest := time.Now().Add(-time.Duration(request.Since))
files:
	for _, name := range slices.Backward(names) {
		content, err := os.ReadFile(filepath.Join(l.folder, name))
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			return nil, err
		}
		for _, encoded := range slices.Backward(bytes.Split(content, []byte("\n"))) {
			var stored line
			if request.Errors && !bytes.Contains(encoded, failedMark) || json.Unmarshal(encoded, &stored) != nil || stored.Version != version {
				continue
			}
			if request.Since > 0 && stored.Time.Before(oldest) || request.Last > 0 && len(newestFirst) == request.Last {
				break files
			}
			if Wants(request, stored.Entry) {
				newestFirst = append(newestFirst, stored.Entry)
			}
		}
	}
	slices.Reverse(newestFirst)
	return newestFirst, nil
}

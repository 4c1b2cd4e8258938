package mcp

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"ibeji/internal/api"
)

// headSize is the start's share of a reply that cannot hold all. The end, where errors are, gets the rest.
const headSize = pageSize / 4

// errEnough ends a call that has brought what it was made for.
var errEnough = errors.New("enough")

// output keeps the start and the end of what a job prints, both streams together.
type output struct {
	job string
	// paging keeps only the start, and ends the call once that is full. until ends it once it is printed.
	paging bool
	until  string

	// head begins at the offset start, and tail ends at end. written is all that the job is known to have printed.
	head, tail          []byte
	start, end, written int64
	// reached is set once the job has been heard from.
	reached bool
	// stopped says why ibeji ended it, if it did.
	stopped *api.Error
}

func (o *output) streams() api.Streams {
	return api.Streams{Stdout: o, Stderr: o, Event: api.OnEvent(func(event api.JobEvent) error {
		if o.reached, o.written = true, event.Written; len(o.head) == 0 {
			o.start, o.end = event.Offset, event.Offset
		} else if event.Offset > o.end {
			o.tail, o.end = nil, event.Offset
		}
		return nil
	})}
}

func (o *output) Write(data []byte) (int, error) {
	if o.end == o.start+int64(len(o.head)) {
		o.head = append(o.head, data[:min(len(data), pageSize+1-len(o.head))]...)
	}
	// Colours can come between its letters.
	searched := max(len(o.tail)-len(o.until)-256, 0)
	o.tail, o.end = append(o.tail, data...), o.end+int64(len(data))
	found := o.until != "" && strings.Contains(render(o.tail[searched:]).text, o.until)
	if len(o.tail) > 8*pageSize {
		o.tail = append(o.tail[:0], o.tail[len(o.tail)-pageSize:]...)
	}
	if found || o.paging && len(o.head) > pageSize {
		return len(data), errEnough
	}
	return len(data), nil
}

// show returns the output for a reply, and the offset at which the next goes on. more is set if the job may print more.
func (o *output) show(more bool) (shown string, next int64) {
	first := firstPage(o.head, more, pageSize)
	next = o.start + int64(first.size)
	whole := o.end == o.start+int64(len(o.head)) && first.size >= len(wholeCharacters(o.head))
	pages, shown := []page{first}, first.text
	switch {
	case whole:
	case o.paging:
		shown = endLine(shown) + fmt.Sprintf("[more follows, of %d bytes in all: call again with offset %d]\n", max(o.written, o.end), next)
	default:
		first = firstPage(o.head, true, headSize)
		from := o.start + int64(first.size)
		rest := o.tail[max(int64(len(o.tail))-(o.end-from), 0):]
		if next = o.end; more {
			complete := wholeCharacters(rest)
			rest, next = complete, next-int64(len(rest)-len(complete))
		}
		last := lastPage(rest, pageSize-headSize)
		pages = []page{first, last}
		shown = endLine(first.text) + fmt.Sprintf("[%d bytes left out: read_job with job %q and offset %d reads on from here]\n", next-from-int64(last.size), o.job, from) + last.text
	}
	return overprint(shown) + outputRemark(pages, o.head), next
}

// overprint keeps the last state of each line that was drawn again and again, as a progress bar is.
func overprint(output string) string {
	lines := strings.Split(output, "\n")
	for i, line := range lines {
		line = strings.TrimRight(line, "\r")
		lines[i] = line[strings.LastIndexByte(line, '\r')+1:]
	}
	return strings.Join(lines, "\n")
}

func outputRemark(pages []page, start []byte) string {
	if slices.ContainsFunc(pages, func(p page) bool { return p.binary > 0 }) {
		return fmt.Sprintf("\n[binary data (%s) is not shown: have commands write it to a file]", kindOf(start))
	} else if slices.ContainsFunc(pages, func(p page) bool { return p.spelled }) {
		return "\n[" + spelledRemark + "]"
	}
	return ""
}

// kindOf names data that is not UTF-8 text.
func kindOf(data []byte) string {
	if kind := http.DetectContentType(data); kind != "text/plain; charset=utf-8" {
		return kind
	}
	return "of no known kind, or text in an old encoding"
}

func endLine(s string) string { return strings.TrimSuffix(s, "\n") + "\n" }

package search

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"ibeji/internal/api"
)

const (
	// Results go out once this much has gathered, or after this long.
	sendSize = 32 << 10
	sendTime = 20 * time.Millisecond
)

var errEnough = errors.New("the limit is reached")

// results gathers what the workers find.
type results struct {
	limit int
	out   io.Writer
	stop  context.CancelCauseFunc
	// turn is held from a file's first line to its last, which keeps them together.
	turn sync.Mutex

	mu       sync.Mutex
	found    api.Searched
	gathered []byte
	due      *time.Timer
}

func newResults(q *Query, out io.Writer, stop context.CancelCauseFunc) *results {
	r := &results{limit: q.Limit, out: out, stop: stop}
	r.due = time.AfterFunc(time.Hour, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.send()
	})
	return r
}

func (r *results) count(among *api.Some, path string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	among.Add(path)
}

// add reports whether there is room for more.
func (r *results) add(path string, lines []line) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.gathered) == 0 {
		r.due.Reset(sendTime)
	}
	for _, each := range lines {
		if !each.isContext && r.found.Matches == r.limit && r.limit > 0 {
			r.found.Cut = true
			r.stop(errEnough)
		}
		if r.found.Cut {
			return false
		} else if !each.isContext {
			r.found.Matches++
		}
		r.gathered = api.AppendMatch(r.gathered, path, each.number, each.isContext, each.text)
	}
	if len(r.gathered) >= sendSize {
		r.send()
	}
	return true
}

func (r *results) send() {
	if len(r.gathered) == 0 {
		return
	}
	if _, err := r.out.Write(r.gathered); err != nil {
		r.stop(api.ErrCallerLeft)
	}
	r.gathered = r.gathered[:0]
}

func (r *results) finish() api.Searched {
	r.due.Stop()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.send()
	return r.found
}

type line struct {
	number    int
	text      []byte
	isContext bool
}

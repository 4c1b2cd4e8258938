package sync

import (
	"time"

	"ibeji/sync/folder"
)

// longestRest bounds the pause after work that a stream of events keeps causing.
const longestRest = 2 * time.Second

// pacer keeps a file that never stops changing from taking a whole core.
type pacer struct{ rest <-chan time.Time }

// restAfter holds off events for as long as the work that began then took.
func (p *pacer) restAfter(began time.Time) {
	if took := time.Since(began); took > 10*time.Millisecond {
		p.rest = time.After(min(took, longestRest))
	}
}

// events returns the folder's signal, or nil while resting.
func (p *pacer) events(f *folder.Folder) <-chan struct{} {
	if p.rest != nil {
		return nil
	}
	return f.Changed()
}

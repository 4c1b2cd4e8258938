// Package hints adapts syncthing/notify, which is how macOS's FSEvents are read.
// They can come late or not at all, so they only say where to look first. It is
// a package of its own because importing the library starts its goroutines.
package hints

import (
	"path/filepath"
	"strings"

	"github.com/syncthing/notify"

	"ibeji/sync/watch"
)

type source struct {
	events chan notify.EventInfo
	stop   chan struct{}
	done   chan struct{}
}

// Open is a watch.Opener.
func Open(root, _ string, to *watch.Watcher) (watch.Source, error) {
	s := &source{events: make(chan notify.EventInfo, 1024), stop: make(chan struct{}), done: make(chan struct{})}
	if err := notify.Watch(filepath.Join(root, "..."), s.events, notify.All|extraEvents); err != nil {
		notify.Stop(s.events)
		return nil, err
	}
	go func() {
		defer close(s.done)
		for {
			select {
			case <-s.stop:
				return
			case event := <-s.events:
				// The library drops events without a word once the channel is full.
				path, inside := strings.CutPrefix(event.Path(), root+"/")
				if !inside || len(s.events) >= cap(s.events)-1 {
					path = ""
				}
				to.Report(path, event.Event() == notify.Remove)
			}
		}
	}()
	return s, nil
}

func (*source) Add(string, uint64, bool) error { return nil }
func (*source) Remove(string)                  {}
func (*source) Prove() bool                    { return false }

func (s *source) Close() {
	notify.Stop(s.events)
	close(s.stop)
	<-s.done
}

package space

import (
	"fmt"
	"io/fs"
	"sync"

	"ibeji/internal/api"
	"ibeji/internal/text"
	"ibeji/internal/trace"
	"ibeji/sync/plan"
)

// maxLogged is how many steps of one batch get a line each.
const maxLogged = 100

// feed is a space's activity, kept as the trace is.
type feed struct {
	once sync.Once
	log  *trace.Log
	err  error
}

func (s *Space) activity() (*trace.Log, error) {
	s.feed.once.Do(func() { s.feed.log, s.feed.err = trace.Open(s.statePath("log"), func(api.Event) {}) })
	return s.feed.log, s.feed.err
}

func (f *feed) close() {
	if f.once.Do(func() { f.err = fs.ErrClosed }); f.err == nil {
		f.log.Close()
	}
}

func (s *Space) log(on plan.Side, steps []plan.Step) {
	if s.announceConflicts(steps); on == s.side() {
		s.countTrashed(steps)
	}
	log, err := s.activity()
	if err != nil {
		return
	}
	machine, moved := s.machines()[on], map[string]bool{}
	for _, step := range steps {
		moved[step.From] = true
	}
	for i, step := range steps {
		entry := api.Entry{Device: machine, Op: "updated", Request: step.Path}
		switch {
		case i == maxLogged:
			log.Record(api.Entry{Device: machine, Op: "changed", Request: fmt.Sprintf("%d more paths", len(steps)-i)})
			return
		case moved[step.Path] && step.To.Kind == plan.Absent:
			continue
		case step.Aside != "":
			entry.Op, entry.Request = "conflict", step.Path+" → "+step.Aside
		case step.From != "":
			entry.Op, entry.Request = "moved", step.From+" → "+step.Path
		case step.To.Kind == plan.Absent:
			entry.Op = "deleted"
		case step.Was.Kind == plan.Absent:
			entry.Op = "added"
		}
		entry.Request = text.Visible(text.Shorten(entry.Request, 1024))
		log.Record(entry)
	}
}

func (s *Space) announceConflicts(steps []plan.Step) {
	var conflicts api.Some
	for _, step := range steps {
		if step.Aside != "" {
			conflicts.Add(step.Path)
		}
	}
	if conflicts.Count > 0 {
		s.manager.Events.Publish(api.Event{Kind: api.Announced, News: &api.News{
			Title: text.Counted(conflicts.Count, "new conflict") + " in " + s.Name, Text: conflicts.Brief().String() + " changed on both machines, and both versions are kept",
		}})
	}
}

// Log returns the last of the space's activity, oldest first.
func (s *Space) Log(last int) ([]api.Activity, error) {
	log, err := s.activity()
	if err != nil {
		return nil, err
	}
	entries, err := log.Read(api.TraceRequest{Last: last})
	lines := make([]api.Activity, len(entries))
	for i, entry := range entries {
		lines[i] = api.Activity{Time: entry.Time, Machine: entry.Device, Action: entry.Op, Path: entry.Request}
	}
	return lines, err
}

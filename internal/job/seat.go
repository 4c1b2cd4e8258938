package job

import (
	"time"

	"ibeji/internal/api"
)

// An agent keeps the seat this long after it disconnects, and after it was last heard from.
const (
	awayTime   = 30 * time.Second
	silentTime = 5 * time.Minute
)

// seat says who drives a job. It is a value, and knows no clock.
type seat struct {
	who api.Asker
	// viewer is the connection that drives. It is zero while they are away.
	viewer int
	// until is when an agent loses it.
	until time.Time
	// locked keeps agents out until a person hands back, even one who has gone.
	locked bool
}

func isAgent(who api.Asker) bool {
	agent, _ := who.Split()
	return agent != ""
}

// driver returns who has the seat, if anyone does.
func (s seat) driver(now time.Time) api.Asker {
	if isAgent(s.who) && !now.Before(s.until) {
		return ""
	}
	return s.who
}

// take gives a person the seat always, and an agent only if it is free or its own.
// agentsJob is set if an agent started the job, and so may come back to it at any time.
func (s seat) take(who api.Asker, viewer int, agentsJob bool, now time.Time) (_ seat, taken bool) {
	driver := s.driver(now)
	switch {
	case !isAgent(who):
		return seat{who: who, viewer: viewer, locked: s.locked || agentsJob || isAgent(driver)}, true
	case driver == "" || driver == who:
		return seat{who: who, viewer: viewer, until: now.Add(silentTime)}, true
	default:
		return s, false
	}
}

// leave is a viewer's disconnecting.
func (s seat) leave(viewer int, now time.Time) seat {
	switch {
	case s.viewer != viewer:
		return s
	case isAgent(s.driver(now)):
		return seat{who: s.who, until: now.Add(awayTime)}
	case s.locked:
		return seat{who: s.who, locked: true}
	default:
		return seat{}
	}
}

// handBack frees the seat. An agent can give up only its own.
func (s seat) handBack(who api.Asker) seat {
	if isAgent(who) && s.who != who {
		return s
	}
	return seat{}
}

package service

import (
	"context"
	"time"

	"ibeji/internal/api"
	"ibeji/internal/job"
	"ibeji/internal/op"
	"ibeji/internal/ports"
)

const (
	serversEvery = 250 * time.Millisecond
	// maxServers keeps a test suite that opens ports by the hundred from filling the screen.
	maxServers = 16
)

// announceServers tells the caller of each port that a job listens on, until it is stopped.
// It passes over one that is seen only once, and one that a person would be asked about.
func announceServers(ctx context.Context, call op.Call, running *job.Job, id string, lister *ports.Lister) (stop func()) {
	var before map[uint16]bool
	told := map[uint16]bool{}
	var rest time.Time
	return every(ctx, serversEvery, func() {
		began := time.Now()
		if len(told) >= maxServers || began.Before(rest) {
			return
		}
		listeners, _ := lister.Recent(ctx, nil)
		now := map[uint16]bool{}
		for _, each := range listeners {
			if told[each.Port] || each.PID == 0 || !running.Started(each.PID) || kindOf(each) != "" {
				continue
			}
			if now[each.Port] = true; before[each.Port] && len(told) < maxServers {
				told[each.Port] = call.Emit(api.JobEvent{Job: id, Serving: each.Port}) == nil
			}
		}
		// Where looking is slow, it still takes no more than a tenth of the time.
		before, rest = now, began.Add(10*time.Since(began))
	})
}

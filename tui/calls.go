package tui

import (
	"context"
	"time"

	"ibeji/internal/api"
)

// act makes a call, and tells of its failure or hands over its reply.
func (m *model) act[Request, Reply any](device string, op api.Op[Request, Reply], request Request, done func(Reply)) {
	client := m.Client
	client.Device = device
	m.workers.Go(func() {
		reply, err := op.Call(m.ctx, client, request)
		m.later(func() {
			if err != nil {
				m.complain(err)
			} else if done != nil {
				done(reply)
			}
		})
	})
}

// reader keeps one reading of something under way at a time, so that a flood of events
// costs two, and the last word is the newest.
type reader struct {
	busy  bool
	again func()
}

// read drops a failure, which means that the daemon has gone or the thing has. Either has its own event.
func (m *model) read[Request, Reply any](r *reader, op api.Op[Request, Reply], request Request, take func(Reply)) {
	if r.busy {
		r.again = func() { m.read(r, op, request, take) }
		return
	}
	r.busy = true
	m.workers.Go(func() {
		reply, err := op.Call(m.ctx, m.Client, request)
		m.later(func() {
			again := r.again
			if *r = (reader{}); err == nil {
				take(reply)
			}
			if again != nil {
				again()
			}
		})
	})
}

// follow hands over each event of a call, and then why it ended, unless that is because ctx has.
func (m *model) follow[Request, Reply, Event any](ctx context.Context, device string, op api.Op[Request, Reply], request Request, take func(Event), ended func(error)) {
	client := m.Client
	client.Device = device
	m.workers.Go(func() {
		_, err := op.Stream(ctx, client, request, api.Streams{Event: api.OnEvent(func(event Event) error {
			m.unlessLeft(ctx, func() { take(event) })
			return nil
		})})
		m.unlessLeft(ctx, func() { ended(err) })
		// A daemon can be back before the link was seen to be down. If it was seen, its return has the view entered again.
		if api.Is(err, api.Unreachable) && api.Sleep(ctx, time.Second) {
			m.unlessLeft(ctx, func() {
				if m.twin != nil && m.twin.Status == api.Live {
					m.enterAgain()
				}
			})
		}
	})
}

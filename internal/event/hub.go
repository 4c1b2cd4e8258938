// Package event tells front ends what changed, so that none of them polls.
package event

import (
	"context"
	"sync"

	"ibeji/internal/api"
)

// backlog is how many events a listener may fall behind by.
const backlog = 1024

// Hub fans events out. The zero value is ready to use.
type Hub struct {
	mu        sync.Mutex
	listeners map[*Listener]struct{}
}

// Publish never waits, so it may be called with any lock held. A listener that
// has fallen behind is cut off, since it must know that it missed something.
func (h *Hub) Publish(event api.Event) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for listener := range h.listeners {
		select {
		case listener.events <- event:
		default:
			delete(h.listeners, listener)
			close(listener.events)
		}
	}
}

// Listener holds the events published since Listen, until it is closed.
type Listener struct {
	hub    *Hub
	events chan api.Event
}

// Listen starts a listener.
func (h *Hub) Listen() *Listener {
	listener := &Listener{hub: h, events: make(chan api.Event, backlog)}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.listeners == nil {
		h.listeners = map[*Listener]struct{}{}
	}
	h.listeners[listener] = struct{}{}
	return listener
}

// Each hands over events in order, until ctx ends or handle fails.
func (l *Listener) Each(ctx context.Context, handle func(api.Event) error) error {
	for {
		select {
		case event, ok := <-l.events:
			if !ok {
				return api.Errorf(api.Busy, "events came faster than they were read").Hintf("listen again, and read the current state afresh")
			}
			if err := handle(event); err != nil {
				return err
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// Close stops the listener.
func (l *Listener) Close() {
	l.hub.mu.Lock()
	defer l.hub.mu.Unlock()
	delete(l.hub.listeners, l)
}

// Follow starts listening at once, and returns what hands over events until ctx ends.
// Each time that it has fallen behind it listens again, and hands over Ready.
func (h *Hub) Follow(ctx context.Context, handle func(api.Event)) (run func()) {
	listener := h.Listen()
	return func() {
		for ; ctx.Err() == nil; listener = h.Listen() {
			handle(api.Event{Kind: api.Ready})
			_ = listener.Each(ctx, func(event api.Event) error {
				handle(event)
				return nil
			})
			listener.Close()
		}
		listener.Close()
	}
}

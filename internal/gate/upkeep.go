package gate

import (
	"log/slog"
	"time"

	"ibeji/internal/api"
)

// upkeepEvery bounds how late expiry is noticed after sleep, and how many
// seconds of use counts a crash can lose.
const upkeepEvery = 2 * time.Second

// expire drops what has run out, and returns when the next thing will.
func (p Policy) expire(now time.Time) (_ Policy, next time.Time) {
	if !now.Before(p.Until) {
		p.TimedMode, p.Until = "", time.Time{}
	}
	p.Rules = without(p.Rules, func(rule api.Rule) bool { return rule.Kind == api.ForATime && !now.Before(rule.Expires) })
	p, next = p.withoutGuests(func(guest Guest) bool { return guest.over(now) }), p.Until
	sooner := func(end time.Time) {
		if !end.IsZero() && (next.IsZero() || end.Before(next)) {
			next = end
		}
	}
	for _, rule := range p.Rules {
		sooner(rule.Expires)
	}
	for _, guest := range p.Guests {
		sooner(guest.Until)
	}
	return p, next
}

// keepUp ends what has run out, and saves what is unsaved.
func (g *Gate) keepUp() {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := time.Now()
	current, _ := g.policy.expire(now)
	if len(current.Rules) != len(g.policy.Rules) || len(current.Guests) != len(g.policy.Guests) || current.TimedMode != g.policy.TimedMode {
		g.policy, g.unsaved = current, true
		g.enforce(now)
	}
	g.flush()
	g.schedule(now)
}

// schedule arms the upkeep while there is any to do.
func (g *Gate) schedule(now time.Time) {
	// At the zero time nothing has run out, so what is overdue still counts as next.
	if _, next := g.policy.expire(time.Time{}); !next.IsZero() {
		g.upkeep.Reset(min(next.Sub(now), upkeepEvery))
	} else if g.unsaved {
		g.upkeep.Reset(upkeepEvery)
	}
}

func (g *Gate) flush() {
	if !g.unsaved {
		return
	}
	if err := g.file.Save(g.policy); err != nil {
		slog.Warn("saving access", "error", err)
		return
	}
	g.unsaved = false
}

// after goes by the wall clock, which unlike the monotonic one runs during sleep.
func after(now time.Time, span api.Duration) time.Time {
	return now.Add(time.Duration(span)).Round(0)
}

package gate

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"ibeji/internal/api"
	"ibeji/internal/text"
)

// PromptTime is how long a person has to answer.
const PromptTime = 60 * time.Second

// room is how many prompts may wait, and how many bytes they may take together.
type room struct{ prompts, bytes int }

// Guests have a room of their own, so that they crowd nobody else out. Both together fit in one frame.
var usualRoom, guestsRoom = room{64, 6 << 20}, room{16, 1 << 20}

// maxUnanswered is for guests' prompts in a minute, since one that is withdrawn at once takes no room.
const maxUnanswered = 60

type prompt struct {
	pass     *Pass
	approval api.Approval
	size     int
	lasts    time.Duration
	// outcome receives once, as the prompt leaves the list.
	outcome chan error
}

func (g *Gate) openPrompt(pass *Pass, open []api.Capability) (*prompt, error) {
	waiting := &prompt{pass: pass, approval: describe(pass.request, open), lasts: cmp.Or(pass.request.Action.Lasts, PromptTime), outcome: make(chan error, 1)}
	encoded, _ := json.Marshal(waiting.approval)
	waiting.size = len(encoded)
	if err := g.checkRoom(waiting); err != nil {
		return nil, err
	} else if pass.request.Who.Guest() != "" && !g.guestsMayAsk(time.Now()) {
		return nil, api.Errorf(api.Busy, "guests have left %d prompts unanswered on %s within a minute", maxUnanswered, g.machine).Hintf("wait a minute")
	}
	if due := pass.request.Due; !due.IsZero() {
		waiting.lasts = min(waiting.lasts, max(time.Until(due), 0))
	}
	waiting.approval.ID = api.NewID()
	waiting.approval.Expires = after(time.Now(), api.Duration(waiting.lasts))
	g.prompts = append(g.prompts, waiting)
	g.publish(api.Event{Kind: api.PromptOpened, Approval: &waiting.approval})
	return waiting, nil
}

func (g *Gate) checkRoom(next *prompt) error {
	fromGuest := func(p *prompt) bool { return p.approval.Who.Guest() != "" }
	most, taken := usualRoom, room{}
	if fromGuest(next) {
		most = guestsRoom
	}
	for _, other := range g.prompts {
		if fromGuest(other) == fromGuest(next) {
			taken = room{taken.prompts + 1, taken.bytes + other.size}
		}
	}
	switch {
	case next.size > most.bytes:
		return api.Errorf(api.Usage, "the request is too long to show in a prompt, at more than %d MiB", most.bytes>>20).Hintf("pass large data as input, not as arguments")
	case taken.prompts >= most.prompts || taken.bytes+next.size > most.bytes:
		return api.Errorf(api.Busy, "no more can wait on %s, which has %s already", g.machine, text.Counted(taken.prompts, "prompt")).Hintf("wait until they are answered")
	}
	return nil
}

func (g *Gate) guestsMayAsk(now time.Time) bool {
	g.unanswered = slices.DeleteFunc(g.unanswered, func(at time.Time) bool { return now.Sub(at) >= time.Minute })
	return len(g.unanswered) < maxUnanswered
}

// closePrompt does nothing to a prompt that is closed: the first outcome wins.
func (g *Gate) closePrompt(waiting *prompt, outcome error) {
	if i := slices.Index(g.prompts, waiting); i >= 0 {
		g.prompts = slices.Delete(g.prompts, i, i+1)
		if waiting.approval.Who.Guest() != "" && outcome != nil && !api.Is(outcome, api.Declined) {
			g.unanswered = append(g.unanswered, time.Now())
		}
		waiting.outcome <- outcome
		g.publish(api.Event{Kind: api.PromptClosed, Approval: &waiting.approval})
	}
}

func (g *Gate) await(ctx context.Context, waiting *prompt) error {
	var why error
	select {
	case outcome := <-waiting.outcome:
		return outcome
	case <-ctx.Done():
		why = context.Cause(ctx)
	case <-time.After(time.Until(waiting.approval.Expires)):
		why = g.timedOut(waiting)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.closePrompt(waiting, why)
	return <-waiting.outcome
}

func (g *Gate) timedOut(waiting *prompt) error {
	hint := "ask again when someone is there"
	if who := waiting.approval.Who; who.Guest() == "" && !who.IsPhone() {
		hint += "; if nobody sits at " + g.machine + ", run `ibeji mode bypass` on it"
	}
	return api.Errorf(api.TimedOut, "nobody at %s answered within %.0f s", g.machine, waiting.lasts.Seconds()).Hintf("%s", hint)
}

// closeExpired ends the prompts whose timers stood still while the machine slept.
func (g *Gate) closeExpired(now time.Time) {
	for _, waiting := range slices.Clone(g.prompts) {
		if !now.Before(waiting.approval.Expires) {
			g.closePrompt(waiting, g.timedOut(waiting))
		}
	}
}

// Approvals lists the prompts that wait, oldest first.
func (g *Gate) Approvals() []api.Approval {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.closeExpired(time.Now())
	approvals := make([]api.Approval, len(g.prompts))
	for i, waiting := range g.prompts {
		approvals[i] = waiting.approval
	}
	return approvals
}

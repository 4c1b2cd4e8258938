package gate

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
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

// spelled leaves ␊ to mean a line break and nothing else, since a phone shows it as one.
func spelled(s string) string { return text.Visible(strings.ReplaceAll(s, "␊", `\u240a`)) }

// describe words a request for a person, with nothing in it left invisible.
func describe(request Request, open []api.Capability) api.Approval {
	action := request.Action
	approval := api.Approval{
		Who:          request.Who,
		Via:          request.Via,
		Capabilities: append([]api.Capability{}, open...),
		Action:       spelled(action.Summary),
		Details:      []api.Detail{},
		Risks:        []string{},
		Choices:      []api.Choice{api.Once},
	}
	for _, detail := range action.Details {
		approval.Details = append(approval.Details, api.Detail{Label: spelled(detail.Label), Text: text.Visible(detail.Text)})
	}
	for line := range strings.Lines(action.Diff) {
		approval.Diff = append(approval.Diff, spelled(strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", "    ")))
	}
	if action.Judge != "" {
		approval.Risks = append(approval.Risks, inspect(action.Judge).risks...)
	}
	if action.Command != nil {
		found := inspect(action.Command.Line())
		approval.Risks = append(approval.Risks, found.risks...)
		if found.openEnded {
			approval.Details = append(approval.Details, api.Detail{Label: "grants", Text: "a full shell: it can go on to run anything"})
		} else {
			approval.Choices = append(approval.Choices, api.Always)
		}
		if action.Space != "" && request.Who.Guest() == "" {
			approval.Choices = append(approval.Choices, api.InSpace)
		}
	}
	if action.Folder != "" {
		approval.Choices = append(approval.Choices, api.Always)
		approval.Details = append(approval.Details, api.Detail{Label: api.AlwaysLabel, Text: "would cover all in " + spelled(string(action.Folder)) + ", but for private files and .git"})
	}
	if !action.InPerson {
		approval.Choices = append(approval.Choices, api.ForATime)
	}
	approval.Choices = append(approval.Choices, api.Refuse)
	return approval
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

// Answer settles a prompt, and returns what it said. by is the phone that answers, if one does.
func (g *Gate) Answer(answer api.AnswerRequest, by api.Asker) (api.Approval, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := time.Now()
	g.closeExpired(now)
	i := slices.IndexFunc(g.prompts, func(waiting *prompt) bool { return waiting.approval.ID == answer.ID })
	if i < 0 {
		return api.Approval{}, api.Errorf(api.NotFound, "no prompt %q is waiting: it may have been answered, withdrawn or timed out", answer.ID).
			Hintf("`ibeji approvals` lists those that wait")
	}
	waiting := g.prompts[i]
	if err := checkAnswer(answer, waiting.approval); err != nil {
		return api.Approval{}, err
	} else if by.IsPhone() && by == waiting.approval.Who && answer.Choice != api.Refuse {
		return api.Approval{}, api.Errorf(api.Denied, "a phone cannot allow what it has asked for itself").Hintf("answer it at %s", g.machine)
	}
	if answer.Choice == api.Refuse {
		refusal := api.Errorf(api.Declined, "the person at %s said no", g.machine).Hintf("ask them before trying again")
		g.answerTopic(waiting.pass.request, refusal, now)
		for _, each := range g.alike(waiting) {
			g.closePrompt(each, refusal)
		}
		return waiting.approval, nil
	}

	reason := "approved once"
	if answer.Choice != api.Once {
		next, rule := g.policy, newRule(waiting, answer, now)
		next.Rules = append(slices.Clone(next.Rules), rule)
		if err := g.file.Save(next); err != nil {
			return api.Approval{}, err
		}
		g.policy, reason = next, "approved as rule "+rule.ID
		defer g.applyNewRule(now)
	}
	for _, each := range g.alike(waiting) {
		g.approve(each.pass, reason, now)
		g.closePrompt(each, nil)
	}
	return waiting.approval, nil
}

// alike returns a prompt, and the others that its answer answers.
func (g *Gate) alike(answered *prompt) []*prompt {
	return without(g.prompts, func(other *prompt) bool {
		return other != answered && !other.pass.request.sameTopic(answered.pass.request)
	})
}

func checkAnswer(answer api.AnswerRequest, approval api.Approval) error {
	if !slices.Contains(approval.Choices, answer.Choice) {
		why := map[api.Choice]string{api.Always: ": it would allow too much", api.InSpace: ": it is not a command in a space"}[answer.Choice]
		return api.Errorf(api.Usage, "%q is not offered for this prompt%s", answer.Choice, why).
			Hintf("it takes: %s", strings.Join(api.Strings[string](approval.Choices), ", "))
	}
	if (answer.Choice == api.ForATime) != (answer.For > 0) {
		return api.Errorf(api.Usage, "a length of time goes with the choice \"for\", and only with that").Hintf("for example: ibeji approve %s --for 1h", answer.ID)
	}
	return nil
}

func newRule(waiting *prompt, answer api.AnswerRequest, now time.Time) api.Rule {
	action := waiting.pass.request.Action
	rule := api.Rule{ID: api.NewID(), Who: waiting.approval.Who, Kind: answer.Choice, Capabilities: waiting.approval.Capabilities, Created: now}
	switch {
	case answer.Choice == api.Always && action.Command == nil:
		rule.Folder = action.Folder
	case answer.Choice == api.Always:
		rule.Command, rule.Cwd, rule.Env = action.Command.Command, action.Command.Cwd, sealed(rule.ID, action.Command.Env)
		rule.Piped = action.Command.Input == api.PipedInput || action.Command.Input == api.UnknownInput
	case answer.Choice == api.InSpace:
		rule.Space, rule.Cwd = action.Space, action.Command.Cwd
	default:
		rule.Expires = after(now, answer.For)
	}
	return rule
}

// applyNewRule lets through the other prompts that the person has just answered too.
func (g *Gate) applyNewRule(now time.Time) {
	for _, waiting := range slices.Clone(g.prompts) {
		request := waiting.pass.request
		if decision := g.policy.Decide(request.Who, request.Action, now); decision.Level == api.Allow {
			g.allow(waiting.pass, decision)
			g.closePrompt(waiting, nil)
		}
	}
	g.publish(api.Event{Kind: api.AccessChanged})
	g.schedule(now)
}

package gate

import (
	"slices"
	"time"

	"ibeji/internal/api"
	"ibeji/internal/text"
)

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
		g.decline(waiting, now)
	} else if err := g.accept(waiting, answer, now); err != nil {
		return api.Approval{}, err
	}
	return waiting.approval, nil
}

func (g *Gate) decline(waiting *prompt, now time.Time) {
	refusal := api.Errorf(api.Declined, "the person at %s said no", g.machine).Hintf("ask them before trying again")
	g.answerTopic(waiting.pass.request, refusal, now)
	for _, each := range g.alike(waiting) {
		g.closePrompt(each, refusal)
	}
}

// accept leaves the prompt open if the rule that it makes cannot be saved.
func (g *Gate) accept(waiting *prompt, answer api.AnswerRequest, now time.Time) error {
	reason := "approved once"
	if answer.Choice != api.Once {
		next, rule := g.policy, newRule(waiting, answer, now)
		next.Rules = append(slices.Clone(next.Rules), rule)
		if err := g.file.Save(next); err != nil {
			return err
		}
		g.policy, reason = next, "approved as rule "+rule.ID
		defer g.applyNewRule(now)
	}
	for _, each := range g.alike(waiting) {
		g.approve(each.pass, reason, now)
		g.closePrompt(each, nil)
	}
	return nil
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
			Hintf("it takes: %s", text.List(approval.Choices, ", "))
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
		rule.Piped = mayBePiped(action.Command.Input)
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

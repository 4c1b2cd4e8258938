// Package gate decides what other machines may do here. Policy is the pure
// part. Gate adds what takes time: prompts, expiry, and ending live use when
// access is taken away.
package gate

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"ibeji/internal/api"
	"ibeji/internal/state"
	"ibeji/internal/text"
)

// Gate admits or refuses every request from another machine.
type Gate struct {
	machine string
	file    state.File[Policy]
	publish func(api.Event)

	mu      sync.Mutex
	policy  Policy
	unsaved bool
	upkeep  *time.Timer
	prompts []*prompt
	// unanswered has when guests' recent prompts ended with no answer.
	unanswered []time.Time
	passes     map[*Pass]struct{}
	topics     map[topic]topicAnswer
}

// Open loads the policy of the machine called machine. publish must not wait.
func Open(machine, path string, publish func(api.Event)) (*Gate, error) {
	g := &Gate{
		machine: machine,
		file:    state.File[Policy]{Path: path, Version: 1, Check: Policy.check},
		publish: publish,
		passes:  map[*Pass]struct{}{},
		topics:  map[topic]topicAnswer{},
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	var err error
	if g.policy, _, err = g.file.Load(); err != nil {
		return nil, err
	}
	g.upkeep = time.AfterFunc(0, g.keepUp)
	return g, nil
}

// Close saves the use counts. Requests end by their own contexts.
func (g *Gate) Close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.upkeep.Stop()
	g.flush()
}

// Request is one try at passing the gate.
type Request struct {
	Who    api.Asker
	Via    string
	Action Action
	// Due, if set, is when the caller can wait no longer.
	Due time.Time
	// Waiting is called if a person has to be asked.
	Waiting func(api.Approval)
}

// Pass is leave to carry out one request.
type Pass struct {
	// Reason says what allowed it.
	Reason string
	Leave

	gate    *Gate
	request Request
	end     context.CancelCauseFunc
}

// Admit is the gate. The work must run under the context that it returns, which
// ends if the access is taken away, and must release the pass when it is done.
func (g *Gate) Admit(ctx context.Context, request Request) (context.Context, *Pass, error) {
	ctx, end := context.WithCancelCause(ctx)
	pass := &Pass{gate: g, request: request, end: end}
	waiting, err := g.decide(pass)
	if waiting != nil {
		request.Waiting(waiting.approval)
		err = g.await(ctx, waiting)
	}
	if err == nil {
		// An answer can cross with the caller's leaving.
		err = context.Cause(ctx)
	}
	if err != nil {
		pass.Release()
		return nil, nil, err
	}
	return ctx, pass, nil
}

// Release ends the use that the pass allowed.
func (p *Pass) Release() {
	p.gate.mu.Lock()
	defer p.gate.mu.Unlock()
	if p.Approved && p.gate.approvedTopic(p.request, time.Now()) {
		p.gate.answerTopic(p.request, nil, time.Now())
	}
	delete(p.gate.passes, p)
	p.end(nil)
}

func (g *Gate) decide(pass *Pass) (*prompt, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := time.Now()
	switch decision := g.policy.Decide(pass.request.Who, pass.request.Action, now); {
	case decision.Level == api.Allow:
		g.allow(pass, decision)
		return nil, nil
	case decision.Level == api.Ask && g.approvedTopic(pass.request, now):
		g.approve(pass, "approved earlier", now)
		return nil, nil
	case decision.Level == api.Ask:
		if err := g.refusedTopic(pass.request, now); err != nil {
			return nil, err
		}
		return g.openPrompt(pass, decision.Open)
	default:
		return nil, g.refusal(pass.request.Who, decision)
	}
}

func (g *Gate) approve(pass *Pass, reason string, now time.Time) {
	pass.Reason, pass.Approved = reason, true
	g.passes[pass] = struct{}{}
	g.answerTopic(pass.request, nil, now)
}

func (g *Gate) allow(pass *Pass, decision Decision) {
	pass.Reason, pass.Rules = "allowed", decision.Rules
	g.passes[pass] = struct{}{}
	if len(decision.Rules) == 0 {
		return
	}
	pass.Reason = "allowed by rule " + strings.Join(decision.Rules, ", ")
	g.policy.Rules = slices.Clone(g.policy.Rules)
	for i, rule := range g.policy.Rules {
		if slices.Contains(decision.Rules, rule.ID) {
			g.policy.Rules[i].Uses++
		}
	}
	// A count is not worth a flush of the disk for every command.
	if !g.unsaved {
		g.unsaved = true
		g.schedule(time.Now())
	}
}

func (g *Gate) refusal(who api.Asker, decision Decision) *api.Error {
	if decision.Paused {
		return api.Errorf(api.Paused, "agents are paused on %s", g.machine).Hintf("wait until a person there runs `ibeji resume`")
	} else if decision.Uninvited {
		return api.ErrInviteEnded
	}
	needs := text.List(decision.Open, " and ")
	return api.Errorf(api.Denied, "%s does not grant %s to %s", g.machine, needs, who).Hintf("a person at %s can change that with `ibeji access`", g.machine)
}

// Policy returns the policy in force.
func (g *Gate) Policy() Policy {
	g.mu.Lock()
	defer g.mu.Unlock()
	policy, _ := g.policy.expire(time.Now())
	return policy
}

// HasGuests reports whether there are any.
func (g *Gate) HasGuests() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return len(g.policy.Guests) > 0
}

// Allows reports whether the twin may do something without anyone being asked.
func (g *Gate) Allows(action Action) bool {
	policy := g.Policy()
	return policy.Decide(api.Asker(policy.Twin), action, time.Now()).Level == api.Allow
}

// Widens reports whether an edit would let anyone do more.
func (g *Gate) Widens(edit Edit) bool {
	policy, now := g.Policy(), time.Now()
	next, err := edit(policy, now)
	return err == nil && policy.widens(next, now)
}

// Change edits the policy, withdraws every prompt, and ends the live use that
// is no longer allowed. Access is taken away even when that cannot be saved.
func (g *Gate) Change(edit Edit) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := time.Now()
	next, err := edit(g.policy, now)
	if err != nil {
		return err
	}
	if err = g.file.Save(next); err != nil && g.policy.widens(next, now) {
		return err
	}
	g.policy, g.unsaved = next, err != nil
	g.enforce(now)
	return err
}

// enforce brings prompts and live use into line with a policy that has changed.
func (g *Gate) enforce(now time.Time) {
	clear(g.topics)
	for _, waiting := range slices.Clone(g.prompts) {
		request := waiting.pass.request
		why := api.Errorf(api.Denied, "access changed on %s, which withdrew the prompt", g.machine).Hintf("ask again")
		if decision := g.policy.Decide(request.Who, request.Action, now); decision.Level == api.Deny {
			why = g.refusal(request.Who, decision)
		}
		g.closePrompt(waiting, why)
	}
	for pass := range g.passes {
		decision := g.policy.Decide(pass.request.Who, pass.request.Action, now)
		if why := g.lapsed(pass.request.Who, decision, pass.Approved); why != nil {
			pass.end(why)
		}
	}
	g.publish(api.Event{Kind: api.AccessChanged})
	g.schedule(now)
}

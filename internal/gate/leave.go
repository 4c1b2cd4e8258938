package gate

import (
	"slices"
	"time"

	"ibeji/internal/api"
)

// Leave is what let a command start, for a job that outlives its pass.
type Leave struct {
	// Own is set for this machine's own person or agent, who needed none.
	Own bool `json:"own,omitempty"`
	// Approved is set if a person answered this very request, or its topic.
	Approved bool `json:"approved,omitempty"`
	// Rules has the IDs of the rules that stood in for one.
	Rules []string `json:"rules,omitempty"`
}

// Withdrawn says why a command that started by this leave may run no longer, if it may not.
func (g *Gate) Withdrawn(who api.Asker, leave Leave) error {
	policy := g.Policy()
	decision := policy.Decide(who, Action{Needs: []api.Capability{api.CanRun}, Own: leave.Own}, time.Now())
	ruled := slices.ContainsFunc(policy.Rules, func(rule api.Rule) bool { return slices.Contains(leave.Rules, rule.ID) })
	return g.lapsed(who, decision, leave.Approved || ruled)
}

// lapsed says why a use has to end, given a fresh decision. An approval stands unless there is a deny.
func (g *Gate) lapsed(who api.Asker, decision Decision, approved bool) error {
	switch {
	case decision.Level == api.Deny:
		return g.refusal(who, decision)
	case decision.Level == api.Ask && !approved:
		return api.Errorf(api.Denied, "the access that allowed this on %s has ended", g.machine).Hintf("ask again, and a person there will be prompted")
	default:
		return nil
	}
}

// Lets reports whether an asker has a capability without anyone being asked.
func (g *Gate) Lets(who api.Asker, capability api.Capability) bool {
	return g.Policy().Decide(who, Action{Needs: []api.Capability{capability}}, time.Now()).Level == api.Allow
}

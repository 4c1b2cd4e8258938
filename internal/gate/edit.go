package gate

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"ibeji/internal/api"
)

// Edit is a change of policy. It leaves the policy that it is given as it was.
type Edit func(p Policy, now time.Time) (Policy, error)

// Reset starts afresh for a new twin or, with no name, for none. Phones, guests and a pause are not the twin's, and stay.
func Reset(twin string, mode api.Mode) Edit {
	return func(p Policy, _ time.Time) (Policy, error) {
		kept := p.withoutAskers(func(who api.Asker) bool { return !who.IsPhone() && who.Guest() == "" })
		return Policy{Twin: twin, Mode: mode, Paused: p.Paused, Phones: p.Phones, Guests: p.Guests, Grants: kept.Grants, Rules: kept.Rules}, nil
	}
}

// AddPhone gives a phone what phones have.
func AddPhone(who api.Asker) Edit {
	return func(p Policy, _ time.Time) (Policy, error) {
		p.Phones = append(slices.Clone(p.Phones), who)
		return p, nil
	}
}

// SetMode drops the twin's grants that are looser than the mode, and keeps the
// stricter ones: choosing a mode never undoes a deny.
func SetMode(request api.ModeRequest) Edit {
	return func(p Policy, now time.Time) (Policy, error) {
		if err := api.OneOf("mode", request.Mode, api.Modes); err != nil {
			return p, err
		}
		if p.Twin == "" {
			return p, api.ErrUnpaired
		}
		if request.For > 0 {
			p.TimedMode, p.Until = request.Mode, after(now, request.For)
		} else {
			p.Mode, p.TimedMode, p.Until = request.Mode, "", time.Time{}
		}
		// Whoever asks for prompts expects to get them.
		p.Rules = without(p.Rules, func(rule api.Rule) bool {
			return rule.Kind == api.ForATime && request.Mode == api.PromptMode && rule.Who.Guest() == ""
		})
		p.Grants = without(p.Grants, func(grant api.Grant) bool {
			return p.isPreset(grant, now) || grant.Who == api.Asker(p.Twin) && looser(grant.Level, preset(request.Mode, grant.Capability))
		})
		return p, nil
	}
}

// SetGrant sets one level. Setting what the mode gives goes back to following it.
func SetGrant(grant api.Grant) Edit {
	return func(p Policy, now time.Time) (Policy, error) {
		if err := cmp.Or(checkGrant(grant), p.checkAsker(grant.Who)); err != nil {
			return p, err
		}
		p.Grants = without(p.Grants, func(old api.Grant) bool { return old.Who == grant.Who && old.Capability == grant.Capability })
		p.Rules = without(p.Rules, func(rule api.Rule) bool {
			return rule.Kind == api.ForATime && rule.Who == grant.Who && slices.Contains(rule.Capabilities, grant.Capability)
		})
		if !p.isPreset(grant, now) {
			p.Grants = append(p.Grants, grant)
		}
		return p, nil
	}
}

// RemoveAccess takes away an asker's grants and rules. The twin, a guest or a phone is left with
// nothing, and an agent with what its machine has.
func RemoveAccess(request api.RemoveAccessRequest) Edit {
	return func(p Policy, _ time.Time) (Policy, error) {
		if err := p.checkAsker(request.Who); err != nil {
			return p, err
		}
		if request.Who == api.Asker(p.Twin) {
			p.Mode, p.TimedMode, p.Until = api.NoMode, "", time.Time{}
		}
		p.Guests = slices.Clone(p.Guests)
		for i, guest := range p.Guests {
			if guest.Who == request.Who {
				p.Guests[i].Level = ""
			}
		}
		p.Phones = without(p.Phones, func(phone api.Asker) bool { return phone == request.Who })
		p.Grants = without(p.Grants, func(grant api.Grant) bool { return grant.Who == request.Who })
		p.Rules = without(p.Rules, func(rule api.Rule) bool {
			_, machine := rule.Who.Split()
			return rule.Who == request.Who || api.Asker(machine) == request.Who
		})
		return p, nil
	}
}

// Revoke forgets a rule.
func Revoke(request api.RevokeRequest) Edit {
	return func(p Policy, _ time.Time) (Policy, error) {
		before := len(p.Rules)
		if p.Rules = without(p.Rules, func(rule api.Rule) bool { return rule.ID == request.ID }); len(p.Rules) == before {
			return p, api.Errorf(api.NotFound, "there is no rule %q", request.ID).Hintf("`ibeji rules` lists them")
		}
		return p, nil
	}
}

// SetPaused stops or resumes other machines' agents.
func SetPaused(paused bool) Edit {
	return func(p Policy, _ time.Time) (Policy, error) {
		p.Paused = paused
		return p, nil
	}
}

// isPreset reports whether a grant only repeats the mode, now and later.
func (p Policy) isPreset(grant api.Grant, now time.Time) bool {
	return grant.Who == api.Asker(p.Twin) &&
		grant.Level == preset(p.Mode, grant.Capability) && grant.Level == preset(p.modeAt(now), grant.Capability)
}

func (p Policy) checkAsker(who api.Asker) error {
	agent, machine := who.Split()
	switch {
	case slices.Contains(p.Phones, who):
	case p.hasGuest(who.Guest()) && (who == who.Guest() || api.IsName(agent)):
	case who.Guest() != "":
		return api.Errorf(api.NotFound, "there is no guest %q", who).Hintf("`ibeji invite list` shows them")
	case p.Twin == "":
		return api.ErrUnpaired
	case machine != p.Twin || who != api.Asker(machine) && !api.IsName(agent):
		return api.Errorf(api.NotFound, "nobody called %q can reach this machine", who).Hintf("name the twin as %s, or one of its agents as NAME@%[1]s", p.Twin)
	}
	return nil
}

func checkGrant(grant api.Grant) error {
	return cmp.Or(api.OneOf("capability", grant.Capability, api.Capabilities), api.OneOf("level", grant.Level, api.Levels))
}

// check finds what a stored policy cannot have come to hold by itself.
func (p Policy) check() error {
	var problems []error
	for _, grant := range p.Grants {
		problems = append(problems, checkGrant(grant))
	}
	if p.Twin != "" {
		problems = append(problems, api.OneOf("mode", p.Mode, []api.Mode{api.PromptMode, api.BypassMode, api.NoMode}))
	}
	return errors.Join(problems...)
}

// widens reports whether next lets anyone do, now or later, what p does not.
func (p Policy) widens(next Policy, now time.Time) bool {
	if p.Paused && !next.Paused || len(next.Rules) > len(p.Rules) {
		return true
	}
	for _, moment := range []time.Time{now, p.Until, next.Until} {
		for _, who := range append(p.askers(), next.askers()...) {
			for _, capability := range api.Capabilities {
				if !moment.Before(now) && looser(next.level(who, capability, moment), p.level(who, capability, moment)) {
					return true
				}
			}
		}
	}
	return false
}

func without[T any](all []T, drop func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), drop)
}

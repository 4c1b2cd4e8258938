package gate

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"ibeji/internal/api"
	"ibeji/internal/paths"
)

// Policy is all that this machine's person has decided. It is a value: the
// methods that change it return a new one.
type Policy struct {
	// Twin is the one machine that the mode applies to.
	Twin string   `json:"twin"`
	Mode api.Mode `json:"mode"`
	// TimedMode stands in for Mode up to Until.
	TimedMode api.Mode  `json:"timed_mode,omitempty"`
	Until     time.Time `json:"until,omitzero"`
	// Grants replace the mode's level for a machine, and narrow it for an agent.
	Grants []api.Grant `json:"grants"`
	Rules  []api.Rule  `json:"rules"`
	Paused bool        `json:"paused"`
	// Phones have the person's own power over prompts and shells, as far as no grant says otherwise.
	Phones []api.Asker `json:"phones,omitempty"`
	Guests []Guest     `json:"guests,omitempty"`
}

// Decision is the policy's verdict on an action.
type Decision struct {
	Level api.Level
	// Open lists the capabilities that are denied, or else still to be asked for.
	Open []api.Capability
	// Rules are the IDs of the rules that stood in for a person.
	Rules  []string
	Paused bool
	// Uninvited is set for a guest whose invite has ended.
	Uninvited bool
}

// Decide is the whole of the policy.
func (p Policy) Decide(who api.Asker, action Action, now time.Time) Decision {
	if agent, _ := who.Split(); p.Paused && agent != "" {
		return Decision{Level: api.Deny, Paused: true}
	}
	if action.Own {
		return Decision{Level: api.Allow}
	} else if action.InPerson {
		return Decision{Level: api.Ask}
	}
	if _, lasts := p.GuestOf(who, now); who.Guest() != "" && !lasts {
		return Decision{Level: api.Deny, Uninvited: true}
	}
	var denied, asked []api.Capability
	var rules []string
	if who.Guest() != "" && action.GuestNeeds != nil {
		action.Needs = action.GuestNeeds
	}
	for _, capability := range action.Needs {
		switch p.level(who, capability, now) {
		case api.Allow:
		case api.Ask:
			if action.Standing || action.Inbox && capability == api.CanWrite && p.sendsFreely(who, now) {
				continue
			}
			i := slices.IndexFunc(p.Rules, func(rule api.Rule) bool { return answers(rule, who, capability, action, now) })
			if i < 0 {
				asked = append(asked, capability)
			} else if !slices.Contains(rules, p.Rules[i].ID) {
				rules = append(rules, p.Rules[i].ID)
			}
		default:
			denied = append(denied, capability)
		}
	}
	switch {
	case len(denied) > 0 || len(action.Needs) == 0:
		return Decision{Level: api.Deny, Open: denied}
	case len(asked) > 0:
		return Decision{Level: api.Ask, Open: asked}
	default:
		return Decision{Level: api.Allow, Rules: rules}
	}
}

// level is that of the asker's machine, or its own grant where that is stricter.
func (p Policy) level(who api.Asker, capability api.Capability, now time.Time) api.Level {
	level := p.machineLevel(who, capability, now)
	if own, ok := p.grant(who, capability); ok && looser(level, own) {
		return own
	}
	return level
}

func (p Policy) machineLevel(who api.Asker, capability api.Capability, now time.Time) api.Level {
	_, machine := who.Split()
	level, granted := p.grant(api.Asker(machine), capability)
	guest, invited := p.GuestOf(who, now)
	switch {
	case who.Guest() != "" && !invited:
		return api.Deny
	case granted:
		return level
	case invited:
		return guest.preset(capability)
	case machine == p.Twin:
		return preset(p.modeAt(now), capability)
	case slices.Contains(p.Phones, who) && slices.Contains(phoneCapabilities, capability):
		return api.Allow
	default:
		return api.Deny
	}
}

func (p Policy) grant(who api.Asker, capability api.Capability) (api.Level, bool) {
	for _, grant := range p.Grants {
		if grant.Who == who && grant.Capability == capability {
			return grant.Level, true
		}
	}
	return "", false
}

func (p Policy) modeAt(now time.Time) api.Mode {
	if now.Before(p.Until) {
		return p.TimedMode
	}
	return p.Mode
}

var phoneCapabilities = []api.Capability{api.CanRead, api.CanRun, api.CanWatch, api.CanControl}

func preset(mode api.Mode, capability api.Capability) api.Level {
	switch {
	case mode == api.BypassMode:
		return api.Allow
	case mode != api.PromptMode:
		return api.Deny
	case capability == api.CanRead || capability == api.CanTunnel:
		return api.Allow
	default:
		return api.Ask
	}
}

func looser(a, b api.Level) bool {
	return slices.Index(api.Levels, a) < slices.Index(api.Levels, b)
}

// answers reports whether a rule stands in for a person, for one capability of an action.
func answers(rule api.Rule, who api.Asker, capability api.Capability, action Action, now time.Time) bool {
	if rule.Who != who || !slices.Contains(rule.Capabilities, capability) {
		return false
	}
	command := action.Command
	switch rule.Kind {
	case api.ForATime:
		return now.Before(rule.Expires)
	case api.InSpace:
		return command != nil && action.Space != "" && action.Space == rule.Space
	case api.Always:
		if rule.Folder != "" {
			_, within := paths.Relative(string(action.Folder), string(rule.Folder))
			return within
		}
		return command != nil && slices.Equal(command.Command, rule.Command) && command.Cwd == rule.Cwd &&
			slices.Equal(sealed(rule.ID, command.Env), rule.Env) && (rule.Piped || !mayBePiped(command.Input))
	default:
		return false
	}
}

// mayBePiped counts stock ssh's input, which could be anything.
func mayBePiped(input api.Input) bool { return input == api.PipedInput || input == api.UnknownInput }

// sealed lets a rule know variables again without keeping their values.
func sealed(salt string, env []api.Raw) (hashes []api.Raw) {
	for _, pair := range env {
		name, _, _ := strings.Cut(string(pair), "=")
		hashes = append(hashes, api.Raw(fmt.Sprintf("%s=%x", name, sha256.Sum256([]byte(salt+string(pair))))))
	}
	return hashes
}

// askers lists everyone that the policy has something to say about.
func (p Policy) askers() []api.Asker {
	var askers []api.Asker
	if p.Twin != "" {
		askers = append(askers, api.Asker(p.Twin))
	}
	askers = append(askers, p.Phones...)
	for _, guest := range p.Guests {
		askers = append(askers, guest.Who)
	}
	for _, grant := range p.Grants {
		if !slices.Contains(askers, grant.Who) {
			askers = append(askers, grant.Who)
		}
	}
	return askers
}

// Access is the policy as front ends show it.
func (p Policy) Access(now time.Time) api.Access {
	access := api.Access{Twin: p.Twin, Mode: p.modeAt(now), Paused: p.Paused, Grants: []api.Grant{}, Exceptions: append([]api.Grant{}, p.Grants...)}
	if now.Before(p.Until) {
		access.Until, access.Then = p.Until, p.Mode
	}
	access.Allowances = append([]api.Rule{}, without(p.Rules, func(rule api.Rule) bool { return rule.Kind != api.ForATime })...)
	for _, who := range p.askers() {
		for _, capability := range api.Capabilities {
			access.Grants = append(access.Grants, api.Grant{Who: who, Capability: capability, Level: p.level(who, capability, now)})
		}
	}
	return access
}

package gate

import (
	"slices"
	"time"

	"ibeji/internal/api"
)

// Guest is another machine with a preset of its own, for a time. Neither the mode nor the twin's rules apply to it.
type Guest struct {
	Who api.Asker `json:"who"`
	// Level is empty once its access has been removed.
	Level api.GuestLevel `json:"level"`
	// Until is zero if it lasts until it is revoked.
	Until time.Time `json:"until,omitzero"`
}

func (g Guest) over(now time.Time) bool { return api.HasCome(g.Until, now) }

func (g Guest) preset(capability api.Capability) api.Level {
	switch {
	case !slices.Contains(api.GuestLevels, g.Level), capability == api.CanPrivate:
		return api.Deny
	case capability == api.CanWatch, capability == api.CanControl && g.Level == api.ControlLevel:
		return api.Allow
	case g.Level == api.WatchLevel:
		return api.Deny
	default:
		return api.Ask
	}
}

// GuestOf returns the guest that an asker is, or is an agent of, while its access lasts.
func (p Policy) GuestOf(who api.Asker, now time.Time) (Guest, bool) {
	i := slices.IndexFunc(p.Guests, func(guest Guest) bool { return guest.Who == who.Guest() && !guest.over(now) })
	if i < 0 {
		return Guest{}, false
	}
	return p.Guests[i], true
}

// sendsFreely reports whether an asker's level lets it put new files in the inbox, and no grant says otherwise.
func (p Policy) sendsFreely(who api.Asker, now time.Time) bool {
	guest, _ := p.GuestOf(who, now)
	_, own := p.grant(who, api.CanWrite)
	_, machines := p.grant(guest.Who, api.CanWrite)
	return guest.Level == api.ControlLevel && !own && !machines
}

// AddGuest lets a guest in.
func AddGuest(guest Guest) Edit {
	return func(p Policy, _ time.Time) (Policy, error) {
		p = p.withoutGuests(func(other Guest) bool { return other.Who == guest.Who })
		p.Guests = append(p.Guests, guest)
		return p, nil
	}
}

// RemoveGuest forgets a guest, and all that it and its agents were granted.
func RemoveGuest(who api.Asker) Edit {
	return func(p Policy, _ time.Time) (Policy, error) {
		return p.withoutGuests(func(guest Guest) bool { return guest.Who == who }), nil
	}
}

func (p Policy) withoutGuests(drop func(Guest) bool) Policy {
	if !slices.ContainsFunc(p.Guests, drop) {
		p.Guests = slices.Clip(p.Guests)
		return p
	}
	p.Guests = without(p.Guests, drop)
	return p.withoutAskers(func(who api.Asker) bool { return who.Guest() != "" && !p.hasGuest(who.Guest()) })
}

func (p Policy) hasGuest(who api.Asker) bool {
	return slices.ContainsFunc(p.Guests, func(guest Guest) bool { return guest.Who == who })
}

// withoutAskers drops the grants and rules of some askers.
func (p Policy) withoutAskers(drop func(api.Asker) bool) Policy {
	p.Grants = without(p.Grants, func(grant api.Grant) bool { return drop(grant.Who) })
	p.Rules = without(p.Rules, func(rule api.Rule) bool { return drop(rule.Who) })
	return p
}

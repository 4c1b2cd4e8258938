package cockpit

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"ibeji/internal/api"
	"ibeji/internal/gate"
)

const (
	invitationTime           = 5 * time.Minute
	usualShare, longestShare = time.Hour, 7 * day
	usualViewers, maxViewers = 3, 50
	maxVisitors              = 100
)

type visitor struct {
	api.Visitor
	Secret secret `json:"secret"`
}

// stands reports whether a visitor may still come. A link falls with the phone that made it.
func (c *Cockpit) stands(v visitor) bool {
	phone := api.Asker(v.ID)
	if v.Job != "" {
		phone = v.By
	}
	return !v.Secret.expired() && (!phone.IsPhone() || slices.Contains(c.Gate.Policy().Phones, phone))
}

// Invite turns the cockpit on, and replaces any earlier invitation.
func (c *Cockpit) Invite() (api.Invitation, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.listen(); err != nil {
		return api.Invitation{}, err
	}
	var token string
	token, c.invitation = newSecret(invitationTime)
	// A browser sends what follows # to no server, and puts it in no Referer.
	return api.Invitation{URL: c.url() + "#pair=" + token, Expires: c.invitation.Until, Authority: c.authority.fingerprint()}, nil
}

var errUnknown = &api.Error{Code: api.NotPaired, Message: "that link is wrong, used, revoked or out of date", Hint: "ask for a new one; `ibeji phone` on the computer pairs a phone"}

// These are for a link's viewer, who may know nothing of ibeji.
var (
	errLinkOver = &api.Error{Code: api.NotPaired, Message: "this link has expired, was revoked or is incomplete", Hint: "ask whoever shared it for a new one"}
	errLinkFull = &api.Error{Code: api.Busy, Message: "this link has as many viewers as it allows", Hint: "reload the page once one has left"}
)

func unknown(link bool) error {
	if link {
		return errLinkOver
	}
	return errUnknown
}

// enrol trades the invitation for a phone's lasting token.
func (c *Cockpit) enrol(invitation, browser string) (token string, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.invitation.matches(invitation) {
		return "", errUnknown
	}
	c.invitation = secret{}
	name := nameFor(browser, c.Gate.Policy().Phones)
	phone := visitor{ID: string(name), Added: time.Now()}
	token, phone.Secret = newSecret(0)
	// Saving drops an earlier phone of that name, which the gate must not know by then.
	if err := c.add(phone); err != nil {
		return "", err
	}
	if err := c.Gate.Change(gate.AddPhone(name)); err != nil {
		return "", err
	}
	c.Publish(api.Event{Kind: api.Announced, News: &api.News{Title: string(name) + " is now paired", Text: "If it is not yours: ibeji phone revoke " + string(name)}})
	return token, nil
}

func (c *Cockpit) add(v visitor) error {
	if len(c.list()) >= maxVisitors {
		return api.Errorf(api.Busy, "there are %d phones and links already", maxVisitors).Hintf("revoke some; `ibeji phone list` shows them")
	}
	return c.save(func(s *stored) { s.Visitors = append(s.Visitors, v) })
}

// nameFor names a phone after its User-Agent.
func nameFor(browser string, taken []api.Asker) api.Asker {
	kind := "browser"
	for _, known := range []string{"iphone", "ipad", "android"} {
		if strings.Contains(strings.ToLower(browser), known) {
			kind = known
			break
		}
	}
	return api.NewPhone(api.FreeName(kind, func(name string) bool { return slices.Contains(taken, api.NewPhone(name)) }))
}

// Share turns the cockpit on, and makes a link to a shell's screen.
func (c *Cockpit) Share(ctx context.Context, by api.Asker, request api.ShareRequest) (api.Visitor, error) {
	span, viewers := cmp.Or(time.Duration(request.For), usualShare), cmp.Or(request.Viewers, usualViewers)
	if span > longestShare || viewers < 1 || viewers > maxViewers {
		return api.Visitor{}, api.Errorf(api.Usage, "a link lasts up to 7 days, for 1 to %d viewers", maxViewers).Hintf("ask for less")
	}
	shell, err := c.findShell(ctx, request)
	if err != nil {
		return api.Visitor{}, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.listen(); err != nil {
		return api.Visitor{}, err
	}
	// By its ID, so that it never shows a later shell of the same name.
	link := visitor{ID: api.NewID(), Added: time.Now(), Device: request.Device, Job: shell, By: by, Viewers: viewers}
	token, kept := newSecret(span)
	link.Secret, link.Expires = kept, kept.Until
	err = c.add(link)
	link.URL = c.url() + "#watch=" + token
	return link.Visitor, err
}

// findShell returns the ID of the shell to be shared, which has to be running.
func (c *Cockpit) findShell(ctx context.Context, request api.ShareRequest) (string, error) {
	look := api.Look.Header(shareVia, "", api.ScreenRequest{JobRequest: request.JobRequest})
	reply, err := c.Table.Local(0, request.Device)(ctx, look, api.Streams{Notice: func(string) {}})
	if err != nil {
		return "", err
	}
	var screen api.Screen
	if err := json.Unmarshal(reply, &screen); err != nil {
		return "", err
	} else if screen.Shown == nil {
		return "", api.Errorf(api.Usage, "%s is not a shell that is running", request.Job).Hintf("`ibeji shell` opens one")
	}
	return screen.Job.ID, nil
}

// Visitors lists the phones and the links.
func (c *Cockpit) Visitors() []api.Visitor {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.list()
}

func (c *Cockpit) list() []api.Visitor {
	visitors := []api.Visitor{}
	for _, each := range c.stored.Visitors {
		if each.Connections = c.staysOf(each.ID); c.stands(each) {
			visitors = append(visitors, each.Visitor)
		}
	}
	return visitors
}

// Revoke ends a phone or a link, and its connections.
func (c *Cockpit) Revoke(id string) (api.Visitor, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	visitors := c.list()
	i := slices.IndexFunc(visitors, func(each api.Visitor) bool { return each.ID == id || api.Asker(each.ID) == api.NewPhone(id) })
	if i < 0 {
		return api.Visitor{}, api.Errorf(api.NotFound, "there is no phone or link %q", id).Hintf("`ibeji phone list` shows them")
	}
	gone := visitors[i]
	// Even if that cannot be saved.
	c.stored.Visitors = slices.DeleteFunc(slices.Clone(c.stored.Visitors), func(each visitor) bool { return each.ID == gone.ID })
	for each := range c.stays {
		if each.ID == gone.ID || each.By == api.Asker(gone.ID) {
			each.end(unknown(each.Job != ""))
		}
	}
	var err error
	if gone.Job == "" {
		err = c.Gate.Change(gate.RemoveAccess(api.RemoveAccessRequest{Who: api.Asker(gone.ID)}))
	}
	return gone, cmp.Or(c.save(func(*stored) {}), err)
}

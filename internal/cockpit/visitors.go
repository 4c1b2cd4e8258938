package cockpit

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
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
	// maxStays is for one phone.
	maxStays = 32
)

// secret is what is kept of a token.
type secret struct {
	Hash  []byte    `json:"hash"`
	Until time.Time `json:"until,omitzero"`
}

// newSecret lasts for ever if given no span. It goes by the wall clock, which runs during sleep.
func newSecret(span time.Duration) (token string, kept secret) {
	token = rand.Text()
	hash := sha256.Sum256([]byte(token))
	if kept.Hash = hash[:]; span > 0 {
		kept.Until = time.Now().Add(span).Round(0)
	}
	return token, kept
}

func (s secret) expired() bool { return api.HasCome(s.Until, time.Now()) }

func (s secret) matches(token string) bool {
	hash := sha256.Sum256([]byte(token))
	return subtle.ConstantTimeCompare(hash[:], s.Hash) == 1 && !s.expired()
}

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
	phone := visitor{Visitor: api.Visitor{ID: string(name), Added: time.Now()}}
	token, phone.Secret = newSecret(0)
	// Saving drops an earlier phone of that name, which the gate must not know by then.
	if err := c.add(phone); err != nil {
		return "", err
	}
	c.Publish(api.Event{Kind: api.Announced, News: &api.News{Title: string(name) + " is now paired", Text: "If it is not yours: ibeji phone revoke " + string(name)}})
	return token, c.Gate.Change(gate.AddPhone(name))
}

func (c *Cockpit) add(v visitor) error {
	if len(c.list()) >= maxVisitors {
		return api.Errorf(api.Busy, "there are %d phones and links already", maxVisitors).Hintf("revoke some; `ibeji phone list` shows them")
	}
	return c.save(func(s *stored) { s.Visitors = append(s.Visitors, v) })
}

func nameFor(browser string, taken []api.Asker) api.Asker {
	kinds := []string{"iphone", "ipad", "android", "browser"}
	kind := kinds[slices.IndexFunc(kinds, func(kind string) bool { return strings.Contains(strings.ToLower(browser)+"browser", kind) })]
	return api.NewPhone(api.FreeName(kind, func(name string) bool { return slices.Contains(taken, api.NewPhone(name)) }))
}

// Share turns the cockpit on, and makes a link to a shell's screen.
func (c *Cockpit) Share(ctx context.Context, by api.Asker, request api.ShareRequest) (api.Visitor, error) {
	span, viewers := cmp.Or(time.Duration(request.For), usualShare), cmp.Or(request.Viewers, usualViewers)
	if span > longestShare || viewers < 1 || viewers > maxViewers {
		return api.Visitor{}, api.Errorf(api.Usage, "a link lasts up to 7 days, for 1 to %d viewers", maxViewers).Hintf("ask for less")
	}
	var screen api.Screen
	reply, err := c.Table.Local(0, request.Device)(ctx, api.Look.Header(shareVia, "", api.ScreenRequest{JobRequest: request.JobRequest}), api.Streams{Notice: func(string) {}})
	if err == nil {
		err = json.Unmarshal(reply, &screen)
	}
	if err == nil && screen.Shown == nil {
		err = api.Errorf(api.Usage, "%s is not a shell that is running", request.Job).Hintf("`ibeji shell` opens one")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil {
		err = c.listen()
	}
	if err != nil {
		return api.Visitor{}, err
	}
	// By its ID, so that it never shows a later shell of the same name.
	link := visitor{Visitor: api.Visitor{ID: api.NewID(), Added: time.Now(), Device: request.Device, Job: screen.Job.ID, By: by, Viewers: viewers}}
	token, kept := newSecret(span)
	link.Secret, link.Expires = kept, kept.Until
	err = c.add(link)
	link.URL = c.url() + "#watch=" + token
	return link.Visitor, err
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

// stay is one request of a visitor's, for as long as it lasts.
type stay struct {
	visitor
	end context.CancelCauseFunc
}

func (c *Cockpit) staysOf(id string) (count int) {
	for each := range c.stays {
		if each.ID == id {
			count++
		}
	}
	return count
}

// admit finds whose token it is. The context ends if that is revoked or runs out, and leave has to be called.
func (c *Cockpit) admit(ctx context.Context, token string, asLink bool) (_ context.Context, who api.Visitor, leave func(), err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.IndexFunc(c.stored.Visitors, func(each visitor) bool {
		return each.Secret.matches(token) && (each.Job != "") == asLink && c.stands(each)
	})
	if i < 0 {
		return nil, who, nil, unknown(asLink)
	}
	this := &stay{visitor: c.stored.Visitors[i]}
	if stays := c.staysOf(this.ID); asLink && stays >= this.Viewers {
		return nil, who, nil, errLinkFull
	} else if !asLink && stays >= maxStays {
		return nil, who, nil, api.Errorf(api.Busy, "it has %d connections already, which is all that it may", maxStays).Hintf("try again once one has left")
	}
	ctx, this.end = context.WithCancelCause(ctx)
	c.stays[this] = struct{}{}
	if asLink {
		c.serving.Go(func() { c.holdToItsTime(ctx, this) })
	}
	return ctx, this.Visitor, func() {
		this.end(nil)
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.stays, this)
	}, nil
}

// holdToItsTime looks again and again, since a timer stands still while the machine sleeps.
func (c *Cockpit) holdToItsTime(ctx context.Context, link *stay) {
	for c.stands(link.visitor) {
		if !api.Sleep(ctx, min(time.Until(link.Expires), time.Second)) {
			return
		}
	}
	link.end(errLinkOver)
}

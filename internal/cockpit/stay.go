package cockpit

import (
	"context"
	"slices"
	"time"

	"ibeji/internal/api"
)

// maxStays is for one phone.
const maxStays = 32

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

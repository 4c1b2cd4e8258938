// Package login gives commands the environment of the user's interactive login
// shell, without making each of them wait for the profile or hear its chatter.
package login

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"ibeji/internal/host"
)

const (
	// patience is how long after its start a capture is waited for. One that
	// takes longer still serves the commands after it, up to giveUpAfter.
	patience    = 5 * time.Second
	giveUpAfter = 30 * time.Second
	retryAfter  = time.Minute
)

// Profile keeps the captured environment current.
type Profile struct {
	host.Account
	// Base is the environment before any profile has run.
	Base Env

	ctx      context.Context
	scratch  string
	captures sync.WaitGroup

	mu      sync.Mutex
	current *capture
}

// capture is one run of the login shell.
type capture struct {
	files            string
	began, waitUntil time.Time
	// fallback serves if this one fails or is slow.
	fallback Env

	done chan struct{}
	env  Env
	err  error
}

// Start begins the first capture. inherited is the daemon's own environment, and
// scratch a private folder. Captures stop with ctx.
func Start(ctx context.Context, account host.Account, inherited Env, scratch string) *Profile {
	p := &Profile{Account: account, Base: baseEnv(account, inherited), ctx: ctx, scratch: scratch}
	p.latest()
	return p
}

// Wait returns once the context has ended every capture.
func (p *Profile) Wait() { p.captures.Wait() }

// Env returns the login environment. With an error it returns the best there is:
// the last good capture, or else Base.
func (p *Profile) Env(ctx context.Context) (Env, error) {
	latest := p.latest()
	if !latest.finished() {
		select {
		case <-latest.done:
		case <-ctx.Done():
			return latest.fallback, context.Cause(ctx)
		case <-time.After(time.Until(latest.waitUntil)):
			return latest.fallback, fmt.Errorf("the profile of %s has not finished", p.Shell)
		}
	}
	return latest.env, latest.err
}

// latest starts a new capture if a profile file has changed since the last, or that failed.
func (p *Profile) latest() *capture {
	p.mu.Lock()
	defer p.mu.Unlock()
	known := p.Base
	if p.current != nil {
		if known = p.current.fallback; p.current.finished() {
			known = p.current.env
		}
	}
	files := fingerprint(profileFiles(p.Account, p.Base))
	unchanged := p.current != nil && p.current.files == files
	if unchanged && (!p.current.finished() || p.current.err == nil || time.Since(p.current.began) < retryAfter) {
		return p.current
	}
	ctx, cancel := context.WithTimeout(p.ctx, giveUpAfter)
	next := &capture{files: files, began: time.Now(), fallback: known, done: make(chan struct{})}
	// A profile that has failed before is not waited for again.
	if !unchanged {
		next.waitUntil = next.began.Add(patience)
	}
	p.captures.Go(func() {
		defer close(next.done)
		defer cancel()
		if next.env, next.err = p.runShell(ctx); next.err != nil {
			slog.Warn("reading the login environment", "error", next.err)
			next.env = next.fallback
		}
	})
	p.current = next
	return next
}

func (c *capture) finished() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

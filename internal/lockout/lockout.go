// Package lockout keeps an address that guesses at secrets from going on.
package lockout

import (
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"
)

// This many failures within Span lock an address out for Span.
const (
	Failures = 5
	Span     = 10 * time.Minute
	// maxAddresses bounds the memory. Past it, every new address counts as locked.
	maxAddresses = 4096
)

// Counter is ready to use as it is.
type Counter struct {
	mu     sync.Mutex
	failed map[netip.Addr][]time.Time
}

// Locked reports whether an address is to be refused, whatever it offers.
func (c *Counter) Locked(address netip.Addr, now time.Time) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.failed, func(_ netip.Addr, times []time.Time) bool { return now.Sub(times[len(times)-1]) >= Span })
	return len(c.failed[address]) >= Failures || c.failed[address] == nil && len(c.failed) >= maxAddresses
}

// Fail counts a failure of an address that is not locked.
func (c *Counter) Fail(address netip.Addr, now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.failed == nil {
		c.failed = map[netip.Addr][]time.Time{}
	}
	c.failed[address] = append(slices.DeleteFunc(c.failed[address], func(at time.Time) bool { return now.Sub(at) >= Span }), now)
}

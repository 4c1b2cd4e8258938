// Package lockout keeps an address that guesses at secrets from going on, across restarts too.
package lockout

import (
	"log/slog"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"ibeji/internal/state"
)

// This many failures within Span lock an address out for Span.
const (
	Failures = 5
	Span     = 10 * time.Minute
	// maxAddresses bounds the file. Past it, every new address counts as locked.
	maxAddresses = 1024
)

type failures = map[netip.Addr][]time.Time

// Counter has the recent failures of each address.
type Counter struct {
	file state.File[failures]

	mu     sync.Mutex
	failed failures
}

// Open loads the record, which need not exist.
func Open(path string) (*Counter, error) {
	c := &Counter{file: state.File[failures]{Path: path, Version: 1}, failed: failures{}}
	stored, _, err := c.file.Load()
	maps.Copy(c.failed, stored)
	return c, err
}

// Locked reports whether an address is to be refused, whatever it offers.
func (c *Counter) Locked(address netip.Addr, now time.Time) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.failed, func(_ netip.Addr, times []time.Time) bool { return len(recent(times, now)) == 0 })
	return len(c.failed[address]) >= Failures || c.failed[address] == nil && len(c.failed) >= maxAddresses
}

// Fail counts a failure of an address that is not locked. It counts even if it cannot be saved.
func (c *Counter) Fail(address netip.Addr, now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.failed[address] = append(recent(c.failed[address], now), now.Round(0))
	if err := c.file.Save(c.failed); err != nil {
		slog.Warn("saving a wrong guess", "error", err)
	}
}

// recent also drops what lies far ahead, so that a clock that was set back locks nobody out for long.
func recent(times []time.Time, now time.Time) []time.Time {
	return slices.DeleteFunc(slices.Clone(times), func(at time.Time) bool { return now.Sub(at).Abs() >= Span })
}

package lockout

import (
	"net/netip"
	"path/filepath"
	"testing"
	"time"
)

func open(t *testing.T, path string) *Counter {
	counter, err := Open(path)
	if err != nil {
		t.Fatal(err)
	}
	return counter
}

func TestLockout(t *testing.T) {
	path := filepath.Join(t.TempDir(), "guesses.json")
	counter := open(t, path)
	guesser, other, now := netip.MustParseAddr("10.0.0.1"), netip.MustParseAddr("10.0.0.2"), time.Now()
	for range 3 * Failures {
		if now = now.Add(Span / 4); counter.Locked(guesser, now) {
			t.Fatal("failures that are far apart locked it")
		}
		counter.Fail(guesser, now)
	}
	counter.Fail(guesser, now)
	counter = open(t, path)
	if !counter.Locked(guesser, now.Add(Span-time.Second)) || counter.Locked(other, now) || counter.Locked(guesser, now.Add(Span)) {
		t.Error("it is not locked alone, and for the span")
	}
	if open(t, path).Locked(guesser, now.Add(-24*time.Hour)) {
		t.Error("a clock that was set back keeps it locked")
	}
}

package lockout

import (
	"net/netip"
	"testing"
	"time"
)

func TestLockout(t *testing.T) {
	var counter Counter
	guesser, other, now := netip.MustParseAddr("10.0.0.1"), netip.MustParseAddr("10.0.0.2"), time.Now()
	for range 3 * Failures {
		if now = now.Add(Span / 4); counter.Locked(guesser, now) {
			t.Fatal("failures that are far apart locked it")
		}
		counter.Fail(guesser, now)
	}
	counter.Fail(guesser, now)
	if !counter.Locked(guesser, now.Add(Span-time.Second)) || counter.Locked(other, now) || counter.Locked(guesser, now.Add(Span)) {
		t.Error("it is not locked alone, and for the span")
	}
}

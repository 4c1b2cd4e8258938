package transfer

import "time"

const (
	// These are waits for the link, for each kilobyte. Compression starts at slowLink, which is about 1 Gbit/s,
	// and stops at fastLink, where the link cannot be the limit. From crawlingLink on, it is worth more time.
	fastLink, slowLink, crawlingLink = time.Microsecond, 8 * time.Microsecond, 12 * time.Microsecond
	// span is how many bytes the pace is averaged over. It is more than the socket's buffer can hide.
	span = 3 << 20
)

// How hard to compress.
const (
	none int32 = iota
	quick
	// thorough takes a third longer, and saves another sixteenth.
	thorough
)

// gauge judges whether the link is what holds a transfer up.
type gauge struct {
	slow bool
	// pace is the recent wait for each kilobyte on the wire.
	pace time.Duration
	// mistakes counts the times that compression had to start again. Each makes it slower to stop.
	mistakes int
}

func newGauge() gauge { return gauge{slow: true, pace: slowLink} }

func (g gauge) effort() int32 {
	switch {
	case !g.slow:
		return none
	case g.pace < crawlingLink:
		return quick
	default:
		return thorough
	}
}

// after takes in that size bytes were written, after a wait.
func (g gauge) after(size int, wait time.Duration) gauge {
	if !g.slow {
		// A slow link holds up every block. One long wait is only a lost packet, or a busy moment at the other end.
		wait = min(wait, 2*slowLink*time.Duration(size>>10))
	}
	g.pace = (g.pace*time.Duration(span-size) + wait<<10) / span
	if g.slow {
		g.slow = g.pace > fastLink>>g.mistakes
	} else if g.pace > slowLink {
		g.slow, g.mistakes = true, g.mistakes+1
	}
	return g
}

package transfer

import "time"

const (
	// Compression starts when a kilobyte of content waits this long for the link, which
	// is about 1 Gbit/s. It stops when one waits so little that the link cannot be the limit.
	slowLink, fastLink = 8 * time.Microsecond, 3 * time.Microsecond
	// span is what the pace is averaged over. It is more than the buffers on the way can hide.
	span = 8 << 20
	// provenFor is how long a link that has carried two spans uncompressed counts as fast.
	// Waits meanwhile are for the receiver's disk, which compression does not help.
	provenFor = 30 * time.Second
)

// gauge judges whether the link is what holds a transfer up.
type gauge struct {
	slow bool
	// pace is the recent wait for each kilobyte of content.
	pace time.Duration
	// mistakes counts the times that compression had to start again. Each makes it slower to stop.
	mistakes int
	// plain is how much has gone uncompressed without a slow spell.
	plain     int
	fastUntil time.Time
}

func newGauge() gauge { return gauge{slow: true, pace: slowLink} }

// after takes in that size bytes of content were written, after a wait.
func (g gauge) after(size int, wait time.Duration, now time.Time) gauge {
	g.pace = (g.pace*time.Duration(span-size) + wait<<10) / span
	switch {
	case g.slow:
		g.slow = g.pace > fastLink>>g.mistakes
	case g.pace <= slowLink:
		if g.plain += size; g.plain >= 2*span {
			g.mistakes, g.fastUntil = 0, now.Add(provenFor)
		}
	case now.Before(g.fastUntil):
		g.plain = 0
	default:
		g.slow, g.plain, g.mistakes = true, 0, g.mistakes+1
	}
	return g
}

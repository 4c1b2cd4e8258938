package transfer

import "time"

const (
	// Compression starts when a kilobyte waits this long for the link, which
	// is about 1 Gbit/s. It stops when one waits so little that the link cannot be the limit.
	slowLink, fastLink = 8 * time.Microsecond, 3 * time.Microsecond
	// The pace is averaged over so many bytes on the wire. The first is more than the socket's buffer
	// can hide. The second is for a link that has proved fast, where a wait is more likely for a busy machine.
	shortSpan, span = 3 << 20, 8 << 20
	// provenFor is how long a link that has carried two spans uncompressed counts as fast.
	// Waits meanwhile are for a busy machine, which compression does not help.
	provenFor = 30 * time.Second
)

// How hard to compress.
const (
	none int32 = iota
	quick
	// thorough takes a third longer and saves a sixteenth, which pays below some 600 Mbit/s.
	thorough
)

// gauge judges whether the link is what holds a transfer up.
type gauge struct {
	slow bool
	// pace is the recent wait for each kilobyte on the wire.
	pace time.Duration
	// mistakes counts the times that compression had to start again. Each makes it slower to stop.
	mistakes int
	// plain is how much has gone uncompressed without a slow spell.
	plain     int
	fastUntil time.Time
}

func newGauge() gauge { return gauge{slow: true, pace: slowLink} }

func (g gauge) effort() int32 {
	switch {
	case !g.slow:
		return none
	case g.pace < slowLink*3/2:
		return quick
	default:
		return thorough
	}
}

// after takes in that size bytes were written, after a wait.
func (g gauge) after(size int, wait time.Duration, now time.Time) gauge {
	if !g.slow {
		// A slow link holds up every block. One long wait is more likely for a processor.
		wait = min(wait, 2*slowLink*time.Duration(size>>10))
	}
	over := time.Duration(shortSpan)
	if !g.slow && now.Before(g.fastUntil) {
		over = span
	}
	g.pace = (g.pace*(over-time.Duration(size)) + wait<<10) / over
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

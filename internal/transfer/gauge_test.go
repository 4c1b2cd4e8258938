package transfer

import (
	"testing"
	"time"
)

func TestCompressionFollowsTheLink(t *testing.T) {
	// compressedShare sends 200 MiB that shrinks fourfold, with this wait for each kilobyte on the wire.
	compressedShare := func(wait func(block int) time.Duration) (percent int) {
		g, now := newGauge(), time.Now()
		for block := range 400 {
			size := BlockSize
			if g.slow {
				size, percent = size/4, percent+1
			}
			took := wait(block) * time.Duration(size>>10)
			now = now.Add(took)
			g = g.after(size, took, now)
		}
		return percent / 4
	}
	if got := compressedShare(func(int) time.Duration { return 27 * time.Microsecond }); got != 100 {
		t.Errorf("at 300 Mbit/s, %d%% was compressed", got)
	}
	// The wait shows only once the socket's buffer is full.
	behindBuffer := func(block int) time.Duration { return 27 * time.Microsecond * time.Duration(min(block/12, 1)) }
	if got := compressedShare(behindBuffer); got != 100 {
		t.Errorf("at 300 Mbit/s behind a buffer, %d%% was compressed", got)
	}
	stallingDisk := func(block int) time.Duration { return time.Duration(2+20*(block/100%2)) * time.Microsecond }
	if got := compressedShare(stallingDisk); got > 10 {
		t.Errorf("on a fast link, %d%% was compressed", got)
	}
}

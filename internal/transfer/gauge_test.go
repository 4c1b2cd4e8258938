package transfer

import (
	"testing"
	"time"
)

func TestCompressionFollowsTheLink(t *testing.T) {
	// compressedShare sends 200 MiB that shrinks fourfold, with this wait for each kilobyte on the wire.
	compressedShare := func(wait func(block int) time.Duration) (percent int) {
		g := newGauge()
		for block := range 400 {
			size := BlockSize
			if g.slow {
				size, percent = size/4, percent+1
			}
			g = g.after(size, wait(block)*time.Duration(size>>10))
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
	// The first eighth goes compressed, until the link has proved itself.
	nowAndThen := func(block int) time.Duration { return time.Duration(block%20/19) * 100 * time.Microsecond }
	if got := compressedShare(func(block int) time.Duration { return nowAndThen(max(block-50, 0)) }); got > 12 {
		t.Errorf("on a fast link that stalls now and then, %d%% was compressed", got)
	}
}

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"
)

const (
	wifiRate, wifiDelay = "300mbit", 5 * time.Millisecond
	airDevice           = "air0"
)

// overWiFi measures on a link that is slow and far.
func overWiFi(measure measurement) measurement {
	return func(ctx context.Context, l *lab) (result, error) { return l.delayed(wifiDelay).inLab(ctx, measure) }
}

// countingTrips measures again on a longer link. Each round trip that is waited for costs the added length once.
func countingTrips(measure measurement) measurement {
	const added = 10 * time.Millisecond
	return func(ctx context.Context, l *lab) (result, error) {
		near, err := overWiFi(measure)(ctx, l)
		if err != nil {
			return near, err
		}
		far, err := l.delayed(wifiDelay+added).inLab(ctx, measure)
		trips := func(near, far figure) string {
			return fmt.Sprintf("; round trips: %.1f", (far.low-near.low)/float64(2*added.Milliseconds()))
		}
		near.ours.note, near.theirs.note = trips(near.ours, far.ours), trips(near.theirs, far.theirs)
		return near, err
	}
}

func (s setting) delayed(delay time.Duration) setting {
	s.delay = delay
	return s
}

// startRelay takes each packet round the cable and through this program, since not every kernel has netem.
func (l *lab) startRelay(ctx context.Context) error {
	var relaying sync.WaitGroup
	l.afterwards(relaying.Wait)
	var devices [2]*os.File
	for i, end := range l.network.Ends {
		device, err := inside(end, func() (*os.File, error) { return openTUN(airDevice) })
		if err != nil {
			return err
		}
		l.afterwards(func() { device.Close() })
		devices[i] = device
		route := fmt.Sprintf("route add %s dev %s src %s", l.network.Ends[1-i].Address, airDevice, end.Address)
		if err := errors.Join(end.IP("link set "+airDevice+" up"), end.IP(route)); err != nil {
			return err
		}
	}
	relaying.Go(func() { relay(devices[0], devices[1], l.delay) })
	relaying.Go(func() { relay(devices[1], devices[0], l.delay) })
	return l.shapeDevice(ctx, airDevice, wifiRate)
}

func relay(from, to *os.File, delay time.Duration) {
	type packet struct {
		data []byte
		due  time.Time
	}
	flying := make(chan packet, 4096)
	go func() {
		defer close(flying)
		for buffer := make([]byte, 1<<17); ; {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			flying <- packet{slices.Clone(buffer[:n]), time.Now().Add(delay)}
		}
	}()
	for each := range flying {
		napUntil(each.due)
		_, _ = to.Write(each.data)
	}
}

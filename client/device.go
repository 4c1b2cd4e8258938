package client

import (
	"context"
	"strings"
	"time"

	"ibeji/internal/api"
	"ibeji/internal/lan"
	"ibeji/pair"
)

// lookTime is how long a listing waits to learn that the twin is there after all.
const lookTime = 1500 * time.Millisecond

// Pairing returns whom the link leads to, if anyone.
func (l *Link) Pairing() (pair.Pairing, bool) { return l.options.Trust.Current() }

// Name is that machine's, or empty.
func (l *Link) Name() string {
	pairing, _ := l.Pairing()
	return pairing.Name
}

// Resolve returns the name of the device meant. Empty means the twin.
func (l *Link) Resolve(device string) (string, error) {
	pairing, paired := l.options.Trust.Current()
	switch {
	case !paired:
		return "", api.ErrUnpaired
	case device != "" && !strings.EqualFold(device, pairing.Name):
		return "", api.Errorf(api.NotPaired, "this machine is not paired with %q", device).Hintf("its twin is %s", pairing.Name)
	}
	return pairing.Name, nil
}

// Device describes the twin, after a quick try at reaching it if the link is down.
func (l *Link) Device(ctx context.Context) (api.Device, bool) {
	ctx, cancel := context.WithTimeout(ctx, lookTime)
	defer cancel()
	p, _ := l.await(ctx)
	pairing, paired := l.options.Trust.Current()
	if !paired {
		return api.Device{}, false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	device := api.Device{Name: pairing.Name, Addresses: lan.Strings(pairing.Addresses), Status: l.status(), Mode: l.mode, Version: l.version, Hosting: pairing.Hosting, Fingerprint: pairing.Key.Fingerprint()}
	if p != nil {
		for _, each := range l.peers {
			device.RoundTripMS = max(device.RoundTripMS, float64(time.Duration(each.roundTrip.Load()).Microseconds())/1000)
		}
	} else if l.problem != nil {
		device.Problem = api.AsError(l.problem)
	}
	return device, true
}

package pair

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"ibeji/internal/api"
	"ibeji/internal/transport"
)

const seekDialTime = 3 * time.Second

// errStillPaired means that the other machine let us in as its twin, not to pair.
var errStillPaired = errors.New("it is still paired with this machine")

// seek keeps dialling the machine to pair with, since either may be the only one
// that can. It returns when the window closes, or with a reason to close it.
func (w *window) seek(target string) error {
	var said string
	say := func(remark string) {
		if remark != said {
			said = remark
			w.person.Noticef("%s", remark)
		}
	}
	for {
		addresses, err := w.find(target, say)
		if err != nil {
			return err
		}
		switch err := w.dialAny(addresses); {
		case err == nil || target == "" || w.ctx.Err() != nil:
		case errors.Is(err, transport.ErrSelf):
			return api.Errorf(api.Usage, "%s is this machine", target).Hintf("give the address that `ibeji pair` shows on the other one")
		case errors.Is(err, transport.ErrRefused):
			say("ibeji answers at " + addresses[0].String() + ", and is not pairing yet: run `ibeji pair` there")
		case errors.Is(err, errStillPaired):
			say("ibeji at " + addresses[0].String() + " is still paired with this machine: run `ibeji unpair` there, then `ibeji pair`")
		default:
			say("nothing answers at " + addresses[0].String() + " yet: run `ibeji pair` there, and check its firewall")
		}
		// Uneven pauses part two machines that keep dialling each other at once.
		if !api.Sleep(w.ctx, 100*time.Millisecond+rand.N(400*time.Millisecond)) {
			return nil
		}
	}
}

// find returns the addresses to try, which may be none as yet.
func (w *window) find(target string, say func(string)) ([]netip.AddrPort, error) {
	if target != "" && !api.IsName(target) {
		return Resolve(w.ctx, target)
	}
	machines := map[string]Sighting{}
	w.Browse(w.ctx, func(seen Sighting) {
		if seen.Name != "" && (target == "" || strings.EqualFold(seen.Name, target)) {
			seen.Addresses = append(machines[seen.ID].Addresses, seen.Addresses...)
			machines[seen.ID] = seen
		}
	})
	found := slices.Collect(maps.Values(machines))
	nearby := []api.Nearby{}
	for _, seen := range found {
		nearby = append(nearby, api.Nearby{Name: seen.Name, Address: seen.Addresses[0].String()})
	}
	slices.SortFunc(nearby, func(a, b api.Nearby) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Address, b.Address))
	})
	w.person.Sighted(nearby)
	switch {
	case len(found) == 1:
		return found[0].Addresses, nil
	case len(found) > 1:
		var names []string
		for _, each := range nearby {
			names = append(names, each.Name+" ("+each.Address+")")
		}
		say("several machines are pairing: " + strings.Join(names, ", ") + "; choose with `ibeji pair NAME` or its address")
	case target != "":
		if addresses, err := Resolve(w.ctx, target); err == nil {
			return addresses, nil
		}
		say("no machine called " + target + " is pairing yet: run `ibeji pair` there, or give its address here")
	}
	return nil, nil
}

// dialAny hands the first address that lets us in to the window, and waits out the attempt.
func (w *window) dialAny(addresses []netip.AddrPort) error {
	var failures []error
	for _, address := range addresses {
		dialling, cancel := context.WithTimeout(w.ctx, seekDialTime)
		conn, err := transport.Dial(dialling, address, transport.PairUser, w.Identity, nil)
		cancel()
		if err == nil {
			return w.offer(conn)
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

func (w *window) offer(conn *transport.Conn) error {
	defer conn.Close()
	defer context.AfterFunc(w.ctx, func() { conn.Close() })()
	go conn.Ignore()
	stalled := time.AfterFunc(stepTime, func() { conn.Close() })
	channel, requests, err := conn.OpenChannel(transport.PairChannel, nil)
	stalled.Stop()
	if _, refused := errors.AsType[*ssh.OpenChannelError](err); refused {
		return errStillPaired
	} else if err != nil {
		return err
	}
	next := attempt{newExchange(conn, channel, requests), make(chan struct{})}
	select {
	case w.attempts <- next:
		<-next.done
	case <-w.ctx.Done():
	}
	return nil
}

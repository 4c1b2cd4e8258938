// Package ports knows this machine's listening ports: whose they are, which need more
// than `tunnel`, and how to connect to one.
package ports

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"ibeji/internal/api"
)

// A listing is used again for this many times as long as it took, up to a limit. So
// where it is slow to make, a burst of connections shares one.
const (
	reuseFactor  = 20
	longestReuse = 2 * time.Second
)

// socket is one that listens.
type socket struct {
	address netip.AddrPort
	owner
}

// owner is zero for another user's.
type owner struct {
	pid     int
	program string
}

// Lister lists the listening ports. The zero value is ready to use.
type Lister struct {
	mu     sync.Mutex
	last   []api.Listener
	until  time.Time
	owners map[string]owner
}

// All looks afresh.
func (l *Lister) All(ctx context.Context) ([]api.Listener, error) {
	l.mu.Lock()
	l.until, l.owners = time.Time{}, nil
	l.mu.Unlock()
	return l.Recent(ctx, nil)
}

// Recent returns the listeners that are wanted. It looks again if it knows of none.
func (l *Lister) Recent(ctx context.Context, wanted func(api.Listener) bool) ([]api.Listener, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	pick := func() []api.Listener {
		return slices.DeleteFunc(slices.Clone(l.last), func(each api.Listener) bool { return wanted != nil && !wanted(each) })
	}
	began := time.Now()
	if found := pick(); len(found) > 0 && began.Before(l.until) {
		return found, nil
	}
	sockets, err := l.sockets(ctx)
	if err != nil {
		return nil, api.Errorf(api.Failed, "the listening ports cannot be listed: %v", err).Hintf("on Linux that needs /proc, and on macOS /usr/sbin/lsof")
	}
	l.last, l.until = merge(sockets), time.Now().Add(min(reuseFactor*time.Since(began), longestReuse))
	return pick(), nil
}

// merge makes one line of a program's sockets on a port.
func merge(sockets []socket) []api.Listener {
	slices.SortFunc(sockets, func(a, b socket) int {
		return cmp.Or(cmp.Compare(a.address.Port(), b.address.Port()), cmp.Compare(a.pid, b.pid), a.address.Compare(b.address))
	})
	listeners := []api.Listener{}
	for _, each := range sockets {
		if n := len(listeners); n == 0 || listeners[n-1].Port != each.address.Port() || listeners[n-1].Program != each.program {
			listeners = append(listeners, api.Listener{Port: each.address.Port(), Program: each.program, PID: each.pid})
		}
		if last, address := &listeners[len(listeners)-1], each.address.Addr().Unmap().String(); !slices.Contains(last.Addresses, address) {
			last.Addresses = append(last.Addresses, address)
		}
	}
	return listeners
}

// parseLsof reads what `lsof -F pctn` prints: a field on each line, after a letter that names it.
func parseLsof(output string) (sockets []socket) {
	var process owner
	everywhere := ""
	for line := range strings.Lines(output) {
		switch value := strings.TrimSuffix(line[1:], "\n"); line[0] {
		case 'p':
			process.pid, _ = strconv.Atoi(value)
		case 'c':
			process.program = value
		case 't':
			everywhere = map[string]string{"IPv4": "0.0.0.0", "IPv6": "[::]"}[value]
		case 'n':
			if address, err := netip.ParseAddrPort(strings.Replace(value, "*", everywhere, 1)); err == nil {
				sockets = append(sockets, socket{address, process})
			}
		}
	}
	return sockets
}

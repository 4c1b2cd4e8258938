package quota

import (
	"net"
	"net/netip"
	"slices"
	"sync"

	"ibeji/internal/lan"
)

// LobbySize is how many connections a Lobby holds.
const LobbySize = 128

// Lobby holds the connections that have not proved whose they are. When it is
// full, the address with the most loses its oldest. So a stranger who holds
// connections open pushes out only his own. It is ready to use as it is.
type Lobby struct {
	mu      sync.Mutex
	waiting []net.Conn
}

// Enter adds a connection, unless it is there.
func (l *Lobby) Enter(conn net.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if slices.Contains(l.waiting, conn) {
		return
	} else if len(l.waiting) >= LobbySize {
		i := l.victim()
		// Closing TLS or a channel is a write, which its other end can hold up until it goes.
		go l.waiting[i].Close()
		l.waiting = slices.Delete(l.waiting, i, i+1)
	}
	l.waiting = append(l.waiting, conn)
}

// Leave takes a connection out, if it is there.
func (l *Lobby) Leave(conn net.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waiting = slices.DeleteFunc(l.waiting, func(other net.Conn) bool { return other == conn })
}

func (l *Lobby) victim() (index int) {
	source := func(i int) netip.Addr { return lan.AddrPort(l.waiting[i].RemoteAddr()).Addr() }
	counts := map[netip.Addr]int{}
	for i := range l.waiting {
		counts[source(i)]++
	}
	for i := range l.waiting {
		if counts[source(i)] > counts[source(index)] {
			index = i
		}
	}
	return index
}

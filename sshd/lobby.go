package sshd

import (
	"net"
	"net/netip"
	"slices"
	"sync"

	"ibeji/internal/lan"
)

const lobbySize = 128

// lobby holds the connections that have not proved to be the twin's. When it is
// full, the address with the most loses its oldest. So a stranger who holds
// connections open pushes out only his own.
type lobby struct {
	mu      sync.Mutex
	waiting []net.Conn
}

func (l *lobby) enter(socket net.Conn) (leave func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.waiting) >= lobbySize {
		i := l.victim()
		l.waiting[i].Close()
		l.waiting = slices.Delete(l.waiting, i, i+1)
	}
	l.waiting = append(l.waiting, socket)
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.waiting = slices.DeleteFunc(l.waiting, func(other net.Conn) bool { return other == socket })
	}
}

func (l *lobby) victim() (index int) {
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

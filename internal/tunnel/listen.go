package tunnel

import (
	"errors"
	"math"
	"net"
	"net/netip"
	"runtime"
	"syscall"
	"time"

	"ibeji/internal/ports"
)

const (
	// remap is added to a port that is taken, so 3000 becomes 43000.
	remap = 40000
	// nextTries is how many ports on from there are tried, before any will do.
	nextTries = 20
	probeTime = 200 * time.Millisecond
)

// candidates lists the local ports to try for one of the twin's, the best first. Zero is any.
func candidates(port, last uint16) (all []uint16) {
	if last != 0 {
		all = append(all, last)
	}
	all = append(all, port)
	first := int(port) + remap
	if first > math.MaxUint16 {
		first = int(port) + 1
	}
	for next := first; next < min(first+nextTries, math.MaxUint16+1); next++ {
		all = append(all, uint16(next))
	}
	return append(all, 0, 0, 0)
}

// listen takes a port on both loopback addresses, or on neither. With only one, "localhost"
// could mean the twin to one program and a server here to the next.
func listen(port uint16) (listeners []net.Listener, taken uint16, err error) {
	for _, address := range ports.Both {
		listener, err := listenOn(netip.AddrPortFrom(address, port))
		if address.Is6() && (errors.Is(err, syscall.EADDRNOTAVAIL) || errors.Is(err, syscall.EAFNOSUPPORT)) {
			break
		} else if err != nil {
			closeAll(listeners)
			return nil, 0, err
		}
		listeners, port = append(listeners, listener), listener.Addr().(*net.TCPAddr).AddrPort().Port()
	}
	return listeners, port, nil
}

func listenOn(address netip.AddrPort) (net.Listener, error) {
	// macOS lets this shadow a server that listens on every address, and Linux does not.
	if runtime.GOOS == "darwin" && address.Port() != 0 {
		if other, err := net.DialTimeout("tcp", address.String(), probeTime); err == nil {
			other.Close()
			return nil, syscall.EADDRINUSE
		}
	}
	return net.Listen("tcp", address.String())
}

func closeAll(listeners []net.Listener) {
	for _, listener := range listeners {
		listener.Close()
	}
}

package ports

import (
	"context"
	"net"
	"net/netip"
	"strings"
	"time"
)

// Both are what "localhost" means. A server often listens on only one of them.
var Both = []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}

// Loopback returns the addresses to try for a host, or none if it is not on loopback.
// No name is looked up, since the answer could be anywhere.
func Loopback(host string) []netip.Addr {
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	address, _ := netip.ParseAddr(strings.Trim(host, "[]"))
	switch address = address.Unmap(); {
	case host == "" || host == "localhost" || strings.HasSuffix(host, ".localhost") || address == Both[0] || address.IsUnspecified():
		return Both
	case address == Both[1]:
		return []netip.Addr{Both[1], Both[0]}
	case address.IsLoopback():
		return []netip.Addr{address}
	default:
		return nil
	}
}

// Dial connects to the first address that answers. Its error is the first one's.
func Dial(ctx context.Context, addresses []netip.Addr, port uint16) (_ *net.TCPConn, failure error) {
	for i, address := range addresses {
		var dialer net.Dialer
		if deadline, bounded := ctx.Deadline(); bounded {
			dialer.Timeout = time.Until(deadline) / time.Duration(len(addresses)-i)
		}
		socket, err := dialer.DialTCP(ctx, "tcp", netip.AddrPort{}, netip.AddrPortFrom(address, port))
		if err == nil {
			return socket, nil
		} else if failure == nil {
			failure = err
		}
	}
	return nil, failure
}

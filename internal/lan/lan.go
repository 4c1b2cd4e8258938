// Package lan knows which addresses count as the local network.
package lan

import (
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
)

// DefaultPort is where a daemon listens unless it is told otherwise.
const DefaultPort = 7749

// Ranges are the addresses that are local wherever they are met: loopback, private, link-local,
// and 100.64/10, where Tailscale and its like put their machines.
var Ranges = sync.OnceValue(func() (ranges []netip.Prefix) {
	for spelled := range strings.FieldsSeq("127.0.0.0/8 ::1/128 10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 fc00::/7 169.254.0.0/16 fe80::/10 100.64.0.0/10") {
		ranges = append(ranges, netip.MustParsePrefix(spelled))
	}
	return ranges
})

// InRanges reports whether an address is in one of the Ranges.
func InRanges(addr netip.Addr) bool {
	return slices.ContainsFunc(Ranges(), func(p netip.Prefix) bool { return p.Contains(addr.Unmap().WithZone("")) })
}

// Interface is a network interface that is up, with its addresses.
type Interface struct {
	net.Interface
	Prefixes []netip.Prefix
}

// Named reports whether its name starts with any of these.
func (i Interface) Named(starts ...string) bool {
	return slices.ContainsFunc(starts, func(start string) bool { return strings.HasPrefix(i.Name, start) })
}

// Interfaces lists those that are up and have an address, loopback apart.
func Interfaces() []Interface {
	all, _ := net.Interfaces()
	var up []Interface
	for _, each := range all {
		if each.Flags&net.FlagUp == 0 || each.Flags&net.FlagLoopback != 0 {
			continue
		}
		found := Interface{Interface: each}
		addresses, _ := each.Addrs()
		for _, address := range addresses {
			if prefix, err := netip.ParsePrefix(address.String()); err == nil {
				found.Prefixes = append(found.Prefixes, prefix)
			}
		}
		if len(found.Prefixes) > 0 {
			up = append(up, found)
		}
	}
	return up
}

// IsLocal reports whether ibeji may talk to addr at all.
func IsLocal(addr netip.Addr) bool {
	return isLocal(addr, nil) || isLocal(addr, Interfaces())
}

func isLocal(addr netip.Addr, interfaces []Interface) bool {
	addr = addr.Unmap().WithZone("")
	if InRanges(addr) {
		return true
	}
	return slices.ContainsFunc(interfaces, func(i Interface) bool {
		// A prefix of no length claims the whole internet, which is no link.
		return slices.ContainsFunc(i.Prefixes, func(p netip.Prefix) bool { return p.Bits() > 0 && p.Contains(addr) })
	})
}

// Addresses returns where a listener on listen can be reached through i.
func (i Interface) Addresses(listen netip.AddrPort) []netip.AddrPort {
	var addresses []netip.AddrPort
	for _, prefix := range i.Prefixes {
		if listen.Addr().IsUnspecified() || listen.Addr().WithZone("") == prefix.Addr() {
			addresses = append(addresses, netip.AddrPortFrom(prefix.Addr(), listen.Port()))
		}
	}
	return addresses
}

// Addresses returns what to tell another machine about a listener on listen, IPv4
// first. IPv6 link-local addresses are left out: they need the dialler's zone.
func Addresses(listen netip.AddrPort) []netip.AddrPort {
	if !listen.Addr().IsUnspecified() {
		return []netip.AddrPort{listen}
	}
	var addresses []netip.AddrPort
	for _, each := range Interfaces() {
		addresses = append(addresses, slices.DeleteFunc(each.Addresses(listen), needsZone)...)
	}
	slices.SortStableFunc(addresses, func(a, b netip.AddrPort) int { return a.Addr().BitLen() - b.Addr().BitLen() })
	return addresses
}

// Likeliest is Addresses for a person, with those of containers and VPNs last.
func Likeliest(listen netip.AddrPort) []netip.AddrPort {
	addresses, rank := Addresses(listen), map[netip.AddrPort]int{}
	for _, each := range Interfaces() {
		if each.Flags&net.FlagPointToPoint != 0 || each.Named("docker", "br-", "virbr", "vmnet", "bridge", "lxc", "cni", "podman") {
			for _, address := range each.Addresses(listen) {
				rank[address] = 1
			}
		}
	}
	slices.SortStableFunc(addresses, func(a, b netip.AddrPort) int { return rank[a] - rank[b] })
	return addresses
}

// needsZone reports whether address means something only with an interface's name.
func needsZone(address netip.AddrPort) bool {
	return address.Addr().Is6() && address.Addr().IsLinkLocalUnicast()
}

// AddrPort returns a TCP address in its plain form, or zero for any other kind.
func AddrPort(address net.Addr) netip.AddrPort {
	tcp, ok := address.(*net.TCPAddr)
	if !ok {
		return netip.AddrPort{}
	}
	return netip.AddrPortFrom(tcp.AddrPort().Addr().Unmap(), tcp.AddrPort().Port())
}

// Strings spells addresses out.
func Strings(addresses []netip.AddrPort) []string {
	spelled := make([]string, len(addresses))
	for i, address := range addresses {
		spelled[i] = address.String()
	}
	return spelled
}

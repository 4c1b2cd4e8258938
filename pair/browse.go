package pair

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/miekg/dns"
	"golang.org/x/net/ipv4"

	"ibeji/internal/api"
	"ibeji/internal/lan"
)

const (
	browseTime = 600 * time.Millisecond
	// maxSightings bounds what a noisy network can make us dial.
	maxSightings = 32
)

var (
	groupIPv4 = netip.AddrPortFrom(netip.AddrFrom4([4]byte{224, 0, 0, 251}), 5353)
	groupIPv6 = netip.AddrFrom16([16]byte{0: 0xff, 1: 0x02, 15: 0xfb})
)

// Sighting is a machine that answered a query. Name is set only while it is pairing.
type Sighting struct {
	ID, Name  string
	Addresses []netip.AddrPort
}

// Browser reports other machines, one at a time, and returns within a second.
type Browser func(ctx context.Context, found func(Sighting))

// Browse is a Browser. It sends its own queries: the library's client cannot
// start on a network without a default route, and hides who answered.
func (d *Discovery) Browse(ctx context.Context, found func(Sighting)) {
	ctx, cancel := context.WithTimeout(ctx, browseTime)
	defer cancel()
	var (
		queries sync.WaitGroup
		mu      sync.Mutex
		count   int
	)
	for _, each := range d.interfaces() {
		for _, group := range []netip.AddrPort{groupIPv4, netip.AddrPortFrom(groupIPv6.WithZone(each.Name), groupIPv4.Port())} {
			queries.Go(func() {
				query(ctx, each, group, func(seen Sighting) {
					mu.Lock()
					defer mu.Unlock()
					if seen.ID != d.Key.ID() && count < maxSightings {
						count++
						found(seen)
					}
				})
			})
		}
	}
	queries.Wait()
}

// query asks once, and reads answers until ctx ends. Discovery is only hints, so
// an interface that cannot send is passed over.
func query(ctx context.Context, on lan.Interface, group netip.AddrPort, found func(Sighting)) {
	network := "udp6"
	if group.Addr().Is4() {
		network = "udp4"
	}
	socket, err := net.ListenUDP(network, nil)
	if err != nil {
		return
	}
	defer socket.Close()
	defer context.AfterFunc(ctx, func() { socket.Close() })()
	if group.Addr().Is4() && ipv4.NewPacketConn(socket).SetMulticastInterface(&on.Interface) != nil {
		return
	}
	question := dns.Msg{Question: []dns.Question{{Name: service + ".local.", Qtype: dns.TypePTR, Qclass: dns.ClassINET}}}
	packet, _ := question.Pack()
	if _, err := socket.WriteToUDPAddrPort(packet, group); err != nil {
		return
	}
	packet = make([]byte, 9000)
	for {
		n, from, err := socket.ReadFromUDPAddrPort(packet)
		if err != nil {
			return
		}
		if seen, ok := parseSighting(packet[:n], from.Addr()); ok {
			found(seen)
		}
	}
}

// parseSighting puts the sender's address first, since that one is known to reach us.
func parseSighting(packet []byte, sender netip.Addr) (seen Sighting, ok bool) {
	var answer dns.Msg
	if answer.Unpack(packet) != nil {
		return seen, false
	}
	addrs, port := []netip.Addr{sender}, uint16(0)
	for _, record := range slices.Concat(answer.Answer, answer.Extra) {
		ours := strings.HasSuffix(record.Header().Name, "."+service+".local.")
		switch record := record.(type) {
		case *dns.SRV:
			if ours {
				port = record.Port
			}
		case *dns.TXT:
			for _, field := range record.Txt {
				if key, value, _ := strings.Cut(field, "="); ours && api.IsName(value) && key == "id" {
					seen.ID = value
				} else if ours && api.IsName(value) && key == "name" {
					seen.Name = value
				}
			}
		case *dns.A:
			if addr, ok := netip.AddrFromSlice(record.A); ok && addr.Unmap() != sender && len(addrs) < 4 {
				addrs = append(addrs, addr.Unmap())
			}
		}
	}
	for _, addr := range addrs {
		seen.Addresses = append(seen.Addresses, netip.AddrPortFrom(addr, port))
	}
	return seen, seen.ID != "" && port != 0
}

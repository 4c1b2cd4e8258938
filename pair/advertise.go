package pair

import (
	"context"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hashicorp/mdns"
	"github.com/miekg/dns"

	"ibeji/internal/api"
	"ibeji/internal/lan"
)

const (
	service = "_ibeji._tcp"
	// checkInterfacesEvery bounds how long a new address goes unadvertised.
	checkInterfacesEvery = 3 * time.Second
	maxInterfaces        = 16
)

// Discovery finds other machines by mDNS, and lets them find this one.
type Discovery struct {
	Key    Key
	Name   string
	Listen netip.AddrPort
	Off    bool
	// These say what to answer: the ID for a twin to go by, the name as well while
	// pairing, and otherwise nothing.
	Trust  *Trust
	Pairer *Pairer

	// trouble says why an interface is not being answered on, if one is not.
	trouble atomic.Pointer[error]
}

// Advertise answers queries on every suitable interface until ctx ends. It starts
// afresh when an address changes, and after sleep, which drops group membership.
func (d *Discovery) Advertise(ctx context.Context) {
	for !d.Off && ctx.Err() == nil {
		interfaces := d.interfaces()
		servers := d.serveAll(interfaces)
		d.awaitChange(ctx, interfaces)
		for _, server := range servers {
			_ = server.Shutdown()
		}
	}
}

func (d *Discovery) serveAll(interfaces []lan.Interface) (servers []*mdns.Server) {
	var trouble error
	for _, each := range interfaces {
		if server, err := d.serve(each); err == nil {
			servers = append(servers, server)
		} else {
			slog.Warn("advertising by mDNS", "interface", each.Name, "error", err)
			trouble = fmt.Errorf("on %s, %w", each.Name, err)
		}
	}
	d.trouble.Store(&trouble)
	return servers
}

// awaitChange returns once the interfaces differ from these, the machine has slept, or ctx ends.
func (d *Discovery) awaitChange(ctx context.Context, known []lan.Interface) {
	for before := time.Now().Round(0); api.Sleep(ctx, checkInterfacesEvery); before = time.Now().Round(0) {
		slept := time.Since(before) > 3*checkInterfacesEvery
		if slept || fmt.Sprint(d.interfaces()) != fmt.Sprint(known) {
			return
		}
	}
}

// Answering returns the names of the interfaces that mDNS is used on, and why one of them fails, if it does.
func (d *Discovery) Answering() (names []string, err error) {
	for _, each := range d.interfaces() {
		names = append(names, each.Name)
	}
	if trouble := d.trouble.Load(); trouble != nil {
		err = *trouble
	}
	return names, err
}

func (d *Discovery) interfaces() []lan.Interface {
	if d.Off {
		return nil
	}
	found := slices.DeleteFunc(lan.Interfaces(), func(each lan.Interface) bool { return !suitable(each) || len(each.Addresses(d.Listen)) == 0 })
	return found[:min(len(found), maxInterfaces)]
}

// suitable leaves out tunnels, and the interfaces of containers and of AirDrop.
func suitable(each lan.Interface) bool {
	routed := slices.ContainsFunc(each.Prefixes, func(p netip.Prefix) bool { return p.Addr().Is4() || !p.Addr().IsLinkLocalUnicast() })
	return each.Flags&net.FlagMulticast != 0 && each.Flags&net.FlagPointToPoint == 0 &&
		!each.Named("docker", "awdl", "llw", "anpi") && (routed || !each.Named("veth"))
}

func (d *Discovery) serve(on lan.Interface) (*mdns.Server, error) {
	var ips []net.IP
	for _, address := range on.Addresses(d.Listen) {
		ips = append(ips, address.Addr().AsSlice())
	}
	// The host name is our own, so as not to answer for the machine's.
	id := d.Key.ID()
	quiet, err := mdns.NewMDNSService(id, service, "", "ibeji-"+id+".local.", int(d.Listen.Port()), ips, []string{"id=" + id})
	if err != nil {
		return nil, err
	}
	named := *quiet
	named.TXT = []string{"id=" + id, "name=" + d.Name}
	records := zone(func(question dns.Question) []dns.RR {
		if _, pairing := d.Pairer.Window(); pairing {
			return named.Records(question)
		}
		if _, paired := d.Trust.Current(); paired {
			return quiet.Records(question)
		}
		return nil
	})
	// The library logs every odd packet on the network.
	return mdns.NewServer(&mdns.Config{Zone: records, Iface: &on.Interface, Logger: log.New(io.Discard, "", 0)})
}

type zone func(dns.Question) []dns.RR

func (z zone) Records(question dns.Question) []dns.RR { return z(question) }

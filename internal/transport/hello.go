package transport

import (
	"net/netip"
	"slices"

	"ibeji/internal/api"
	"ibeji/internal/lan"
	"ibeji/internal/text"
)

// This binary speaks protocol, and works with any from oldestProtocol on.
const (
	protocol       = 1
	oldestProtocol = 1
)

const maxAdvertised = 8

// Hello is what each end says of itself, in pairing and in every heartbeat.
type Hello struct {
	Protocol       int    `json:"protocol"`
	OldestProtocol int    `json:"oldest_protocol"`
	Version        string `json:"version"`

	// Bulk marks the second connection, which keeps copies out of typing's way.
	Bulk bool `json:"bulk,omitempty"`

	Name      string           `json:"name"`
	Mode      api.Mode         `json:"mode,omitempty"`
	Port      uint16           `json:"port"`
	Addresses []netip.AddrPort `json:"addresses,omitempty"`
}

// NewHello describes this machine, whose SSH server listens on listen.
func NewHello(name string, mode api.Mode, listen netip.AddrPort) Hello {
	addresses := lan.Addresses(listen)
	return Hello{
		Protocol: protocol, OldestProtocol: oldestProtocol, Version: api.Version(),
		Name: name, Mode: mode, Port: listen.Port(), Addresses: addresses[:min(len(addresses), maxAdvertised)],
	}
}

// ForStrangers leaves out what is only the twin's to know.
func (h Hello) ForStrangers() Hello {
	h.Mode = ""
	return h
}

// WorksWith returns nil, or an error that names the machine to upgrade.
func (h Hello) WorksWith(other Hello) error {
	older, newer := other, h
	if h.Protocol < other.OldestProtocol {
		older, newer = h, other
	} else if other.Protocol >= h.OldestProtocol {
		return nil
	}
	return api.Errorf(api.VersionMismatch, "ibeji %s on %s is too old for ibeji %s on %s",
		text.Shorten(older.Version, 64), older.Name, text.Shorten(newer.Version, 64), newer.Name).
		Hintf("upgrade ibeji on %s, and run `ibeji daemon --stop` there", older.Name)
}

// Candidates returns where the sender of a hello that came over conn may be dialled.
func (h Hello) Candidates(conn *Conn) []netip.AddrPort {
	seen := conn.Remote()
	if !conn.Dialled {
		seen = netip.AddrPortFrom(seen.Addr(), h.Port)
	}
	all := append([]netip.AddrPort{seen}, h.Addresses[:min(len(h.Addresses), maxAdvertised)]...)
	var candidates []netip.AddrPort
	for _, address := range all {
		// Loopback addresses make sense only to a machine met on loopback, and to
		// that one no others are needed.
		sameSide := address.Addr().IsLoopback() == seen.Addr().IsLoopback()
		if address.IsValid() && address.Port() != 0 && sameSide && !slices.Contains(candidates, address) && lan.IsLocal(address.Addr()) {
			candidates = append(candidates, address)
		}
	}
	return candidates
}

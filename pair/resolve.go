package pair

import (
	"context"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"ibeji/internal/api"
	"ibeji/internal/lan"
)

// Resolve turns HOST[:PORT] into the local addresses that it stands for.
func Resolve(ctx context.Context, target string) ([]netip.AddrPort, error) {
	host, port := strings.Trim(target, "[]"), uint64(lan.DefaultPort)
	if name, number, err := net.SplitHostPort(target); err == nil {
		if port, err = strconv.ParseUint(number, 10, 16); err != nil || port == 0 {
			return nil, api.Errorf(api.Usage, "%q has no valid port", target).Hintf("write HOST or HOST:PORT, as `ibeji pair` shows on the other machine")
		}
		host = name
	}
	addr, err := netip.ParseAddr(host)
	found := []netip.Addr{addr}
	if err != nil {
		if found, err = net.DefaultResolver.LookupNetIP(ctx, "ip", host); err != nil {
			return nil, api.Errorf(api.Unreachable, "no address was found for %q", host).Hintf("give the address that `ibeji pair` shows on the other machine")
		}
	}
	var addresses []netip.AddrPort
	for _, addr := range found {
		if lan.IsLocal(addr) {
			addresses = append(addresses, netip.AddrPortFrom(addr.Unmap(), uint16(port)))
		}
	}
	if len(addresses) == 0 {
		return nil, api.Errorf(api.Unreachable, "%s is not on a local network", host).Hintf("put both machines on one network, or on a VPN such as Tailscale or WireGuard")
	}
	return addresses, nil
}

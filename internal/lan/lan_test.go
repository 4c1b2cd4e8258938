package lan

import (
	"net/netip"
	"strings"
	"testing"
)

func TestIsLocal(t *testing.T) {
	onLink := []Interface{{Prefixes: []netip.Prefix{netip.MustParsePrefix("2001:db8:1::5/64"), netip.MustParsePrefix("192.0.2.9/24"), netip.MustParsePrefix("198.51.100.1/0")}}}
	for want, addresses := range map[bool]string{
		true:  "127.0.0.1 ::1 10.1.2.3 172.31.0.1 192.168.1.1 ::ffff:192.168.1.1 169.254.1.1 fe80::1%en0 fd7a::1 100.64.0.1 100.127.255.255 192.0.2.77 2001:db8:1::99",
		false: "172.32.0.1 100.128.0.1 100.63.255.255 203.0.113.1 ::ffff:203.0.113.1 2001:db8:2::1 0.0.0.0 :: 224.0.0.251",
	} {
		for address := range strings.FieldsSeq(addresses) {
			if isLocal(netip.MustParseAddr(address), onLink) != want {
				t.Errorf("%s: want %t", address, want)
			}
		}
	}
}

package pair

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"slices"
	"testing"

	"github.com/hashicorp/mdns"
	"github.com/miekg/dns"
	"golang.org/x/crypto/ssh"

	"ibeji/internal/api"
	"ibeji/internal/state"
	"ibeji/internal/transport"
)

func newPublicKey(t testing.TB) ssh.PublicKey {
	signer, err := LoadIdentity(state.Dir(t.TempDir()), false)
	if err != nil {
		t.Fatal(err)
	}
	return signer.PublicKey()
}

func TestDigitsDependOnEverything(t *testing.T) {
	a, b, c := newPublicKey(t), newPublicKey(t), newPublicKey(t)
	// Two sets of digits, so that a chance match is one in a million million.
	both := func(session string, dialler, listener party) string {
		return digits([]byte(session), dialler, listener) + digits([]byte(session+"'"), dialler, listener)
	}
	honest := both("s", party{a, nonce{1}}, party{b, nonce{2}})
	for name, other := range map[string]string{
		"session":          both("t", party{a, nonce{1}}, party{b, nonce{2}}),
		"dialler's key":    both("s", party{c, nonce{1}}, party{b, nonce{2}}),
		"listener's key":   both("s", party{a, nonce{1}}, party{c, nonce{2}}),
		"dialler's nonce":  both("s", party{a, nonce{3}}, party{b, nonce{2}}),
		"listener's nonce": both("s", party{a, nonce{1}}, party{b, nonce{3}}),
		"roles":            both("s", party{b, nonce{2}}, party{a, nonce{1}}),
	} {
		if other == honest {
			t.Errorf("the digits ignore the %s", name)
		}
	}
}

type fakeKeychain struct {
	key    []byte
	locked bool
}

func (*fakeKeychain) String() string          { return "the Keychain" }
func (k *fakeKeychain) save(key []byte) error { k.key = key; return nil }

func (k *fakeKeychain) load() ([]byte, error) {
	if k.locked {
		return nil, errors.New("locked")
	} else if k.key == nil {
		return nil, os.ErrNotExist
	}
	return k.key, nil
}

func TestKeyStaysWhereItWasPut(t *testing.T) {
	t.Setenv("IBEJI_HOME", "")
	dir, keychain := state.Dir(t.TempDir()), &fakeKeychain{locked: true}
	if _, err := loadIdentity(dir, keychain, true); !api.Is(err, api.BadState) || keychain.key != nil {
		t.Fatalf("a locked keychain gave %v", err)
	}
	keychain.locked = false
	first, err := loadIdentity(dir, keychain, true)
	if _, missing := os.Stat(dir.Path("id_ed25519")); err != nil || missing == nil {
		t.Fatalf("the key did not go to the keychain alone: %v", err)
	}
	if again, err := loadIdentity(dir, keychain, false); err != nil || !transport.SameKey(again.PublicKey(), first.PublicKey()) {
		t.Errorf("turning the setting off lost the key: %v", err)
	}
	for name, broken := range map[string]keyStore{"locked": &fakeKeychain{locked: true}, "emptied": &fakeKeychain{}, "absent": nil} {
		if _, err := loadIdentity(dir, broken, true); !api.Is(err, api.BadState) {
			t.Errorf("with the keychain %s, got %v", name, err)
		}
	}
}

func TestAddressesStayBoundedAndSettle(t *testing.T) {
	at := func(n int) netip.AddrPort { return netip.AddrPortFrom(netip.MustParseAddr("10.0.0.1"), uint16(n)) }
	twin := Twin{}.Reached(at(1))
	for n := 2; n < 50; n++ {
		twin = twin.Learned([]netip.AddrPort{at(n)})
	}
	if len(twin.Addresses) != maxAddresses || twin.Addresses[0] != at(1) || twin.Addresses[1] != at(49) {
		t.Errorf("the addresses are %v", twin.Addresses)
	}
	if again := twin.Learned([]netip.AddrPort{at(40), at(49)}); !slices.Equal(again.Addresses, twin.Addresses) {
		t.Error("known addresses were shuffled, which would cost a write for every heartbeat")
	}
}

func answerFor(t testing.TB, name string, txt ...string) []byte {
	zone, err := mdns.NewMDNSService("x", name, "", "x.local.", 7749, []net.IP{net.IPv4(172, 17, 0, 1)}, txt)
	if err != nil {
		t.Fatal(err)
	}
	packet, _ := (&dns.Msg{Answer: zone.Records(dns.Question{Name: name + ".local.", Qtype: dns.TypePTR})}).Pack()
	return packet
}

func TestSightings(t *testing.T) {
	sender := netip.MustParseAddr("192.168.1.5")
	seen, ok := parseSighting(answerFor(t, service, "id=abc", "name=desktop"), sender)
	if !ok || seen.ID != "abc" || seen.Name != "desktop" || len(seen.Addresses) != 2 || seen.Addresses[0].String() != "192.168.1.5:7749" {
		t.Errorf("got %+v", seen)
	}
	if seen, _ := parseSighting(answerFor(t, service, "id=abc", "name=\x1b[2J"), sender); seen.Name != "" {
		t.Errorf("the name %q was taken", seen.Name)
	}
	if _, ok := parseSighting(answerFor(t, "_printer._tcp", "id=abc"), sender); ok {
		t.Error("another service was taken for ibeji")
	}
}

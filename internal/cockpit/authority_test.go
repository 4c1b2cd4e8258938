package cockpit

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/xml"
	"net"
	"net/netip"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

func TestAuthorityIsGoodOnlyForThisMachine(t *testing.T) {
	path, now := filepath.Join(t.TempDir(), "certificates.json"), time.Now()
	open := func() *authority {
		a, err := openAuthority(path, "desktop", []string{"desktop.local"}, now)
		if err != nil {
			t.Fatal(err)
		}
		return a
	}
	a, roots := open(), x509.NewCertPool()
	roots.AddCert(a.own)
	holds := func(der []byte, name string) bool {
		leaf, _ := x509.ParseCertificate(der)
		_, err := leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: name, CurrentTime: now})
		return err == nil
	}
	at := func(a *authority, address string) []byte {
		leaf, err := a.leaf(netip.MustParseAddr(address), func() []netip.AddrPort { return []netip.AddrPort{netip.MustParseAddrPort("[2001:db8::1]:1")} }, now)
		if err != nil || !holds(leaf.Certificate[0], address) || !holds(leaf.Certificate[0], "desktop.local") {
			t.Fatalf("the leaf does not hold at %s: %v", address, err)
		}
		return leaf.Certificate[0]
	}
	first := at(a, "192.168.1.5")
	if !slices.Equal(first, at(open(), "192.168.1.5")) {
		t.Error("a restart brings a new leaf, and so a new warning")
	}
	at(a, "100.64.0.7")
	now = now.Add(2 * leafTime)
	at(a, "100.64.0.7")

	for name, forged := range map[string]*x509.Certificate{"example.com": {DNSNames: []string{"example.com"}}, "192.0.2.1": {IPAddresses: []net.IP{{192, 0, 2, 1}}}} {
		forged.NotAfter = now.Add(day)
		if signed, err := a.sign(forged, now); err != nil || holds(signed.Certificate, name) {
			t.Errorf("its key can speak for %s: %v", name, err)
		}
	}

	var profile struct {
		Data string `xml:"dict>array>dict>data"`
	}
	if err := xml.Unmarshal([]byte(a.profile()), &profile); err != nil || profile.Data != base64.StdEncoding.EncodeToString(a.own.Raw) {
		t.Errorf("the profile is %s: %v", a.profile(), err)
	}
}

func TestSecretRunsOut(t *testing.T) {
	token, kept := newSecret(invitationTime)
	if !kept.matches(token) || kept.matches("") || (secret{}).matches("") {
		t.Error("it matches wrongly")
	}
	if kept.Until = kept.Until.Add(-invitationTime); kept.matches(token) {
		t.Error("it lasts")
	}
}

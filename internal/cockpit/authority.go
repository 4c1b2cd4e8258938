package cockpit

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"ibeji/internal/lan"
	"ibeji/internal/state"
)

const (
	day = 24 * time.Hour
	// Apple refuses a server's certificate that lasts much longer.
	leafTime, renewBefore = 397 * day, 30 * day
	authorityTime         = 3650 * day
)

// keyed is a certificate and its key, in DER.
type keyed struct {
	Certificate []byte `json:"certificate"`
	Key         []byte `json:"key"`
}

func (k keyed) parse() (*x509.Certificate, *ecdsa.PrivateKey, error) {
	certificate, err := x509.ParseCertificate(k.Certificate)
	key, keyErr := x509.ParseECPrivateKey(k.Key)
	return certificate, key, errors.Join(err, keyErr)
}

// The leaf is stored too, since a browser's exception for a warning holds only for that one.
type certificates struct {
	Authority keyed `json:"authority"`
	Leaf      keyed `json:"leaf"`
}

// authority signs the cockpit's certificate. Whoever trusts it trusts it for nothing on the internet.
type authority struct {
	file state.File[certificates]
	own  *x509.Certificate
	key  *ecdsa.PrivateKey

	mu     sync.Mutex
	stored certificates
}

func openAuthority(path, machine string, names []string, now time.Time) (*authority, error) {
	a := &authority{file: state.File[certificates]{Path: path, Version: 1, Check: func(stored certificates) error {
		_, _, err := stored.Authority.parse()
		return err
	}}}
	var found bool
	var err error
	if a.stored, found, err = a.file.Load(); err == nil && !found {
		// The constraints are not critical, since older Apple systems refuse those.
		template := &x509.Certificate{
			Subject: pkix.Name{CommonName: "ibeji on " + machine}, NotAfter: now.Add(authorityTime), KeyUsage: x509.KeyUsageCertSign,
			IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, PermittedDNSDomains: names,
		}
		for _, prefix := range lan.Ranges() {
			template.PermittedIPRanges = append(template.PermittedIPRanges, &net.IPNet{IP: prefix.Addr().AsSlice(), Mask: net.CIDRMask(prefix.Bits(), prefix.Addr().BitLen())})
		}
		if a.stored.Authority, err = a.sign(template, now); err == nil {
			err = a.file.Save(a.stored)
		}
	}
	if err == nil {
		a.own, a.key, err = a.stored.Authority.parse()
	}
	return a, err
}

// sign makes a key and its certificate, which signs itself while there is no authority.
func (a *authority) sign(template *x509.Certificate, now time.Time) (signed keyed, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return signed, err
	}
	template.NotBefore, template.ExtKeyUsage = now.Add(-day), []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	parent, signer := a.own, a.key
	if parent == nil {
		parent, signer = template, key
	}
	if signed.Certificate, err = x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer); err == nil {
		signed.Key, err = x509.MarshalECPrivateKey(key)
	}
	return signed, err
}

// leaf returns a certificate that is good at an address. A new one takes in the others too.
func (a *authority) leaf(at netip.Addr, others func() []netip.AddrPort, now time.Time) (*tls.Certificate, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	leaf, key, err := a.stored.Leaf.parse()
	if err != nil || leaf.NotAfter.Sub(now) < renewBefore || lan.InRanges(at) && leaf.VerifyHostname(at.WithZone("").String()) != nil {
		template := &x509.Certificate{
			Subject: pkix.Name{Organization: []string{"ibeji"}}, NotAfter: now.Add(leafTime - day), KeyUsage: x509.KeyUsageDigitalSignature, DNSNames: a.own.PermittedDNSDomains,
		}
		for _, address := range append(others(), netip.AddrPortFrom(at, 0)) {
			if ip := net.IP(address.Addr().AsSlice()); lan.InRanges(address.Addr()) && !slices.ContainsFunc(template.IPAddresses, ip.Equal) {
				template.IPAddresses = append(template.IPAddresses, ip)
			}
		}
		if a.stored.Leaf, err = a.sign(template, now); err != nil {
			return nil, err
		}
		// On a full disk it serves all the same.
		_ = a.file.Save(a.stored)
		_, key, err = a.stored.Leaf.parse()
	}
	return &tls.Certificate{Certificate: [][]byte{a.stored.Leaf.Certificate, a.own.Raw}, PrivateKey: key}, err
}

func (a *authority) fingerprint() string { return fmt.Sprintf("% X", sha256.Sum256(a.own.Raw)) }

const profileText = `<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0">
<dict>
	<key>PayloadType</key><string>Configuration</string>
	<key>PayloadDisplayName</key><string>%[1]s</string>
	<key>PayloadIdentifier</key><string>ibeji.%[2]s</string>
	<key>PayloadUUID</key><string>%[2]s</string>
	<key>PayloadVersion</key><integer>1</integer>
	<key>PayloadContent</key><array><dict>
		<key>PayloadType</key><string>com.apple.security.root</string>
		<key>PayloadDisplayName</key><string>%[1]s</string>
		<key>PayloadIdentifier</key><string>ibeji.%[3]s</string>
		<key>PayloadUUID</key><string>%[3]s</string>
		<key>PayloadVersion</key><integer>1</integer>
		<key>PayloadContent</key><data>%[4]s</data>
	</dict></array>
</dict>
</plist>
`

// profile is the authority as iOS installs it. Its IDs follow from the certificate, so a second install replaces the first.
func (a *authority) profile() string {
	sum := sha256.Sum256(a.own.Raw)
	id := func(b []byte) string { return fmt.Sprintf("%X-%X-%X-%X-%X", b[:4], b[4:6], b[6:8], b[8:10], b[10:16]) }
	return fmt.Sprintf(profileText, a.own.Subject.CommonName, id(sum[:16]), id(sum[16:]), base64.StdEncoding.EncodeToString(a.own.Raw))
}

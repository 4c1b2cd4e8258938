package pair

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"golang.org/x/crypto/ssh"
)

// Key is a public key that JSON spells as OpenSSH does.
type Key struct{ ssh.PublicKey }

func (k Key) String() string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(k.PublicKey)))
}

// Fingerprint is the short form that people compare.
func (k Key) Fingerprint() string { return ssh.FingerprintSHA256(k.PublicKey) }

// ID stands for a key in discovery. It is a hint, and proves nothing.
func (k Key) ID() string {
	sum := sha256.Sum256(k.Marshal())
	return hex.EncodeToString(sum[:8])
}

// MarshalText implements encoding.TextMarshaler.
func (k Key) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (k *Key) UnmarshalText(spelled []byte) (err error) {
	k.PublicKey, _, _, _, err = ssh.ParseAuthorizedKey(spelled)
	return err
}

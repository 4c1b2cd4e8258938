package pair

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"

	"golang.org/x/crypto/ssh"
)

// nonce is fresh for each attempt. The dialler commits to its own before it sees
// the other's, so neither end can steer the digits: a machine in the middle gets
// one guess in a million for each attempt.
type nonce [32]byte

func commitment(n nonce) [sha256.Size]byte {
	return sha256.Sum256(append([]byte("ibeji pairing commitment"), n[:]...))
}

// party is what one end brings to the digits.
type party struct {
	key   ssh.PublicKey
	nonce nonce
}

// digits is what both people see, such as "123 456". The session ID alone would
// not do: it leaves out the dialler's key, and the listener could search for it.
func digits(sessionID []byte, dialler, listener party) string {
	sum := sha256.Sum256(ssh.Marshal(struct {
		Label                       string
		Session                     []byte
		DiallerKey, ListenerKey     []byte
		DiallerNonce, ListenerNonce []byte
	}{"ibeji pairing digits", sessionID, dialler.key.Marshal(), listener.key.Marshal(), dialler.nonce[:], listener.nonce[:]}))
	number := binary.BigEndian.Uint64(sum[:]) % 1_000_000
	return fmt.Sprintf("%03d %03d", number/1000, number%1000)
}

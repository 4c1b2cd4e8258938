package pair

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"strings"
	"unicode"

	"golang.org/x/crypto/argon2"
	"golang.org/x/crypto/ssh"

	"ibeji/internal/api"
	"ibeji/internal/transport"
)

// A code has 40 bits, in the letters that cannot be taken for one another.
const codeLetters, codeLength = "0123456789ABCDEFGHJKMNPQRSTVWXYZ", 8

func newCode() string {
	code := make([]byte, codeLength)
	rand.Read(code)
	for i, random := range code {
		code[i] = codeLetters[int(random)%len(codeLetters)]
	}
	return string(code)
}

// readCode takes a code as people type and paste it.
func readCode(typed string) (string, error) {
	code := strings.Map(func(r rune) rune {
		switch r = unicode.ToUpper(r); {
		case unicode.IsSpace(r) || unicode.In(r, unicode.Pd, unicode.Cf):
			return -1
		case r == 'O':
			return '0'
		case r == 'I' || r == 'L':
			return '1'
		default:
			return r
		}
	}, typed)
	if len(code) != codeLength || strings.Trim(code, codeLetters+"U") != "" {
		return "", api.Errorf(api.Usage, "a code has eight letters and digits").Hintf("give it as `ibeji invite` showed it, like 4H7K-92QX")
	}
	return code, nil
}

// codeSecret is all that is kept of a code. It is costly to work out, so that whoever
// is sent a proof in the host's place would need years to search for the code.
type codeSecret []byte

func secretOf(code string, host ssh.PublicKey) codeSecret {
	const passes, kibibytes, lanes = 3, 64 << 10, 2
	return argon2.IDKey([]byte(code), append([]byte("ibeji invite 1 "), host.Marshal()...), passes, kibibytes, lanes, sha256.Size)
}

// The two proofs differ, so that neither can be sent back as the other.
const asGuest, asHost = "guest", "host"

// proof holds for one connection, and so cannot be relayed to another.
func (s codeSecret) proof(role string, conn *transport.Conn, guest ssh.PublicKey) []byte {
	mac := hmac.New(sha256.New, s)
	mac.Write(ssh.Marshal(struct {
		Role           string
		Session, Guest []byte
	}{role, conn.SessionID(), guest.Marshal()}))
	return mac.Sum(nil)
}

package cockpit

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"time"

	"ibeji/internal/api"
)

// secret is what is kept of a token.
type secret struct {
	Hash  []byte    `json:"hash"`
	Until time.Time `json:"until,omitzero"`
}

// newSecret lasts for ever if given no span. It goes by the wall clock, which runs during sleep.
func newSecret(span time.Duration) (token string, kept secret) {
	token = rand.Text()
	hash := sha256.Sum256([]byte(token))
	if kept.Hash = hash[:]; span > 0 {
		kept.Until = time.Now().Add(span).Round(0)
	}
	return token, kept
}

func (s secret) expired() bool { return api.HasCome(s.Until, time.Now()) }

func (s secret) matches(token string) bool {
	hash := sha256.Sum256([]byte(token))
	return subtle.ConstantTimeCompare(hash[:], s.Hash) == 1 && !s.expired()
}

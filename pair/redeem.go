package pair

import (
	"crypto/hmac"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"ibeji/internal/api"
	"ibeji/internal/lockout"
	"ibeji/internal/transport"
)

// Hears reports whether a stranger may offer a code. That goes on after the last has ended, so that the refusal is the same.
func (v *Invites) Hears() bool { return len(v.List()) > 0 }

// Respond answers a stranger's one request.
func (v *Invites) Respond(conn *transport.Conn, payload []byte) []byte {
	var offer joining
	_ = json.Unmarshal(payload, &offer)
	reply, err := v.redeem(conn, offer)
	if err != nil {
		reply = joining{Refusal: api.AsError(err)}
	}
	encoded, _ := json.Marshal(reply)
	return encoded
}

// redeem holds the lock throughout, so that of two who race for a code one gets it.
func (v *Invites) redeem(conn *transport.Conn, offer joining) (joining, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	from, own, now := conn.Remote().Addr(), v.Hello().ForStrangers(), time.Now()
	twin, paired := v.Trust.Current()
	if paired && transport.SameKey(conn.PeerKey, twin.Key) {
		return joining{}, api.Errorf(api.AlreadyPaired, "this machine is the twin of %s, and needs no code", own.Name).Hintf("give the code to someone else")
	} else if v.guesses.Locked(from, now) {
		return joining{}, api.Errorf(api.Denied, "too many wrong codes have come from this address").Hintf("wait %.0f minutes", lockout.Span.Minutes())
	}
	i := slices.IndexFunc(v.all, func(each invite) bool {
		return each.Secret != nil && !each.Over(now) && hmac.Equal(offer.Proof, each.Secret.proof(asGuest, conn, conn.PeerKey))
	})
	if i < 0 || !api.IsName(offer.Hello.Name) {
		v.guesses.Fail(from, now)
		return joining{}, errBadCode
	} else if err := own.WorksWith(offer.Hello); err != nil {
		return joining{}, err
	}
	// A new invite takes the place of that machine's last.
	v.revokeFor(conn.PeerKey)
	used := &v.all[i]
	proof := used.Secret.proof(asHost, conn, conn.PeerKey)
	used.Guest, used.Key, used.Secret = v.nameFor(conn.PeerKey, offer.Hello.Name, own.Name, twin.Name), &Key{conn.PeerKey}, nil
	// The code is spent before it grants anything.
	if v.file.Save(v.all) != nil || v.Grantor.Grant(used.Invite) != nil {
		return joining{}, errors.New("the host could not store the invite")
	}
	return joining{Hello: own, Proof: proof, Hosting: api.Hosting{As: used.Guest, Level: used.Level, Ends: used.Ends}}, nil
}

// nameFor gives a guest its own name, unless that could pass for someone else's.
func (v *Invites) nameFor(key ssh.PublicKey, wanted string, machines ...string) api.Asker {
	return api.NewGuest(api.FreeName(wanted, func(name string) bool {
		return slices.ContainsFunc(machines, func(machine string) bool { return strings.EqualFold(machine, name) }) ||
			slices.ContainsFunc(v.all, func(each invite) bool {
				return strings.EqualFold(string(each.Guest), string(api.NewGuest(name))) && !transport.SameKey(key, each.Key)
			})
	}))
}

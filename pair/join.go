package pair

import (
	"context"
	"crypto/hmac"
	"encoding/json"
	"errors"
	"net/netip"
	"time"

	"golang.org/x/crypto/ssh"

	"ibeji/internal/api"
	"ibeji/internal/transport"
)

// JoinTime bounds a try at a code, from the handshake on.
const JoinTime = 30 * time.Second

// joining is the guest's one request, and the host's reply.
type joining struct {
	Hello   transport.Hello `json:"hello"`
	Proof   []byte          `json:"proof"`
	Hosting api.Hosting     `json:"hosting,omitzero"`
	Refusal *api.Error      `json:"refusal,omitempty"`
}

var errBadCode = &api.Error{Code: api.Denied, Message: "that code is wrong, used or expired", Hint: "check it, or ask for a new one from `ibeji invite`"}

// Join offers a code at the first of some addresses that answers, and returns the host once that has proved it knows the code too.
func Join(ctx context.Context, identity ssh.Signer, own transport.Hello, addresses []netip.AddrPort, typed string) (Twin, error) {
	code, err := readCode(typed)
	if err != nil {
		return Twin{}, err
	}
	conn, err := dialHost(ctx, identity, addresses)
	if err != nil {
		return Twin{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, JoinTime)
	defer cancel()
	context.AfterFunc(ctx, func() { conn.Close() })
	go conn.Ignore()

	secret := secretOf(code, conn.PeerKey)
	request, _ := json.Marshal(joining{Hello: own.ForStrangers(), Proof: secret.proof(asGuest, conn, identity.PublicKey())})
	var reply joining
	if _, encoded, err := conn.SendRequest(transport.JoinRequest, true, request); err != nil || json.Unmarshal(encoded, &reply) != nil {
		return Twin{}, api.Errorf(api.Unreachable, "%s did not finish", conn.Remote()).Hintf("try again; if the code is then refused, ask for a new one")
	} else if reply.Refusal != nil {
		return Twin{}, reply.Refusal
	} else if !hmac.Equal(reply.Proof, secret.proof(asHost, conn, identity.PublicKey())) || !api.IsName(reply.Hello.Name) {
		return Twin{}, api.Errorf(api.KeyMismatch, "what answers at %s does not know the code", conn.Remote()).Hintf("check the address; another machine may be answering in between")
	}
	return Twin{Name: reply.Hello.Name, Key: Key{conn.PeerKey}, Paired: time.Now(), Addresses: reply.Hello.Candidates(conn), Hosting: &reply.Hosting}, nil
}

func dialHost(ctx context.Context, identity ssh.Signer, addresses []netip.AddrPort) (*transport.Conn, error) {
	for _, address := range addresses {
		dialling, cancel := context.WithTimeout(ctx, transport.HandshakeTime)
		conn, err := transport.Dial(dialling, address, transport.JoinUser, identity, nil)
		switch cancel(); {
		case err == nil:
			return conn, nil
		case errors.Is(err, transport.ErrRefused):
			// It has no invites at all.
			return nil, errBadCode
		case errors.Is(err, transport.ErrSelf):
			return nil, api.Errorf(api.Usage, "%s is this machine", address).Hintf("run `ibeji join` on the guest's")
		}
	}
	return nil, api.Errorf(api.Unreachable, "no ibeji answers at %s", addresses[0]).Hintf("give the address that `ibeji invite` showed, and be on the same network")
}

package pair

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"testing"

	"golang.org/x/crypto/ssh"

	"ibeji/internal/api"
	"ibeji/internal/lan"
	"ibeji/internal/state"
	"ibeji/internal/transport"
)

var strangerAddress = netip.MustParseAddrPort("192.168.1.5:40000")

// met is a connection of which only the ends are known.
type met struct{ ssh.Conn }

func (met) SessionID() []byte    { return []byte("session") }
func (met) RemoteAddr() net.Addr { return net.TCPAddrFromAddrPort(strangerAddress) }

// said is a channel whose other end has said all that it will.
type said struct {
	ssh.Channel
	words io.Reader
}

func (s said) Read(buf []byte) (int, error) { return s.words.Read(buf) }
func (said) Write(data []byte) (int, error) { return len(data), nil }

// grants is a gate that only notes what it is told.
type grants struct{ given []api.Invite }

func (g *grants) Grant(invite api.Invite) error { g.given = append(g.given, invite); return nil }
func (*grants) Withdraw(api.Asker) error        { return nil }
func (*grants) Granted(api.Asker) bool          { return true }

func lines(values ...any) (encoded []byte) {
	for _, value := range values {
		line, _ := json.Marshal(value)
		encoded = append(append(encoded, line...), '\n')
	}
	return encoded
}

// FuzzStranger takes the same bytes for all that a stranger can send: an mDNS answer, either side of a pairing, and a try at a code.
func FuzzStranger(f *testing.F) {
	own, theirs, secret := newPublicKey(f), Key{}, codeSecret("secret")
	// The key is fixed so that a saved input's proof stays right.
	if err := theirs.UnmarshalText([]byte("ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f")); err != nil {
		f.Fatal(err)
	}
	ownHello := transport.NewHello("laptop", api.PromptMode, netip.MustParseAddrPort("127.0.0.1:7749"))
	hello := ownHello
	hello.Name, hello.Addresses = "desktop", []netip.AddrPort{netip.MustParseAddrPort("10.0.0.2:7749"), netip.MustParseAddrPort("203.0.113.1:22"), netip.MustParseAddrPort("[::1]:22")}
	conn := &transport.Conn{Conn: met{}, PeerKey: theirs}
	proof := secret.proof(asGuest, conn, theirs)
	f.Add(answerFor(f, service, "id=abc", "name=desktop"))
	f.Add(lines(message{Hello: hello, Commitment: commitment(nonce{1})}, message{Nonce: nonce{1}}))
	f.Add(lines(message{Hello: hello, Nonce: nonce{2}}))
	f.Add(lines(joining{Hello: hello, Proof: proof}))
	folder := f.TempDir()

	f.Fuzz(func(t *testing.T, sent []byte) {
		if seen, ok := parseSighting(sent, strangerAddress.Addr()); ok {
			if !api.IsName(seen.ID) || seen.Name != "" && !api.IsName(seen.Name) || len(seen.Addresses) > 4 || seen.Addresses[0].Addr() != strangerAddress.Addr() {
				t.Errorf("saw %+v", seen)
			}
		}
		checkExchange(t, sent, &transport.Conn{Conn: met{}, PeerKey: theirs, Dialled: true}, own, ownHello)
		checkExchange(t, sent, conn, own, ownHello)

		gate := &grants{}
		invites := &Invites{Own: own, Hello: func() transport.Hello { return ownHello }, Trust: &Trust{}, Grantor: gate}
		if err := errors.Join(os.RemoveAll(folder), os.Mkdir(folder, 0o700), invites.Load(state.Dir(folder))); err != nil {
			t.Fatal(err)
		}
		invites.all = []invite{{Secret: secret}}
		var offer, reply joining
		_ = json.Unmarshal(sent, &offer)
		if err := json.Unmarshal(invites.Respond(conn, sent), &reply); err != nil || (reply.Refusal == nil) != (len(gate.given) == 1) || reply.Hello.Mode != "" {
			t.Errorf("the reply is %+v: %v", reply, err)
		}
		if len(gate.given) > 0 && (!bytes.Equal(offer.Proof, proof) || gate.given[0].Guest.Guest() != gate.given[0].Guest || gate.given[0].Guest == api.NewGuest("laptop")) {
			t.Errorf("%s was let in by %q", gate.given[0].Guest, offer.Proof)
		}
	})
}

// checkExchange expects digits only for a valid name and a commitment that was kept, and only local addresses to dial.
func checkExchange(t *testing.T, sent []byte, conn *transport.Conn, own ssh.PublicKey, ownHello transport.Hello) {
	none := make(chan *ssh.Request)
	close(none)
	e := newExchange(conn, said{words: bytes.NewReader(sent)}, none)
	if !conn.Dialled {
		e.opening, _ = e.receive()
	}
	if _, err := e.agree(own, ownHello); err != nil {
		return
	}
	var opening, reveal message
	decoder := json.NewDecoder(bytes.NewReader(sent))
	_, _ = decoder.Decode(&opening), decoder.Decode(&reveal)
	if !api.IsName(opening.Hello.Name) || !conn.Dialled && commitment(reveal.Nonce) != opening.Commitment {
		t.Errorf("digits were shown after %+v", opening)
	}
	candidates := e.opening.Hello.Candidates(conn)
	if len(candidates) > maxAddresses || slices.ContainsFunc(candidates, func(at netip.AddrPort) bool { return at.Addr().IsLoopback() || !lan.IsLocal(at.Addr()) }) {
		t.Errorf("%v would be dialled", candidates)
	}
}

package client_test

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/crypto/ssh"

	"ibeji/client"
	"ibeji/internal/api"
	"ibeji/internal/lan"
	"ibeji/internal/state"
	"ibeji/internal/transport"
	"ibeji/pair"
	"ibeji/sshd"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// node is a link and an SSH server, whose every call is answered with its name.
// It tells the other no address, so a test decides every route.
type node struct {
	name     string
	identity ssh.Signer
	trust    *pair.Trust
	listener net.Listener
	link     *client.Link
	hello    transport.Hello
	seen     []netip.AddrPort
}

func listen(t *testing.T) (net.Listener, netip.AddrPort) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return listener, lan.AddrPort(listener.Addr())
}

func newNode(t *testing.T, name string) *node {
	dir, n := state.Dir(t.TempDir()), &node{name: name, hello: transport.Hello{Name: name, Protocol: 1, OldestProtocol: 1}}
	n.identity, _ = pair.LoadIdentity(dir, false)
	n.trust, _ = pair.OpenTrust(dir.Path("twin.json"))
	n.listener, _ = listen(t)
	return n
}

func (n *node) address() netip.AddrPort { return lan.AddrPort(n.listener.Addr()) }

func (n *node) start(t *testing.T, twin *node, known ...netip.AddrPort) {
	key := pair.Key{PublicKey: twin.identity.PublicKey()}
	if err := n.trust.Begin(pair.Twin{Name: twin.name, Key: key, Addresses: known}); err != nil {
		t.Fatal(err)
	}
	server := &sshd.Server{Identity: n.identity, Trust: n.trust, Pairer: &pair.Pairer{}, Calls: n}
	n.link = client.New(client.Options{
		Identity: n.identity, Trust: n.trust, Serve: server.ServeTwin, Publish: func(api.Event) {},
		Hello: func() transport.Hello { return n.hello },
		Browse: func(_ context.Context, found func(pair.Sighting)) {
			found(pair.Sighting{ID: key.ID(), Addresses: n.seen})
		},
	})
	server.Link = n.link
	var parts sync.WaitGroup
	parts.Go(func() { server.Serve(t.Context(), n.listener) })
	parts.Go(func() { n.link.Run(t.Context()) })
	t.Cleanup(func() { parts.Wait(); n.link.Wait() })
}

func (n *node) NotOffered(string, string) {}

func (n *node) Remote(string) api.Handler {
	return func(context.Context, api.Header, api.Streams) (json.RawMessage, error) { return json.Marshal(n.name) }
}

func (n *node) call(t *testing.T) (answeredBy string, err error) {
	reply, err := n.link.Call(t.Context(), api.Header{Op: "name"}, api.Streams{})
	return strings.Trim(string(reply), `"`), err
}

func (n *node) await(t *testing.T, status api.LinkStatus) {
	for giveUp := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		if device, _ := n.link.Device(t.Context()); device.Status == status {
			return
		} else if time.Now().After(giveUp) {
			t.Fatalf("the twin of %s is %s, not %s", n.name, device.Status, status)
		}
	}
}

func TestWrongAndSilentAddressesAreSkipped(t *testing.T) {
	t.Parallel()
	a, b, other := newNode(t, "a"), newNode(t, "b"), newNode(t, "other")
	_, silent := listen(t)
	other.start(t, b)
	b.start(t, a)
	a.seen = []netip.AddrPort{a.address(), silent, other.address(), b.address()}
	a.start(t, b, silent, a.address())
	// The silent one would use up the whole round, so success means that it held up nothing.
	if name, err := a.call(t); name != "b" {
		t.Fatalf("got %q and %v", name, err)
	}
	if pairing, paired := a.trust.Current(); !paired || pairing.Addresses[0] != b.address() {
		t.Errorf("the twin is %+v", pairing.Twin)
	}
	// b has no address for a, and calls over a's connection.
	if name, err := b.call(t); name != "a" {
		t.Errorf("got %q and %v", name, err)
	}
}

func TestOwnKeyIsNoMismatch(t *testing.T) {
	t.Parallel()
	a := newNode(t, "a")
	a.start(t, newNode(t, "b"), a.address())
	if _, err := a.call(t); !api.Is(err, api.Unreachable) {
		t.Errorf("got %v", err)
	}
}

func TestVersionMismatch(t *testing.T) {
	t.Parallel()
	a, b := newNode(t, "a"), newNode(t, "b")
	b.hello.Protocol, b.hello.OldestProtocol = 3, 2
	b.start(t, a, a.address())
	a.start(t, b, b.address())
	for _, n := range []*node{a, b} {
		if _, err := n.call(t); !api.Is(err, api.VersionMismatch) || !strings.Contains(api.AsError(err).Hint, "upgrade ibeji on a") {
			t.Errorf("%s got %+v", n.name, err)
		}
	}
}

// relay can freeze the connections that it has, for good, without closing them.
type relay struct {
	epoch   atomic.Int32
	refuses atomic.Bool
	// accepted, if set, gets each connection.
	accepted chan net.Conn
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }

func (r *relay) forward(t *testing.T, to netip.AddrPort) netip.AddrPort {
	listener, address := listen(t)
	go transport.Accept(listener, func(near net.Conn) {
		far, err := net.Dial("tcp", to.String())
		if err != nil {
			return
		}
		context.AfterFunc(t.Context(), func() { near.Close(); far.Close() })
		if r.accepted != nil {
			r.accepted <- near
		}
		born := r.epoch.Load()
		if r.refuses.Load() {
			born = -1
		}
		for from, to := range map[net.Conn]net.Conn{near: far, far: near} {
			go io.Copy(writerFunc(func(data []byte) (int, error) { //nolint:errcheck // It ends with the test.
				if r.epoch.Load() != born {
					return len(data), nil
				}
				return to.Write(data)
			}), from)
		}
	})
	return address
}

func TestFrozenLinkIsNoticedAndHeals(t *testing.T) {
	t.Parallel()
	a, b, between := newNode(t, "a"), newNode(t, "b"), &relay{}
	b.start(t, a)
	a.start(t, b, between.forward(t, b.address()))
	b.await(t, api.Live)

	between.refuses.Store(true)
	between.epoch.Add(1)
	if _, err := a.call(t); !api.Is(err, api.Unreachable) {
		t.Errorf("a call on the frozen link gave %v", err)
	}
	a.await(t, api.LinkStatus(api.Unreachable))
	b.await(t, api.LinkStatus(api.Unreachable))

	// Only b is watched, which cannot dial, so a has to come back unprompted.
	between.refuses.Store(false)
	b.await(t, api.Live)
	if name, err := b.call(t); name != "a" {
		t.Errorf("got %q and %v", name, err)
	}
}

func TestBulkConnectionThatEndsAloneIsReplaced(t *testing.T) {
	t.Parallel()
	a, b, between := newNode(t, "a"), newNode(t, "b"), &relay{accepted: make(chan net.Conn, 16)}
	b.start(t, a)
	a.start(t, b, between.forward(t, b.address()))
	a.await(t, api.Live)
	<-between.accepted
	(<-between.accepted).Close()
	select {
	case <-between.accepted:
	case <-time.After(time.Minute):
		t.Fatal("nothing was dialled")
	}
	if name, err := a.call(t); name != "b" {
		t.Errorf("got %q and %v", name, err)
	}
}

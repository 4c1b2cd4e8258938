package e2e

import (
	"context"
	"io"
	"net"
	"net/netip"
	"os"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"ibeji/internal/api"
	"ibeji/internal/transport"
)

const sixDigits = `\b\d{3} \d{3}\b`

// meet runs `ibeji pair` on two terminals, up to the question.
func meet(laptop, desktop *machine, laptopArgs ...string) (here, there *process) {
	laptop.t.Helper()
	here = laptop.ibeji(append([]string{"pair"}, laptopArgs...)...).onTerminal(100, 30)
	there = desktop.ibeji("pair").onTerminal(100, 30)
	here.shows(`\[y/N\]`)
	there.shows(`\[y/N\]`)
	return here, there
}

func confirm(t *testing.T, here, there *process, modeThere string) {
	t.Helper()
	if a, b := here.shows(sixDigits), there.shows(sixDigits); a != b {
		t.Fatalf("the digits differ: %s and %s", a, b)
	}
	here.types("y\n")
	there.types(" Yes\n")
	here.shows(`nobody sits at(?s:.*)Mode`)
	there.shows(`Mode`)
	here.types("\n")
	there.types(modeThere + "\n")
	here.exits(0).shows("paired with desktop.*; this machine is in prompt mode")
	there.exits(0).shows("paired with .*; this machine is in " + modeThere + " mode")
}

func strangers(t *testing.T) (laptop, desktop *machine) {
	t.Parallel()
	return newMachine(t, "laptop").up(), newMachine(t, "desktop").up()
}

func unpaired(machines ...*machine) {
	for _, m := range machines {
		m.t.Helper()
		m.ibeji("devices", "--json").prints("[]\n")
	}
}

func TestPairingAtTwoTerminals(t *testing.T) {
	laptop, desktop := strangers(t)
	laptop.run("true").fails(api.NotPaired)
	here, there := meet(laptop, desktop, desktop.address())
	confirm(t, here, there, "bypass")
	laptop.run("true").ok()
	eventually(t, "the laptop knows the desktop's mode", func() bool {
		device := list[api.Device](laptop, "devices")[0]
		return device.Name == "desktop" && device.Status == api.Live && device.Mode == api.BypassMode &&
			device.LocalMode == api.PromptMode && device.Addresses[0] == desktop.address()
	})
	laptop.ibeji("pair").fails(api.AlreadyPaired)
}

func TestPairingNeedsAPerson(t *testing.T) {
	laptop, desktop := strangers(t)
	laptop.ibeji("pair", desktop.address(), "--mode", "bypass").input("y\n").fails(api.Usage).shows("terminal")

	// Nor does a "y" count that was typed before the digits were shown.
	here := laptop.ibeji("pair", desktop.address()).onTerminal(100, 30)
	here.types("y\n")
	here.shows("not pairing yet")
	there := desktop.ibeji("pair").onTerminal(100, 30)
	there.shows(`\[y/N\]`)
	there.types("y\n")
	there.shows("waiting for the person at laptop")
	here.shows(`\[y/N\]`)
	here.types("\n")
	here.fails(api.Declined)
	there.fails(api.Declined).shows("the person at laptop did not confirm")
	unpaired(laptop, desktop)
}

func TestBadPairingTargets(t *testing.T) {
	laptop, _ := strangers(t)
	laptop.ibeji("pair", laptop.address()).onTerminal(100, 30).fails(api.Usage).shows("is this machine")
	laptop.ibeji("pair", "127.0.0.1:http").onTerminal(100, 30).fails(api.Usage)
	laptop.ibeji("pair", "--mode", "open").fails(api.Usage)
}

func TestFiveFailuresCloseTheWindow(t *testing.T) {
	laptop, desktop := strangers(t)
	window := desktop.ibeji("pair").onTerminal(100, 30)
	for _, count := range "12345" {
		// Learn the digits, and walk away from them.
		eventually(t, "the window takes an attempt", func() bool {
			_, err := api.Pair.Stream(t.Context(), laptop.Client(), api.PairRequest{Target: desktop.address()},
				api.Streams{Event: api.OnEvent(func(api.PairEvent) error { return io.EOF })})
			return err == io.EOF
		})
		window.shows(string(count) + " of 5")
	}
	window.fails(api.Denied).shows("closed the pairing window")
	if _, err := desktop.dial(transport.PairUser, ssh.PublicKeys(newKey(t))); err == nil {
		t.Error("the window is still open")
	}
}

func TestOneAttemptAtATime(t *testing.T) {
	laptop, desktop := strangers(t)
	here, there := meet(laptop, desktop, desktop.address())
	desktop.ibeji("pair").onTerminal(80, 24).fails(api.Busy)
	client, err := desktop.dial(transport.PairUser, ssh.PublicKeys(newKey(t)))
	check(t, err)
	channel, _, err := client.OpenChannel(transport.PairChannel, nil)
	check(t, err)
	_, _ = io.WriteString(channel, `{"hello":{"protocol":1,"name":"third"}}`+"\n")
	if answer, _ := io.ReadAll(channel); string(answer) != `{"busy":true}`+"\n" {
		t.Errorf("a second attempt got %q", answer)
	}
	confirm(t, here, there, "prompt")
}

// relayWithOwnKey stands between two machines, and passes their pairing messages on untouched.
func relayWithOwnKey(t *testing.T, to string) string {
	key := newKey(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	config := &ssh.ServerConfig{PublicKeyCallback: func(ssh.ConnMetadata, ssh.PublicKey) (*ssh.Permissions, error) { return nil, nil }}
	config.AddHostKey(key)
	go transport.Accept(listener, func(socket net.Conn) {
		defer socket.Close()
		onward, err := transport.Dial(context.Background(), netip.MustParseAddrPort(to), transport.PairUser, key, nil)
		if err != nil {
			return
		}
		defer onward.Close()
		if _, channels, _, err := ssh.NewServerConn(socket, config); err == nil {
			near, _, _ := (<-channels).Accept()
			far, _, _ := onward.OpenChannel(transport.PairChannel, nil)
			transport.Splice(near, far)
		}
	})
	return listener.Addr().String()
}

func TestRelayInTheMiddleMakesTheDigitsDiffer(t *testing.T) {
	laptop, desktop := strangers(t)
	here, there := meet(laptop, desktop, relayWithOwnKey(t, desktop.address()))
	here.shows("Pairing with desktop")
	if a, b := here.shows(sixDigits), there.shows(sixDigits); a == b {
		t.Errorf("both show %s", a)
	}
	there.types("n\n")
	there.fails(api.Declined)
	unpaired(laptop, desktop)
}

func TestMachinesWithOneName(t *testing.T) {
	t.Parallel()
	a, b := newMachine(t, "ubuntu").up(), newMachine(t, "ubuntu").up()
	pairUp(a, b, api.BypassMode)
	a.ibeji("run", "ubuntu-twin", "--", "pwd").prints(b.Home + "\n")
}

func TestUnpair(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	laptop.run("true").ok()
	open := laptop.dialAsTwin(desktop)
	laptop.ibeji("unpair").prints("unpaired from desktop\n")
	_ = open.Wait()
	unpaired(laptop, desktop)
	laptop.ibeji("unpair").fails(api.NotPaired)
	if strings.Contains(laptop.read(".ibeji/ssh/config"), "Host") {
		t.Error("ssh still knows the twin")
	}

	// A new pairing inherits nothing, and one end's parting is explained to the other.
	pairUp(laptop, desktop, api.PromptMode)
	laptop.run("true").shows("waiting")
	laptop.down()
	desktop.ibeji("unpair").shows("could not be told")
	laptop.up().run("true").fails(api.NotPaired).shows("no longer knows")
	desktop.ibeji("pair", laptop.address()).onTerminal(120, 30).shows("still paired with this machine")
}

func TestChangedKeyIsMendedOnlyByPairing(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	desktop.down()
	for _, name := range []string{"identity.json", "id_ed25519", "twin.json"} {
		check(t, os.Remove(desktop.Dir().Path(name)))
	}
	desktop.up()
	laptop.awaitStatus(api.LinkStatus(api.KeyMismatch))
	laptop.run("true").fails(api.KeyMismatch)
	laptop.ssh("desktop", "true").exits(255).shows("key_mismatch")
	laptop.ibeji("pair", desktop.address()).fails(api.KeyMismatch)

	laptop.ibeji("unpair").ok()
	pairUp(laptop, desktop, api.BypassMode)
	laptop.ssh("desktop", "true").ok()
}

func TestPairRecordsANewAddress(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	// Both come back on other ports, so neither can find the other.
	check(t, laptop.Stop())
	check(t, desktop.Stop())
	laptop.up()
	desktop.up()
	laptop.ibeji("pair", desktop.address()).prints("desktop is now at " + desktop.address() + "\n")
	laptop.run("true").ok()
	desktop.awaitStatus(api.Live)
}

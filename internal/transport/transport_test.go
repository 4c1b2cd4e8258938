package transport

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"ibeji/internal/api"
	"ibeji/internal/lan"
)

func signerFrom(seed byte) ssh.Signer {
	signer, _ := ssh.NewSignerFromKey(ed25519.NewKeyFromSeed(append(make([]byte, 31), seed)))
	return signer
}

// Socket.Write relies on how the library cuts packets. If that changes, a packet
// of one of these sizes is held back for ever.
func TestNoPacketIsHeldBack(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go Accept(listener, func(raw net.Conn) {
		config := &ssh.ServerConfig{Config: Algorithms(), NoClientAuth: true}
		config.AddHostKey(signerFrom(1))
		if _, channels, _, err := ssh.NewServerConn(NewSocket(raw), config); err == nil {
			channel, _, _ := (<-channels).Accept()
			_, _ = io.Copy(channel, channel)
		}
	})
	conn, err := Dial(t.Context(), lan.AddrPort(listener.Addr()), LinkUser, signerFrom(2), signerFrom(1).PublicKey())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	conn.Socket.ExpectTraffic(30 * time.Second)
	channel, _, err := conn.OpenChannel("echo", nil)
	if err != nil {
		t.Fatal(err)
	}
	for around := splitAt; around <= 8*splitAt; around += splitAt {
		for size := around - 80; size < around+16; size++ {
			sent, got := strings.Repeat(string(rune('a'+size%26)), size), make([]byte, size)
			_, _ = io.WriteString(channel, sent)
			if _, err := io.ReadFull(channel, got); err != nil || string(got) != sent {
				t.Fatalf("%d bytes did not come back: %v", size, err)
			}
		}
	}
}

func TestVersionMismatchNamesTheOlderMachine(t *testing.T) {
	old, current := Hello{Name: "old", Protocol: 1, OldestProtocol: 1}, Hello{Name: "current", Protocol: 2, OldestProtocol: 1}
	future := Hello{Name: "future", Protocol: 3, OldestProtocol: 2}
	if old.WorksWith(current) != nil || current.WorksWith(old) != nil || future.WorksWith(current) != nil {
		t.Error("versions that overlap were refused")
	}
	for _, err := range []error{old.WorksWith(future), future.WorksWith(old)} {
		if !api.Is(err, api.VersionMismatch) || !strings.Contains(api.AsError(err).Hint, "upgrade ibeji on old") {
			t.Errorf("got %+v", err)
		}
	}
}

func TestFullSocketIsAStallAndLosesNothing(t *testing.T) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	near, err := DialTCP(t.Context(), lan.AddrPort(listener.Addr()))
	far, acceptErr := listener.AcceptTCP()
	if err = errors.Join(err, acceptErr); err != nil {
		t.Fatal(err)
	}
	defer far.Close()
	_ = near.SetWriteBuffer(16 << 10)
	socket, sent := NewSocket(near), make([]byte, 4<<20)
	_, _ = rand.NewChaCha8([32]byte{2}).Read(sent)
	go func() {
		defer socket.Close()
		_, _ = socket.Write(sent[:splitAt])
		_, _ = socket.Write(sent[splitAt:])
	}()
	if got, err := io.ReadAll(far); err != nil || !bytes.Equal(got, sent) || socket.Stalled() == 0 {
		t.Errorf("%d of %d bytes came, after stalls of %v: %v", len(got), len(sent), socket.Stalled(), err)
	}
}

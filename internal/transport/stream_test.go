package transport

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net"
	"testing"
	"testing/iotest"
	"time"

	"golang.org/x/crypto/ssh"

	"ibeji/internal/api"
	"ibeji/internal/lan"
)

var errCut = api.Errorf(api.Unreachable, "cut")

// streams returns the two ends of a stream over a real connection.
func streams(t *testing.T) (near, far *Stream) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	accepted := make(chan *Stream)
	go Accept(listener, func(raw net.Conn) {
		config := &ssh.ServerConfig{Config: Algorithms(), NoClientAuth: true}
		config.AddHostKey(signerFrom(1))
		if _, channels, _, err := ssh.NewServerConn(NewSocket(raw), config); err == nil {
			channel, requests, _ := (<-channels).Accept()
			accepted <- new(Conn).NewStream(channel, requests, errCut, nil)
		}
	})
	conn, err := Dial(t.Context(), lan.AddrPort(listener.Addr()), LinkUser, signerFrom(2), signerFrom(1).PublicKey())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	channel, requests, err := conn.OpenChannel(StreamChannel, nil)
	if err != nil {
		t.Fatal(err)
	}
	return conn.NewStream(channel, requests, errCut, nil), <-accepted
}

func TestStreamCarriesWritesOfAnySize(t *testing.T) {
	near, far := streams(t)
	go func() {
		_, _ = io.CopyBuffer(far, iotest.HalfReader(far), make([]byte, 70_001))
		_ = far.CloseWrite()
	}()
	sent := make([]byte, 5*window)
	source := rand.NewChaCha8([32]byte{1})
	_, _ = source.Read(sent)
	go func() {
		for rest, random := sent, rand.New(source); len(rest) > 0; {
			n, _ := near.Write(rest[:min(len(rest), random.IntN(1<<random.IntN(20)))])
			rest = rest[n:]
		}
		_ = near.CloseWrite()
	}()
	if got, err := io.ReadAll(near); err != nil || !bytes.Equal(got, sent) {
		t.Fatalf("%d of %d bytes came back: %v", len(got), len(sent), err)
	}
}

func TestClosingAStreamIsNoEndOfFile(t *testing.T) {
	near, far := streams(t)
	_, _ = io.WriteString(near, "half")
	near.Close()
	if got, err := io.ReadAll(far); string(got) != "half" || !api.Is(err, api.Unreachable) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestWriterWaitsForTheReaderUntilTheStreamCloses(t *testing.T) {
	near, far := streams(t)
	go func() {
		_, _ = far.Next()
		far.Close()
	}()
	if n, err := near.Write(make([]byte, 2*window)); n > maxPiece+window || err == nil {
		t.Errorf("%d bytes were sent that nobody read: %v", n, err)
	}
}

func TestShallowStreamKeepsLittleOnItsWay(t *testing.T) {
	near, far := streams(t)
	far.Shallow = true
	const read = window
	go func() {
		_, _ = io.CopyN(io.Discard, far, read)
		far.Close()
	}()
	if n, _ := near.Write(make([]byte, 2*window)); n < read || n > read+firstWindow+maxPiece {
		t.Errorf("%d bytes were sent, and %d read", n, read)
	}
}

func TestSenderThatIgnoresTheWindowIsCutOff(t *testing.T) {
	for _, size := range []int{1, maxPiece} {
		near, far := streams(t)
		var refused error
		for piece := make([]byte, size); refused == nil; {
			refused = near.send(dataRequest, piece)
		}
		<-far.Lasts.Done()
		kept, err := io.ReadAll(far)
		if most := firstWindow / (size + pieceCost) * size; len(kept) != most || err == nil {
			t.Errorf("of pieces of %d bytes, %d bytes were kept and not %d: %v", size, len(kept), most, err)
		}
	}
}

func TestWaitingForTheReaderIsNoStall(t *testing.T) {
	near, far := streams(t)
	far.Shallow = true
	go func() {
		for err := error(nil); err == nil; time.Sleep(20 * time.Millisecond) {
			_, err = far.Next()
		}
	}()
	began := time.Now()
	if _, err := near.Write(make([]byte, 8*firstWindow)); err != nil || near.Stalled() > time.Since(began)/2 {
		t.Errorf("%v of %v were put down to the link: %v", near.Stalled(), time.Since(began), err)
	}
}

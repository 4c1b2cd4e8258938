package e2e

import (
	"bytes"
	"context"
	"crypto/tls"
	wire "encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/klauspost/compress/zstd"
	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"

	"ibeji/internal/api"
	"ibeji/internal/quota"
	"ibeji/internal/transfer"
	"ibeji/internal/transport"
)

// capped gives a machine's processes 512 descriptors and 768 MiB, which counts memory that is merely
// asked for and the threads' stacks. The race detector needs far more, so with it the memory is left alone.
func capped(m *machine) {
	limits := "ulimit -n 512"
	if info, _ := debug.ReadBuildInfo(); runtime.GOOS == "linux" && !slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		limits += " && ulimit -d 786432"
	}
	m.Enter = []string{"sh", "-c", limits + ` && exec "$@"`, "sh"}
}

// hosting returns a capped desktop, with its twin and a guest.
func hosting(t *testing.T, level api.GuestLevel) (laptop, desktop, friend *machine) {
	laptop, desktop = twins(t, api.PromptMode, capped)
	friend = newMachine(t, "friend").up()
	friend.joins(desktop, level)
	return laptop, desktop, friend
}

func refused(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %.200v, and not a refusal that says %q", err, want)
	}
}

// untilRefused returns the first failure of something that has to have a limit.
func untilRefused(try func() error) (err error) {
	for range 5000 {
		if err = try(); err != nil {
			break
		}
	}
	return err
}

// opened starts a call, and leaves it waiting.
func opened(client *ssh.Client, kind string, opening []byte) (ssh.Channel, error) {
	channel, requests, err := client.OpenChannel(kind, opening)
	if err == nil {
		go ssh.DiscardRequests(requests)
	}
	return channel, err
}

// holdOpen has strangers hold more connections than a capped daemon has descriptors, from many addresses where loopback has them.
func holdOpen(t *testing.T, address string, greet func(net.Conn)) {
	for i := range 5 * quota.LobbySize {
		var dialer net.Dialer
		if runtime.GOOS == "linux" {
			dialer.LocalAddr = &net.TCPAddr{IP: net.IPv4(127, 0, 0, byte(1+i%250))}
		}
		conn, err := dialer.Dial("tcp", address)
		check(t, err)
		t.Cleanup(func() { conn.Close() })
		greet(conn)
	}
}

func TestStrangersCannotKeepTheTwinOut(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode, capped)
	laptop.down()
	// Each announces the largest packet there is, and never sends it.
	holdOpen(t, desktop.address(), func(conn net.Conn) { _, _ = io.WriteString(conn, "SSH-2.0-x\r\n\x00\x03\xff\xfc\x04") })
	laptop.up().run("true").ok()
	laptop.ssh("desktop", "true").ok()
}

func TestStrangersCannotKeepAPhoneOut(t *testing.T) {
	needWebApp(t)
	laptop, desktop := twins(t, api.BypassMode, capped)
	url := desktop.invitePhone()
	phone := newClient(t, url).enrol(url)
	_, running := phone.converse("call?device=desktop", api.Run.Header("", "", api.RunRequest{Command: []api.Raw{"echo $$ > started; until test -e done; do sleep 0.05; done"}}), "")
	desktop.pidIn("started")

	_, watching := phone.converse("watch", api.Header{Request: json.RawMessage(fmt.Sprintf("%q", strings.Repeat("x", 2000)))}, "")
	refused(t, watching(), "is incomplete")
	holdOpen(t, strings.TrimPrefix(phone.origin, "https://"), func(conn net.Conn) {
		// Each becomes a WebSocket, as the viewer of a link does before it gives its token.
		direct := &http.Transport{DialTLSContext: func(context.Context, string, string) (net.Conn, error) {
			return tls.Client(conn, &tls.Config{InsecureSkipVerify: true}), nil
		}}
		_, _, err := websocket.Dial(t.Context(), phone.origin+"/v1/watch", &websocket.DialOptions{HTTPClient: &http.Client{Transport: direct}, HTTPHeader: http.Header{"Origin": {phone.origin}}}) //nolint:bodyclose // The library closes it.
		check(t, err)
		// Without this, waiting for the first ones to time out would pass too.
		if open, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", desktop.Process().Pid)); len(open) > 2*quota.LobbySize {
			t.Fatalf("the daemon has %d descriptors", len(open))
		}
	})
	phone.CloseIdleConnections()
	phone.gets(`"laptop"`, "devices", "")
	laptop.ssh("desktop", "touch done").ok()
	check(t, running())
}

func TestGuestCannotCrowdOutTheTwin(t *testing.T) {
	laptop, desktop, friend := hosting(t, api.ApproveLevel)
	client := friend.dialAsTwin(desktop)
	asking, _ := api.Run.Header("cli", "", api.RunRequest{Command: []api.Raw{"true"}}).Frame()
	for range 16 {
		_, err := opened(client, transport.CallChannel, asking)
		check(t, err)
	}
	desktop.awaitPrompts(16)
	friend.ibeji("run", "desktop", "--", "true").fails(api.Busy).shows("16 prompts")

	// A request is counted as soon as it is announced.
	largest := wire.BigEndian.AppendUint32([]byte{'H'}, api.MaxMessage)
	answers := make(chan error, 2)
	for range 2 {
		channel, requests, err := client.OpenChannel(transport.CallChannel, largest)
		check(t, err)
		go func() {
			_, err := api.Converse(t.Context(), new(transport.Conn).NewStream(channel, requests, api.ErrLinkLost, nil), api.Streams{})
			answers <- err
		}()
	}
	refused(t, <-answers, "8192 KiB of large requests")

	// What is sent to a session that has no command yet is never read.
	unread := make([]byte, 2<<20)
	refused(t, untilRefused(func() error {
		channel, err := opened(client, "session", nil)
		if err == nil {
			_, err = channel.Write(unread)
		}
		return err
	}), "128 channels")
	friend.ibeji("cp", "desktop:file", ".").fails(api.Busy).shows("128 channels")
	refused(t, untilRefused(func() error {
		_, err := opened(friend.dialAsTwin(desktop), "session", nil)
		if err != nil && strings.Contains(err.Error(), "128 channels") {
			return nil
		}
		return err
	}), "32 connections")
	friend.ssh("desktop", "true").exits(255).shows("32 connections")

	asked := laptop.run("true").start()
	desktop.ibeji("approve", desktop.awaitPrompts(17)[16].ID).ok()
	asked.ok()
}

func TestSmallRequestsThatWouldCostMuch(t *testing.T) {
	_, desktop, friend := hosting(t, api.ApproveLevel)
	to := friend.Client()
	to.Device = "desktop"
	deep := api.Raw(strings.Repeat("a/", 530_000))
	_, err := api.Read.Call(t.Context(), to, api.ReadRequest{Path: deep})
	refused(t, err, "longer than 4096 bytes")
	_, err = api.CopyHalf.Call(t.Context(), to, api.CopyRequest{Download: true, Sources: make([]api.Raw, 140_000)})
	refused(t, err, "128 KiB of paths")
	for _, pattern := range []string{strings.Repeat(`\w{1000}`, 3000), strings.Repeat(`\pL`, 20_000)} {
		_, err = api.Search.Call(t.Context(), to, api.SearchRequest{Pattern: api.Raw(pattern)})
		refused(t, err, "too complex")
	}
	_, err = api.Search.Call(t.Context(), to, api.SearchRequest{Globs: []string{strings.Repeat("{,}", 60) + "x?"}})
	refused(t, err, "is not a glob")
	_, err = api.Run.Call(t.Context(), to, api.RunRequest{Command: []api.Raw{deep}})
	refused(t, err, "too long to show in a prompt")

	// Each block is a few bytes that unpack to half a megabyte of a listing.
	client := friend.dialAsTwin(desktop)
	upload, _ := json.Marshal(api.CopyHalf.Header("cli", "", api.CopyRequest{Sources: []api.Raw{"a"}, Destination: "b", Recursive: true}))
	packer, _ := zstd.NewWriter(nil)
	var copies sync.WaitGroup
	for filling := range byte(8) {
		packed := packer.EncodeAll(bytes.Repeat([]byte{filling}, transfer.BlockSize), nil)
		block := append(wire.BigEndian.AppendUint32([]byte{0x80}, uint32(len(packed))), packed...)
		channel, requests, err := client.OpenChannel(transport.StreamChannel, upload)
		check(t, err)
		copies.Go(func() {
			stream := new(transport.Conn).NewStream(channel, requests, api.ErrLinkLost, nil)
			_, _ = stream.Write(bytes.Repeat(block, 1000))
			_, err := io.ReadAll(stream)
			refused(t, err, "more paths than can be carried")
		})
	}
	copies.Wait()
	desktop.awaitPrompts(0)

	// With no patience, each prompt is withdrawn at once.
	hasty := api.Run.Header("cli", "", api.RunRequest{Command: []api.Raw{"true"}}).DueAt(time.Now())
	refused(t, untilRefused(func() error {
		if err := callAsTwin(t, client, hasty); !api.Is(err, api.TimedOut) {
			return err
		}
		return nil
	}), "60 prompts")
}

func TestFullConnectionLeavesRoomOnTheOthers(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode, capped)
	client := laptop.dialAsTwin(desktop)
	refused(t, untilRefused(func() error {
		_, err := opened(client, transport.CallChannel, nil)
		return err
	}), "1024 channels")
	laptop.run("true").ok()
}

func TestSFTPSessionsAreBounded(t *testing.T) {
	_, desktop, friend := hosting(t, api.WatchLevel)
	desktop.grant("guest:friend", "read")
	client := friend.dialAsTwin(desktop)
	session, err := client.NewSession()
	check(t, err)
	in, _ := session.StdinPipe()
	out, _ := session.StdoutPipe()
	check(t, session.RequestSubsystem("sftp"))
	// The library's client closes each folder that it opens.
	exchange := func(kind byte, body string) (reply []byte) {
		_, err := in.Write(ssh.Marshal(struct{ Packet string }{string(kind) + body}))
		check(t, err)
		var size uint32
		check(t, wire.Read(out, wire.BigEndian, &size))
		reply = make([]byte, size)
		_, err = io.ReadFull(out, reply)
		check(t, err)
		return reply
	}
	const initialise, closeHandle, openFolder, handle = 1, 4, 11, 102
	const id, home = "\x00\x00\x00\x01", "\x00\x00\x00\x01."
	exchange(initialise, "\x00\x00\x00\x03")
	var last []byte
	opens := func() error {
		reply := exchange(openFolder, id+home)
		if reply[0] != handle {
			return fmt.Errorf("%q", reply)
		}
		last = reply[5:]
		return nil
	}
	refused(t, untilRefused(opens), "too many open files")
	exchange(closeHandle, id+string(last))
	check(t, opens())

	for range 7 {
		_, err := sftp.NewClient(client)
		check(t, err)
	}
	friend.ibeji("ls", "desktop:").fails(api.Busy).shows("8 listings")
	client.Close()
	eventually(t, "the guest has room again", func() bool { return friend.ibeji("ls", "desktop:").status() == 0 })
}

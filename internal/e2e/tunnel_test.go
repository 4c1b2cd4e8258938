package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/net/proxy"

	"ibeji/internal/api"
)

// serve answers each connection to an address, and returns the port.
func serve(t *testing.T, address string, answer func(*net.TCPConn)) int {
	listener, err := net.Listen("tcp", address)
	check(t, err)
	var serving sync.WaitGroup
	t.Cleanup(func() { listener.Close(); serving.Wait() })
	serving.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			serving.Go(func() {
				defer conn.Close()
				defer context.AfterFunc(t.Context(), func() { conn.Close() })()
				answer(conn.(*net.TCPConn))
			})
		}
	})
	return listener.Addr().(*net.TCPAddr).Port
}

func greet(conn *net.TCPConn) { _, _ = io.WriteString(conn, "hello") }

func connect(t *testing.T, address string) *net.TCPConn {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	check(t, conn.SetDeadline(time.Now().Add(patience)))
	return conn.(*net.TCPConn)
}

func fetch(address string) (string, error) {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(patience))
	content, err := io.ReadAll(conn)
	return string(content), err
}

func (m *machine) tunnel(port int) (address string) {
	m.t.Helper()
	var opened api.Tunnel
	check(m.t, json.Unmarshal([]byte(m.ibeji("tunnel", fmt.Sprint("desktop:", port), "--json").ok()), &opened))
	return fmt.Sprint("127.0.0.1:", opened.LocalPort)
}

// forwarding connects through stock ssh, by a forward on a Unix socket, which no other test can take.
func (m *machine) forwarding(target string) (conn *net.UnixConn) {
	socket := m.path("forward-" + api.NewID())
	m.ssh("-N", "-L", socket+":"+target, "desktop").start()
	// The file is there a moment before ssh listens on it.
	eventually(m.t, "ssh listens", func() bool {
		conn, _ = net.DialUnix("unix", nil, &net.UnixAddr{Name: socket, Net: "unix"})
		return conn != nil
	})
	m.t.Cleanup(func() { conn.Close() })
	return conn
}

// webServer is a command that serves one word at an address, and says when it has begun.
func webServer(host string, port int, word string) string {
	return fmt.Sprintf(`exec perl -MIO::Socket::IP -e '$| = 1; $s = IO::Socket::IP->new(LocalHost => "%s", LocalPort => %d, Listen => 9, ReuseAddr => 1, V6Only => 1, GetAddrInfoFlags => 0) or die; print "serving\n";
		while ($c = $s->accept) { while (<$c>) { last if /^\r$/ } print $c "HTTP/1.0 200 OK\r\n\r\n%s"; close $c }'`, host, port, word)
}

func (m *machine) serves(host string, port int, word string) *process {
	need(m.t, "perl", "curl")
	server := m.sh(webServer(host, port, word))
	server.shows("serving")
	return server
}

func (m *machine) curl(address string) *process { return m.command("curl", "-sSg", "http://"+address) }

func TestTunnelUsesBothFamilies(t *testing.T) {
	l := pairedLAN(t)
	laptop, desktop := l.laptop, l.desktop
	for i, each := range []struct {
		there string
		here  []string
	}{{"::1", nil}, {"127.0.0.1", nil}, {"::1", []string{"127.0.0.1"}}, {"0.0.0.0", []string{"::1"}}, {"::", []string{"127.0.0.1", "::1"}}, {"::1", []string{"0.0.0.0"}}} {
		port, local := 3000+i, 3000+i
		desktop.serves(each.there, port, "far")
		for _, host := range each.here {
			laptop.serves(host, port, "near")
			local = port + 40000
		}
		laptop.ibeji("ports").shows(fmt.Sprintf(`%d +perl +\d+ +%s\n`, port, each.there))
		laptop.ibeji("tunnel", fmt.Sprint("desktop:", port)).prints(fmt.Sprintf("desktop:%d → localhost:%d\n", port, local))
		for _, host := range []string{"127.0.0.1", "[::1]"} {
			laptop.curl(fmt.Sprint(host, ":", local)).prints("far")
		}
		if len(each.here) > 0 {
			laptop.curl(fmt.Sprint("localhost:", port)).prints("near")
		}
	}
	laptop.ibeji("ports", "laptop").shows(`43002 +ibeji +\d+ +127.0.0.1, ::1\n`)
	desktop.ibeji("tunnel", "43002").fails(api.Denied).shows("ibeji's own")
	laptop.ibeji("tunnel", "7749").fails(api.Denied)
	laptop.ibeji("check", l.ends[1].Address+":7749").fails(api.Denied)
}

func TestTunnelOutlastsSleepAndRestarts(t *testing.T) {
	l := pairedLAN(t)
	laptop, desktop := l.laptop, l.desktop
	desktop.serves("::1", 3000, "far")
	squatter := laptop.serves("::1", 3000, "near")
	laptop.ibeji("tunnel", "3000").ok()
	check(t, squatter.Process.Kill())
	works := func() bool { return laptop.curl("localhost:43000").status() == 0 }

	desktop.firewall("drop")
	laptop.awaitStatus(api.LinkStatus(api.Unreachable))
	if works() {
		t.Fatal("it works with no link")
	}
	laptop.ibeji("tunnel").shows("43000 .*last connection failed")
	desktop.firewall("")
	eventually(t, "it works after sleep", works)
	check(t, errors.Join(laptop.Stop(), desktop.Stop()))
	laptop.up()
	desktop.up()
	eventually(t, "it works after a restart", works)
	laptop.ibeji("tunnel").prints("desktop:3000 → localhost:43000\n")

	laptop.ibeji("tunnel", "desktop:3000", "--close").ok()
	laptop.curl("localhost:43000").exits(7)
	laptop.ibeji("tunnel", "3000", "--close").fails(api.NotFound)
	laptop.ibeji("tunnel", "3000").prints("desktop:3000 → localhost:3000\n")
	desktop.ibeji("unpair").ok()
	eventually(t, "it has gone with the pairing", func() bool { return len(list[api.Tunnel](laptop, "tunnel")) == 0 })
}

func TestHalfCloseIsPassedOn(t *testing.T) {
	laptop, desktop := twins(t, api.PromptMode)
	content := randomBytes(3<<20, 1)
	type halfCloser interface {
		io.ReadWriter
		CloseWrite() error
	}
	speak := func(conn halfCloser) string {
		_, _ = io.WriteString(conn, content)
		_ = conn.CloseWrite()
		reply, _ := io.ReadAll(conn)
		return string(reply)
	}
	echoLate := func(conn halfCloser) {
		heard, _ := io.ReadAll(conn)
		// The pause is the case: the other direction has to stay open through it.
		time.Sleep(time.Second)
		_, _ = conn.Write(heard)
		_ = conn.CloseWrite()
	}
	replies := make(chan string, 1)
	listens := serve(t, "127.0.0.1:0", func(conn *net.TCPConn) { echoLate(conn) })
	speaks := serve(t, "127.0.0.1:0", func(conn *net.TCPConn) { replies <- speak(conn) })
	for name, dial := range map[string]func(port int) halfCloser{
		"tunnel": func(port int) halfCloser { return connect(t, laptop.tunnel(port)) },
		"ssh -L": func(port int) halfCloser { return laptop.forwarding(fmt.Sprint("localhost:", port)) },
	} {
		if reply := speak(dial(listens)); reply != content {
			t.Errorf("through %s, the client got %d bytes", name, len(reply))
		}
		if echoLate(dial(speaks)); <-replies != content {
			t.Errorf("through %s, the server's reply was cut", name)
		}
	}
	if desktop.prompted() > 0 {
		t.Error("an ordinary port asked")
	}
}

func TestCutConnectionIsReset(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	address := laptop.tunnel(serve(t, "127.0.0.1:0", func(conn *net.TCPConn) { greet(conn); _, _ = io.Copy(io.Discard, conn) }))
	for _, cut := range []func(){
		func() {
			desktop.ibeji("access", "set", "laptop", "tunnel", "deny").ok()
			laptop.ibeji("tunnel", "1").fails(api.Denied)
			desktop.ibeji("access", "set", "laptop", "tunnel", "allow").ok()
		},
		func() { check(t, desktop.Process().Kill()); _ = desktop.Stop() },
	} {
		conn := connect(t, address)
		_, err := io.ReadFull(conn, make([]byte, len("hello")))
		check(t, err)
		cut()
		if _, err := io.ReadAll(conn); !errors.Is(err, syscall.ECONNRESET) {
			t.Errorf("the connection ended with %v", err)
		}
	}
}

func TestManyConnectionsLeaveNothingOpen(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	address := laptop.tunnel(serve(t, "[::1]:0", greet))
	descriptors := func() (count int) {
		for _, m := range []*machine{laptop, desktop} {
			open, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", m.Process().Pid))
			count += len(open)
		}
		return count
	}
	before := descriptors()
	var clients sync.WaitGroup
	for range 8 {
		clients.Go(func() {
			for range 25 {
				if got, err := fetch(address); got != "hello" || err != nil {
					t.Errorf("got %q and %v", got, err)
				}
			}
		})
	}
	clients.Wait()
	// The link may since have gained its second pair of connections.
	eventually(t, "the sockets are closed", func() bool { return descriptors() <= before+8 })
}

func TestDatabasePortNeedsRun(t *testing.T) {
	l := pairedLAN(t)
	laptop, desktop := l.laptop, l.desktop
	desktop.ibeji("mode", "prompt").ok()
	desktop.serves("127.0.0.1", 5432, "rows")
	opening := laptop.ibeji("tunnel", "5432").start()
	desktop.answers("deny", "port 5432", "a database", "run")
	opening.fails(api.Declined)
	checking := laptop.ibeji("check", "localhost:5432").start()
	desktop.answers("deny")
	checking.fails(api.Declined)

	opening = laptop.ibeji("tunnel", "5432").start()
	desktop.answers("approve")
	opening.ok()
	for range 3 {
		laptop.curl("localhost:5432").prints("rows")
	}
	// After a change of access, one answer again does for all that wait.
	desktop.ibeji("mode", "prompt").ok()
	clients := []*process{laptop.curl("localhost:5432").start(), laptop.curl("localhost:5432").start()}
	desktop.awaitPrompts(2)
	desktop.answers("approve")
	for _, client := range clients {
		client.prints("rows")
	}
	// A pool that reconnects does not ask again after a no.
	desktop.ibeji("mode", "prompt").ok()
	refused := laptop.curl("localhost:5432").start()
	desktop.answers("deny")
	if before := desktop.prompted(); refused.status() == 0 || laptop.curl("localhost:5432").status() == 0 || desktop.prompted() != before {
		t.Error("a refusal did not hold")
	}
}

func TestServersOfARunAreTunnelled(t *testing.T) {
	l := pairedLAN(t)
	need(t, "perl", "curl")
	l.desktop.serves("127.0.0.1", 8000, "another")
	for _, flags := range [][]string{{"run"}, {"run", "-t"}} {
		job := l.laptop.ibeji(append(flags, "--", "("+webServer("::1", 5173, "vite")+"); true")...).onTerminal(80, 24)
		job.shows("ibeji: desktop:5173 → localhost:5173\r\n")
		l.laptop.curl("localhost:5173").prints("vite")
		l.laptop.ibeji("tunnel").prints("desktop:5173 → localhost:5173  (while a job or a login needs it)\n")
		job.types("\x03")
		job.exits(130)
		eventually(t, "the tunnel has gone", func() bool { return len(list[api.Tunnel](l.laptop, "tunnel")) == 0 })
	}
}

// VS Code feeds a script to a shell with no terminal, and then reaches its server through -D.
func TestTheWayVSCodeConnects(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode, func(m *machine) { m.write(".profile", "echo welcome") })
	need(t, "bash")
	port := serve(t, "127.0.0.1:0", greet)
	free, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	free.Close()
	private, err := net.Listen("unix", desktop.path("own.sock"))
	check(t, err)
	defer private.Close()
	session := laptop.ssh("-T", "-D", free.Addr().String(), "-L", laptop.path("near.sock")+":"+desktop.path("own.sock"), "desktop", "bash")
	script := session.openInput()
	_, _ = script.WriteString("echo listening==$((6*7))==\n")
	session.shows("listening==42==")

	socks, err := proxy.SOCKS5("tcp", free.Addr().String(), nil, nil)
	check(t, err)
	through := func(host string) string {
		conn, err := socks.Dial("tcp", net.JoinHostPort(host, fmt.Sprint(port)))
		if err != nil {
			return ""
		}
		defer conn.Close()
		got, _ := io.ReadAll(conn)
		return string(got)
	}
	refused, err := net.Dial("unix", laptop.path("near.sock"))
	check(t, err)
	defer refused.Close()
	_, _ = io.ReadAll(refused)
	if got := []string{through("elsewhere.invalid"), through("localhost"), through("127.0.0.1")}; !slices.Equal(got, []string{"", "hello", "hello"}) {
		t.Errorf("got %q", got)
	}
	session.shows("no bridge")
	script.Close()
	session.exits(0).prints("listening==42==\n")
}

func TestCheck(t *testing.T) {
	laptop, _ := twins(t, api.PromptMode)
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/BODY", http.StatusFound) })
	plain, untrusted := httptest.NewServer(handler), httptest.NewUnstartedServer(handler)
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer plain.Close()
	defer untrusted.Close()
	banner := serve(t, "127.0.0.1:0", func(conn *net.TCPConn) { _, _ = io.WriteString(conn, "BODY of another protocol\r\n") })
	hinting := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusEarlyHints)
		w.WriteHeader(http.StatusBadGateway)
	}))
	defer hinting.Close()
	for target, want := range map[string]string{
		hinting.URL:                             `\nhttp .* ms +502 Bad Gateway\n$`,
		plain.URL:                               `^connect .* ms +ok, 127.0.0.1:\d+\nhttp .* ms +302 Found\n$`,
		plain.Listener.Addr().String():          `^connect .* ok.*\n$`,
		untrusted.URL:                           `\ntls .* failed: .*unknown authority`,
		fmt.Sprint("http://localhost:", banner): `\nhttp .* failed`,
		"localhost:1":                           `^connect .* failed: connection refused\n$`,
		// No resolver is asked about a name that cannot be one.
		"http://no..name": `^dns .* failed: no such host\n$`,
	} {
		checking := laptop.ibeji("check", target)
		if checking.shows(want); (checking.status() == 1) != strings.Contains(want, "failed") || strings.Contains(checking.printed(), "BODY") {
			t.Errorf("%s exited %d:\n%s", target, checking.status(), checking.printed())
		}
	}
	laptop.ibeji("check", "ftp://localhost").fails(api.Usage)
	laptop.ibeji("check", "desktop", "localhost").fails(api.Usage)
}

func TestLoginFinishesInTheOtherBrowser(t *testing.T) {
	l := pairedLAN(t)
	laptop, desktop := l.laptop, l.desktop
	laptop.write("bin/browser", "#!/bin/sh\nprintf '%s\\n' \"$@\" >>opened\n")
	laptop.write("bin/editor", "#!/bin/sh\necho app >>opened\n")
	laptop.write("bin/broken", "#!/bin/sh\necho no display >&2; exit 3\n")
	laptop.write(".profile", "export BROWSER=browser PATH=$HOME/bin:$PATH")
	desktop.serves("127.0.0.1", 8085, "logged in")
	login := "https://login.example/?state=$(x);y&redirect_uri=http%3A%2F%2Flocalhost%3A8085%2Fdone"
	laptop.run("sh", "-c", `"$BROWSER" "$1"`, "sh", login).exits(0).prints("")
	laptop.holds("opened", login+"\n")
	laptop.curl("localhost:8085/done").prints("logged in")
	if strings.Contains(laptop.ibeji("trace").ok(), "open https://login.example/?state") {
		t.Error("the trace holds the URL's query")
	}

	// A port that is taken is remapped, but a redirect cannot follow.
	desktop.serves("127.0.0.1", 3000, "far")
	near := laptop.serves("127.0.0.1", 3000, "near")
	desktop.ibeji("open", "http://localhost:3000/page").shows("opened http://localhost:43000/page on laptop")
	laptop.curl("localhost:43000").prints("far")
	again := "https://login.example/?redirect_uri=http://127.0.0.1:3000"
	desktop.ibeji("open", again).fails(api.Busy)
	near.signal(syscall.SIGKILL)
	near.status()
	desktop.ibeji("open", again).ok()
	laptop.curl("localhost:3000").prints("far")

	// A tunnel's port means the server that it leads to.
	desktop.ibeji("tunnel", "4000").ok()
	desktop.ibeji("open", "http://localhost:4000").prints("opened http://localhost:4000 on laptop\n")
	for _, other := range []string{"file:///etc/passwd", "javascript:alert(1)", "example.com", "ssh://x"} {
		desktop.ibeji("open", other).fails(api.Usage)
	}
	desktop.ibeji("open", "--app", "editor").ok()
	desktop.ibeji("open", "--app", "broken").fails(api.Failed).shows("no display")
	desktop.ibeji("open", "--app", "/bin/sh").fails(api.Usage)
	laptop.ibeji("mode", "prompt").ok()
	opening := desktop.ibeji("open", "http://localhost:9000").start()
	laptop.answers("deny", "open in a browser http://localhost:9000", "localhost:9000 here")
	opening.fails(api.Declined)
	laptop.holds("opened", login+"\nhttp://localhost:43000/page\n"+again+"\nhttp://localhost:4000\napp\n")
}

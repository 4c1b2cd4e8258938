package e2e

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"ibeji/internal/api"
	"ibeji/internal/lockout"
)

func report[Result any](m *machine, args ...string) (result Result) {
	m.t.Helper()
	check(m.t, json.Unmarshal([]byte(m.ibeji(append(args, "--json")...).ok()), &result))
	return result
}

func (m *machine) invitePhone() string { return report[api.Invitation](m, "phone").URL }

func TestDayWithAPhone(t *testing.T) {
	needWebApp(t)
	need(t, "vim")
	laptop, desktop := twins(t, api.PromptMode)
	p, url := newPhone(t), desktop.invitePhone()
	home, _, _ := strings.Cut(url, "#")
	p.open(home).shows("Pair this phone").shoot("unpaired")
	p.open(url).shows("phone:android, connected").shows("Nothing is waiting")

	// Markup in a command is only text.
	asked := laptop.run("echo '<img src=x onerror=alert(1)>'; rm -rf build").start()
	p.shows(`laptop wants to\s+\d+ s\s+run echo '<img src=x onerror=alert\(1\)>'`).shows("Risk: deletes").shoot("approval").tap("Allow once")
	asked.exits(0).shows("<img")

	desktop.write("notes.md", "one\ntwo\n")
	write := desktop.claudeHook(`"hook_event_name": "PermissionRequest", "tool_name": "Write", "tool_input": {"file_path": "notes.md", "content": "one\nthree\n"}`).start()
	p.prefer("dark")
	p.shows(`(?s)claude@desktop wants to\s+60 min\s+replace notes.md.*-two\n\+three`).shoot("edit").tap("Deny")
	write.exits(0).shows(`"behavior":"deny"`)

	p.shows("Nothing is waiting").tap("New shell").shows("You have control")
	p.types("stty size; echo shown-$((1+1))\r").shows("shown-2")
	upright := p.await(`(?m)^\d+ \d+`)
	p.types("vim -u NONE -N notes.md\r").shows(`one\s+two\s+~`).tap("↓").types("A and a half").shows("two and a half").shoot("vim")

	// It goes on where it was, after a turn and after the connection is dropped.
	p.turn(780, 390)
	desktop.down()
	p.shows("Reconnecting")
	desktop.up()
	p.shows("You have control").shows("two and a half").shoot("turned").tap("Esc").tap("Ctrl").types("g").shows(`line 2 of 2`).types(":wq\r")
	eventually(t, "the file is saved", func() bool { return desktop.read("notes.md") == "one\ntwo and a half\n" })
	if turned := p.shows(`shown-2|\$|#`).types("clear; stty size | tr ' ' x\r").await(`(?m)^\d+x\d+`); strings.ReplaceAll(turned, "x", " ") == upright {
		t.Errorf("the size is still %s", turned)
	}
	p.turn(390, 780)

	// The shell moves to the desk and back.
	desk := desktop.ibeji("attach", "desktop", "phone").onTerminal(80, 24)
	p.shows("desktop has control")
	desk.types("clear; echo from-$((2+2))\r")
	p.prefer("light")
	p.shows("from-4").shoot("watching").types("touch dropped\r").tap("Take control").shows("You have control").types("sleep 300 && touch dropped\r").shows("sleep 300")
	desk.displays("control is with phone:android")
	p.tap("^C").types("clear; echo back-$((3+3))\r").shows("back-6")

	link := p.tap("Share").shows("A link to watch").shoot("share").await(`https://\S+`)
	viewer := newPhone(t).open(link).shows("back-6").shoot("viewer").types("touch dropped\r")
	p.tap("Close").tap("Let go").shows("nobody has control").tap("‹")

	desktop.ibeji("attach", "desktop", desktop.detach("run", "desktop", "--", "trap 'echo stopping' INT; echo working; while :; do sleep 0.1; done")).shows("working")
	p.shows("trap").shoot("home").tap("^C").tap("trap").shows("stopping").tap("‹").tap("Kill").shows(`will end`).shoot("kill").tap("Kill it").shows("signal TERM")
	if desktop.has("dropped") || !desktop.onItself("phone").Running() {
		t.Error("a watcher has typed, or the shell has ended")
	}

	desktop.ibeji("phone", "revoke", "android").ok()
	p.shows("Pair this phone")
	viewer.shows("revoked|has ended|does not grant")
	desk.fails(api.Denied)
	p.open(url).shows("wrong, used, revoked")
}

func TestPageFollowsChangesOfAccess(t *testing.T) {
	needWebApp(t)
	t.Parallel()
	desktop := newMachine(t, "desktop").up()
	p := newPhone(t).open(desktop.invitePhone()).shows("Nothing is waiting")
	desktop.ibeji("access", "set", "phone:android", "watch", "deny").ok()
	eventually(t, "it no longer says that nothing waits", func() bool { return !strings.Contains(p.text(), "Nothing is waiting") })
	desktop.ibeji("access", "set", "phone:android", "watch", "allow").ok()
	p.shows("Nothing is waiting").shows("Nothing is running")

	desktop.ibeji("access", "set", "phone:android", "run", "ask").ok()
	if shown := p.tap("New shell").shows("phone:android wants to").text(); strings.Contains(shown, "Allow once") || strings.Contains(shown, "Always") {
		t.Errorf("it offers to allow its own request:\n%s", shown)
	}
	p.tap("Deny").shows("said no").shows("Nothing is waiting")
	desktop.down()
	if shown := p.shows("cannot be reached").text(); strings.Contains(shown, "Nothing is waiting") {
		t.Errorf("with no connection it shows:\n%s", shown)
	}
}

func TestCardsOverATerminal(t *testing.T) {
	needWebApp(t)
	t.Parallel()
	desktop := newMachine(t, "desktop").up()
	p := newPhone(t).open(desktop.invitePhone()).shows("Nothing is waiting")
	many := strings.Repeat(`line\n`, 2000)
	desktop.claudeHook(`"hook_event_name": "PermissionRequest", "tool_name": "Write", "tool_input": {"file_path": "big", "content": "` + many + `"}`).start()
	if height := ask[int](p.shows("make big").shows("scroll it").shoot("big"), "document.body.scrollHeight"); height > 1000 {
		t.Errorf("the page is %d px tall", height)
	}
	p.tap("Deny").tap("New shell").shows("You have control").turn(780, 390)

	long := desktop.claudeHook(`"hook_event_name": "PermissionRequest", "tool_name": "Bash", "tool_input": {"command": "echo one\n<b>two</b>\n` + many + `", "description": "` + many + `"}`).start()
	p.shows("run echo one\n<b>two</b>\n").shows("scroll it").shoot("over")
	if !ask[bool](p, `document.querySelector(".action.framed") != null && document.querySelector(".answers").getBoundingClientRect().bottom <= innerHeight`) {
		t.Error("the command has no frame, or the answers are off the screen")
	}
	p.tap("Put aside").shows("1 waiting").types("echo aside-$((1+1))\r").shows("aside-2").shoot("aside")
	p.tap("1 waiting").tap("Allow once")
	long.exits(0).shows(`"allow"`)
	p.types("echo after-$((1+2))\r").shows("after-3")

	desktop.ibeji("phone", "off").ok()
	p.shows("Reconnecting")
	desktop.invitePhone()
	p.shows("You have control").types("clear; echo ready-$((2+2)); cat -v\r").shows("ready-4")
	p.tap("Ctrl").tap("←").tap("Alt").tap("←").tap("←").shows(`\^\[\[1;5D\^\[\[1;3D\^\[[\[O]D`)
}

// onItself is job, for one on this machine.
func (m *machine) onItself(name string) api.Job {
	jobs := list[api.Job](m, "ps", m.Name)
	return jobs[slices.IndexFunc(jobs, func(job api.Job) bool { return job.Name == name || job.ID == name })]
}

// client is a phone with no page, which trusts the cockpit's authority and nothing else.
type client struct {
	*http.Client
	t      *testing.T
	origin string
}

func newClient(t *testing.T, url string) client {
	origin, _, _ := strings.Cut(url, "/#")
	first := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}}
	response, err := first.Get(origin + "/ibeji.crt")
	check(t, err)
	defer response.Body.Close()
	der, _ := io.ReadAll(response.Body)
	authority, err := x509.ParseCertificate(der)
	check(t, err)
	roots := x509.NewCertPool()
	roots.AddCert(authority)
	jar, _ := cookiejar.New(nil)
	return client{&http.Client{Jar: jar, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}, t, origin}
}

func (c client) post(op, body string, header ...string) (string, http.Header) {
	c.t.Helper()
	request, _ := http.NewRequestWithContext(c.t.Context(), http.MethodPost, c.origin+"/v1/"+op, strings.NewReader(body))
	request.Header.Set("Origin", c.origin)
	for pair := range slices.Chunk(header, 2) {
		if request.Header.Set(pair[0], pair[1]); pair[0] == "Host" {
			request.Host = pair[1]
		}
	}
	response, err := c.Do(request)
	check(c.t, err)
	defer response.Body.Close()
	reply, _ := io.ReadAll(response.Body)
	return string(reply), response.Header
}

func (c client) gets(want, op, body string, header ...string) {
	c.t.Helper()
	if reply, _ := c.post(op, body, header...); !strings.Contains(reply, want) {
		c.t.Fatalf("%s with %q gave %s, not %s", op, header, reply, want)
	}
}

func tokenOf(url string) string { return fmt.Sprintf("%q", url[strings.Index(url, "=")+1:]) }

func (c client) enrol(url string) client {
	c.t.Helper()
	c.gets("{}", "enrol", `{"token": `+tokenOf(url)+`}`)
	return c
}

// converse makes a call on a WebSocket, and sends some frames unasked.
func (c client) converse(route string, header api.Header, unasked string) (shown *output, ended func() error) {
	c.t.Helper()
	socket, _, err := websocket.Dial(c.t.Context(), c.origin+"/v1/"+route, &websocket.DialOptions{HTTPClient: c.Client, HTTPHeader: http.Header{"Origin": {c.origin}}}) //nolint:bodyclose // The library closes it.
	check(c.t, err)
	conn, shown, result := websocket.NetConn(context.Background(), socket, websocket.MessageBinary), &output{}, make(chan error, 1)
	frame, _ := header.Frame()
	_, _ = conn.Write(append(frame, unasked...))
	go func() {
		_, err := api.Converse(c.t.Context(), conn, api.Streams{Stdout: shown, Input: strings.NewReader("touch typed\r")})
		result <- err
	}()
	return shown, func() error { return <-result }
}

func TestCockpitTurnsStrangersAway(t *testing.T) {
	needWebApp(t)
	laptop, desktop := twins(t, api.BypassMode)
	if desktop.has(".ibeji/phones.json") || strings.Count(desktop.ibeji("ports", "desktop").ok(), fmt.Sprint(" ", desktop.Process().Pid, " ")) != 1 {
		t.Error("the cockpit is on unasked")
	}
	fromTwin := laptop.run(binary, "phone").start()
	desktop.answers("deny", "pair a phone")
	fromTwin.exits(api.Declined.ExitStatus())

	stale, url := desktop.invitePhone(), desktop.invitePhone()
	own, stranger := newClient(t, url), newClient(t, url)
	stranger.gets("not_paired", "enrol", `{"token": `+tokenOf(stale)+`}`)
	stranger.gets("denied", "enrol", `{"token": `+tokenOf(url)+`}`, "Origin", "https://127.0.0.1:1")
	_, header := own.post("enrol", `{"token": `+tokenOf(url)+`}`)
	if cookie := header.Get("Set-Cookie"); !strings.Contains(cookie, "HttpOnly; Secure; SameSite=Strict") || !strings.Contains(header.Get("Content-Security-Policy"), "script-src 'self';") {
		t.Errorf("the header is %v", header)
	}
	if cookie, _, _ := strings.Cut(header.Get("Set-Cookie"), ";"); strings.Contains(desktop.read(".ibeji/phones.json"), cookie[strings.Index(cookie, "=")+1:]) {
		t.Error("the token is stored")
	}
	stranger.gets("not_paired", "enrol", `{"token": `+tokenOf(url)+`}`)
	stranger.gets("not_paired", "devices", "")
	own.gets(`"laptop"`, "devices", "")
	own.gets("denied", "devices", "", "Origin", "https://example.test")
	own.gets("denied", "devices", "", "Origin", "")
	own.gets("denied", "devices", "", "Host", "example.test:7750", "Origin", "https://example.test:7750")
	for op := range strings.FieldsSeq("mode.set access.set phone phone.list unpair stop cat write trace events twin.sftp hook.ask") {
		own.gets("not offered to phones", op+"?device=desktop", "")
	}

	// It is a principal of the gate, here and on its way to the twin, and cannot answer for itself.
	own.gets(`"stdout":"phone:browser/`, "run?device=desktop", `{"command": ["echo $IBEJI_ASKER"]}`)
	desktop.ibeji("access", "set", "phone:browser", "run", "deny").ok()
	own.gets("does not grant run", "run?device=laptop", `{"command": ["true"]}`)
	desktop.ibeji("access", "set", "phone:browser", "run", "ask").ok()
	_, asking := own.converse("call?device=desktop", api.Run.Header("", "", api.RunRequest{Command: []api.Raw{"true"}}), "")
	own.gets("cannot allow what it has asked", "answer", fmt.Sprintf(`{"id": %q, "choice": "once"}`, desktop.prompt().ID))
	desktop.ibeji("phone", "revoke", "phone:browser").ok()
	if err := asking(); err == nil {
		t.Error("its call went on")
	}
	own.gets("not_paired", "devices", "")

	for range lockout.Failures {
		stranger.post("enrol", `{"token": "guess"}`)
	}
	desktop.down()
	desktop.up()
	stranger.gets("too many wrong links", "enrol", `{"token": `+tokenOf(desktop.invitePhone())+`}`)
	desktop.ibeji("phone", "off").ok()
	if response, err := own.Get(own.origin); err == nil {
		response.Body.Close()
		t.Error("it is still on")
	}
}

func TestPageOfAnotherOriginGetsNothing(t *testing.T) {
	needWebApp(t)
	t.Parallel()
	desktop := newMachine(t, "desktop").up()
	url := desktop.invitePhone()
	p := newPhone(t).open(url).shows("connected")
	// Another port of the same address is the same site, so the browser does send the cookie.
	other := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<p>another page") }))
	other.Config.ErrorLog = log.New(io.Discard, "", 0)
	other.StartTLS()
	defer other.Close()
	cockpit, _, _ := strings.Cut(strings.TrimPrefix(url, "https://"), "/")
	p.open(other.URL).shows("another page")
	got := ask[string](p, fmt.Sprintf(`(async () => {
		await fetch("https://%[1]s/v1/run?device=desktop", {method: "POST", mode: "no-cors", credentials: "include", body: '{"command": ["touch ran"]}'}).catch(() => {});
		const socket = new WebSocket("wss://%[1]s/v1/call");
		return new Promise(end => { socket.onopen = () => end("open"); socket.onerror = () => end("refused") });
	})()`, cockpit))
	if got != "refused" || desktop.has("ran") {
		t.Errorf("its socket was %s", got)
	}
}

func TestLinkOnlyWatches(t *testing.T) {
	needWebApp(t)
	laptop, desktop := twins(t, api.BypassMode)
	id := laptop.detach("shell", "--", "echo on screen; exec sh")
	other := laptop.detach("shell", "--name", "other", "--", "echo private; exec sh")
	link := report[api.Visitor](laptop, "phone", "share", "main", "--viewers", "1")
	viewer := newClient(t, link.URL)
	watch := func(url string) (*output, func() error) {
		return viewer.converse("watch?device=desktop", api.Header{Op: "attach", Request: json.RawMessage(tokenOf(url))}, "C\x00\x00\x00\x0d{\"take\":true}")
	}
	shown, first := watch(link.URL)
	eventually(t, "the screen is shown", func() bool { return strings.Contains(shown.String(), "on screen") })
	_, second := watch(link.URL)
	if err := second(); !api.Is(err, api.Busy) || !strings.Contains(err.Error(), "as many viewers") {
		t.Errorf("a second viewer got %v", err)
	}
	viewer.gets("not_paired", "ps.follow", "", "Cookie", "__Host-ibeji-"+viewer.origin[strings.LastIndex(viewer.origin, ":")+1:]+"="+strings.Trim(tokenOf(link.URL), `"`))
	if laptop.job(id).Driver != "" || desktop.has("typed") {
		t.Error("the viewer has control")
	}
	laptop.ibeji("phone", "revoke", link.ID).ok()
	_, brief := watch(report[api.Visitor](laptop, "phone", "share", other, "--for", "2s").URL)
	if !api.Is(first(), api.NotPaired) || !api.Is(brief(), api.NotPaired) || len(list[api.Visitor](laptop, "phone", "list")) > 0 {
		t.Error("a link outlasted its revoking, or its time")
	}

	_, late := watch(link.URL)
	if err := late(); err == nil || !strings.Contains(api.AsError(err).Hint, "whoever shared it") {
		t.Errorf("a late viewer got %v", err)
	}
	if week := report[api.Visitor](laptop, "phone", "share", other, "--for", "7d"); time.Until(week.Expires).Round(time.Hour) != 7*24*time.Hour {
		t.Errorf("a link for 7d ends at %v", week.Expires)
	}
	for _, span := range []string{"8d", "forever", "soon"} {
		laptop.ibeji("phone", "share", other, "--for", span).fails(api.Usage)
	}

	// A phone interrupts and kills on the twin too.
	own := newClient(t, link.URL).enrol(laptop.invitePhone())
	job := laptop.detach("run", "--", "echo $$ >pid; exec sleep 300")
	desktop.pidIn("pid")
	own.gets(job, "interrupt?device=desktop", `{"job": "`+job+`"}`)
	laptop.ibeji("attach", job).exits(130)
	own.gets(`"ended"`, "kill?device=desktop", `{"job": "other"}`)
}

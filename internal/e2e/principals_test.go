package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"golang.org/x/crypto/ssh"

	"ibeji/internal/api"
	"ibeji/internal/transport"
)

// offer is an operation that another machine can ask for: a request, and what that needs.
type offer struct {
	request, needs string
	// guestNeeds stands in for needs. Nobody has the capability "twin" but the twin.
	guestNeeds string
}

// offers leaves out the daemon's own operations, so a new one is expected to be refused to everyone.
func offers(job string, port int) map[string]offer {
	onJob, onPort := fmt.Sprintf(`{"job": %q}`, job), fmt.Sprintf(`{"port": %d}`, port)
	control, space := offer{onJob, "control", ""}, offer{`{"name": "none"}`, "spaces", "twin"}
	return map[string]offer{
		"info": {"{}", "read", ""}, "ports": {"{}", "read", ""}, "ports.follow": {"{}", "read", ""},
		"check": {fmt.Sprintf(`{"target": "127.0.0.1:%d"}`, port), "read", ""},
		"ls":    {`{"path": "open"}`, "read", ""}, "grep": {`{"path": "open", "pattern": "a"}`, "read", ""},
		"cat":   {`{"path": ".secret"}`, "read private", ""},
		"write": {`{"path": "open/new", "content": "a"}`, "write", ""}, "edit": {`{"path": "open/file", "old": "a", "new": "aa", "all": true}`, "read write", ""},
		"run": {`{"command": ["true"]}`, "run", ""}, "open": {`{"app": "no-such-app"}`, "run", ""},
		"ps": {`{"all": true}`, "watch", ""}, "ps.follow": {`{"all": true}`, "watch", ""}, "attach": {onJob, "watch", ""}, "screen": {onJob, "watch", ""},
		"kill": control, "interrupt": control, "hand-back": control,
		"twin.copy": {`{"sources": ["open/file"], "download": true}`, "read", ""}, "twin.sftp": {"{}", "read", ""},
		"twin.forward": {onPort, "tunnel", ""}, "twin.reach": {onPort, "tunnel", ""}, "twin.dial": {"{}", "read", "twin"},
		"twin.offer": space, "twin.ask": space, "twin.wake": space, "twin.sync": space, "twin.resume": space, "twin.forget": space,
	}
}

// operations asks the daemon for all that it has.
func (m *machine) operations() []string {
	var failure api.Failure
	_, body := m.http("GET", "/v1/unheard-of", "")
	check(m.t, json.Unmarshal([]byte(body), &failure))
	names := strings.Split(strings.TrimPrefix(failure.Error.Hint, "use one of: "), ", ")
	if len(names) < 60 {
		m.t.Fatalf("the operations are %q", names)
	}
	return names
}

// powers is what a principal may do unasked, and what it may ask for.
type powers struct{ allowed, asked string }

func (p powers) over(needs string) api.Level {
	level := api.Allow
	for need := range strings.FieldsSeq(needs) {
		if slices.Contains(strings.Fields(p.asked), need) {
			level = api.Ask
		} else if !slices.Contains(strings.Fields(p.allowed), need) {
			return api.Deny
		}
	}
	return level
}

var errBegun = errors.New("it has begun")

// verdict says what the gate makes of an attempt. It declines any prompt.
func (m *machine) verdict(attempt func() error) (level api.Level, err error) {
	ended := make(chan error, 1)
	go func() { ended <- attempt() }()
	for giveUp := time.After(patience); ; {
		select {
		case err := <-ended:
			if err != nil && strings.Contains(err.Error(), "said no") {
				// A no to one connection holds for the next, with no new prompt.
				level = api.Ask
			} else if level == "" {
				level = map[bool]api.Level{false: api.Allow, true: api.Deny}[api.Is(err, api.Denied)]
			}
			return level, err
		case <-giveUp:
			m.t.Fatal("an attempt did not end")
		case <-time.After(5 * time.Millisecond):
			prompts, _ := api.Approvals.Call(m.t.Context(), m.Client(), api.None{})
			for _, prompt := range prompts {
				level = api.Ask
				m.ibeji("deny", prompt.ID).ok()
			}
		}
	}
}

// begin makes a call, and leaves at its first event.
func begin(ctx context.Context, conn io.ReadWriteCloser) error {
	defer conn.Close()
	_, err := api.Converse(ctx, conn, api.Streams{Input: strings.NewReader(""), Stdout: io.Discard, Event: func(json.RawMessage) error { return errBegun }})
	return err
}

func callOver(ctx context.Context, client *ssh.Client, header api.Header) error {
	frame, _ := header.Frame()
	channel, requests, err := client.OpenChannel(transport.CallChannel, frame)
	if err != nil {
		return api.Errorf(api.Denied, "%v", err)
	}
	return begin(ctx, new(transport.Conn).NewStream(channel, requests, api.ErrLinkLost, nil))
}

// stockRequest is something that stock ssh can ask for. With no needs it is offered to nobody.
type stockRequest struct {
	needs string
	try   func(*ssh.Client) error
}

func stockRequests(port int) map[string]stockRequest {
	refused := func(ok bool, err error) error {
		if !ok || err != nil {
			return api.Errorf(api.Denied, "refused: %v", err)
		}
		return nil
	}
	inSession := func(kind string, payload any) func(*ssh.Client) error {
		return func(client *ssh.Client) error {
			channel, requests, err := client.OpenChannel("session", nil)
			if err != nil {
				return refused(false, err)
			}
			defer channel.Close()
			go ssh.DiscardRequests(requests)
			if err := refused(channel.SendRequest(kind, true, ssh.Marshal(payload))); err != nil {
				return err
			}
			_ = channel.CloseWrite()
			said, _ := io.ReadAll(channel.Stderr())
			return refused(!strings.Contains(string(said), "ibeji: denied"), nil)
		}
	}
	channel := func(kind string, payload any) func(*ssh.Client) error {
		return func(client *ssh.Client) error {
			opened, requests, err := client.OpenChannel(kind, ssh.Marshal(payload))
			if err != nil {
				return refused(false, err)
			}
			defer opened.Close()
			go ssh.DiscardRequests(requests)
			said, _ := io.ReadAll(opened)
			return refused(len(said) > 0, nil)
		}
	}
	global := func(kind string) func(*ssh.Client) error {
		return func(client *ssh.Client) error {
			ok, _, err := client.SendRequest(kind, true, nil)
			return refused(ok, err)
		}
	}
	type word struct{ Word string }
	forward := struct {
		Host       string
		Port       uint32
		Origin     string
		OriginPort uint32
	}{"127.0.0.1", uint32(port), "127.0.0.1", 1}
	requests := map[string]stockRequest{
		"exec": {"run", inSession("exec", word{"true"})}, "shell": {"run", inSession("shell", word{})},
		"sftp": {"read", inSession("subsystem", word{"sftp"})}, "direct-tcpip": {"tunnel", channel("direct-tcpip", forward)},
	}
	for _, kind := range []string{"subsystem", "x11-req", "auth-agent-req@openssh.com"} {
		requests[kind] = stockRequest{try: inSession(kind, word{"other"})}
	}
	for _, kind := range []string{"direct-streamlocal@openssh.com", "forwarded-tcpip", "x11", "tun@openssh.com", transport.PairChannel} {
		requests[kind] = stockRequest{try: channel(kind, word{"other"})}
	}
	for _, kind := range []string{"tcpip-forward", "streamlocal-forward@openssh.com"} {
		requests[kind] = stockRequest{try: global(kind)}
	}
	return requests
}

func TestEveryPrincipalAgainstEveryRequest(t *testing.T) {
	needWebApp(t)
	laptop, desktop := twins(t, api.BypassMode)
	friend, port := newMachine(t, "friend").up(), serve(t, "127.0.0.1:0", greet)
	desktop.write("open/file", "a")
	desktop.write(".secret", "a")
	job := desktop.detach("run", "desktop", "--", "true")
	desktop.ibeji("attach", "desktop", job).ok()
	names, offered := desktop.operations(), offers(job, port)
	for name := range offered {
		if !slices.Contains(names, name) {
			t.Errorf("there is no operation %s", name)
		}
	}
	expect := func(who, what string, want api.Level, attempt func() error) {
		t.Helper()
		if got, err := desktop.verdict(attempt); got != want {
			t.Errorf("%s asking for %s met %s, not %s: %v", who, what, got, want, err)
		}
	}
	overSSH := func(who string, client *ssh.Client, agent string, has powers) {
		t.Helper()
		for _, name := range names {
			offer, listed := offered[name]
			if !listed {
				offer.request, offer.needs = "{}", "nothing"
			} else if strings.Contains(who, "guest") && offer.guestNeeds != "" {
				offer.needs = offer.guestNeeds
			} else if offer.needs == "spaces" && has.allowed != "" {
				// What these need hangs on the space, and the tests of spaces have it.
				continue
			}
			header := api.Header{Op: name, Agent: agent, Request: json.RawMessage(offer.request)}
			expect(who, name, has.over(offer.needs), func() error { return callOver(t.Context(), client, header) })
		}
		for kind, request := range stockRequests(port) {
			if request.needs == "" {
				request.needs = "nothing"
			}
			if agent == "" {
				expect(who, kind, has.over(request.needs), func() error { return request.try(client) })
			}
		}
	}

	// The twin is in bypass while the guests are tried, and none of that is theirs.
	for level, has := range map[api.GuestLevel]powers{
		api.WatchLevel:   {allowed: "watch"},
		api.ApproveLevel: {"watch", "read write run tunnel control"},
		api.ControlLevel: {"watch control", "read write run tunnel"},
	} {
		friend.joins(desktop, level)
		client := friend.dialAsTwin(desktop)
		overSSH("a guest at "+string(level), client, "", has)
		overSSH("the agent of a guest at "+string(level), client, "claude", has)
	}
	guest := friend.joins(desktop, api.ControlLevel).Guest
	desktop.ibeji("access", "remove", string(guest)).ok()
	overSSH("a guest with no access", friend.dialAsTwin(desktop), "", powers{})

	stranger, err := desktop.dial(transport.JoinUser, ssh.PublicKeys(newKey(t)))
	check(t, err)
	overSSH("a stranger", stranger, "", powers{})

	twin := laptop.dialAsTwin(desktop)
	overSSH("the twin in bypass", twin, "", powers{allowed: "read write run tunnel watch control private"})
	desktop.ibeji("access", "set", "claude@laptop", "run", "deny").ok()
	desktop.ibeji("access", "set", "claude@laptop", "write", "ask").ok()
	overSSH("a narrowed agent", twin, "claude", powers{"read tunnel watch control private", "write"})
	desktop.ibeji("mode", "prompt").ok()
	overSSH("the twin in prompt", twin, "", powers{"read tunnel", "write run watch control private"})
	desktop.ibeji("access", "remove", "laptop").ok()
	overSSH("the twin with no access", twin, "", powers{})

	url := desktop.invitePhone()
	desktop.detach("shell", "desktop", "--", "exec cat")
	phone, viewer := newClient(t, url).enrol(url), newClient(t, url)
	link := strings.Trim(tokenOf(report[api.Visitor](desktop, "phone", "share", "desktop", "main").URL), `"`)
	cookie := "__Host-ibeji-" + viewer.origin[strings.LastIndex(viewer.origin, ":")+1:] + "=" + link
	for _, name := range names {
		request := json.RawMessage("{}")
		if offer, listed := offered[name]; listed {
			request = json.RawMessage(offer.request)
		}
		want := powers{allowed: "devices approvals.follow answer ps.follow attach interrupt kill run phone.share"}.over(name)
		expect("a phone", name, want, func() error {
			socket, _, err := websocket.Dial(t.Context(), phone.origin+"/v1/call?device=desktop", &websocket.DialOptions{HTTPClient: phone.Client, HTTPHeader: http.Header{"Origin": {phone.origin}}}) //nolint:bodyclose // The library closes it.
			if err != nil {
				panic(err)
			}
			conn := websocket.NetConn(t.Context(), socket, websocket.MessageBinary)
			frame, _ := api.Header{Op: name, Request: request}.Frame()
			_, _ = conn.Write(frame)
			return begin(t.Context(), conn)
		})
	}
	// Its link opens nothing but the one view. The wrong tries lock it out too, so it comes last.
	for _, name := range names {
		if reply, _ := viewer.post(name+"?device=desktop", "{}", "Cookie", cookie); !strings.Contains(reply, `"not_paired"`) && !strings.Contains(reply, "too many wrong") {
			t.Errorf("a viewer asking for %s got %s", name, reply)
		}
	}
}

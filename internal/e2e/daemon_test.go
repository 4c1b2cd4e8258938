package e2e

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"ibeji/internal/api"
)

func goEnv(t *testing.T, name string) string {
	value, err := exec.Command("go", "env", name).Output()
	check(t, err)
	return strings.TrimSpace(string(value))
}

func (m *machine) request(method, path, body string, header ...string) *http.Response {
	m.t.Helper()
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true, DialContext: func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("unix", m.Dir().APISocket())
	}}}
	request, err := http.NewRequestWithContext(m.t.Context(), method, "http://ibeji"+path, strings.NewReader(body))
	check(m.t, err)
	if len(header) == 2 {
		request.Header.Set(header[0], header[1])
	}
	response, err := client.Do(request)
	check(m.t, err)
	return response
}

func (m *machine) http(method, path, body string, header ...string) (int, string) {
	m.t.Helper()
	response := m.request(method, path, body, header...)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	check(m.t, err)
	return response.StatusCode, string(content)
}

func TestTranscripts(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "laptop").up()
	testscript.Run(t, testscript.Params{Dir: "testdata", Setup: func(env *testscript.Env) error {
		env.Vars = append(env.Vars, m.Env...)
		return nil
	}})
}

func TestCommandsStartOneDaemon(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "laptop")
	check(t, os.Chmod(string(m.Dir()), 0o755))
	var commands []*process
	for range 8 {
		commands = append(commands, m.ibeji("devices", "--json").start())
	}
	for _, command := range commands {
		command.prints("[]\n").exits(0)
	}
	m.ibeji("daemon").fails(api.AlreadyRunning)
	if started := strings.Count(m.read(".ibeji/logs/daemon.log"), "listening"); started != 1 {
		t.Errorf("%d daemons started", started)
	}
	for name, want := range map[string]os.FileMode{"": 0o700, "api.sock": 0o600, "ssh.sock": 0o600, "id_ed25519": 0o600, "identity.json": 0o600} {
		if info, err := os.Stat(m.Dir().Path(name)); err != nil || info.Mode().Perm() != want {
			t.Errorf("%q is not %o: %v", name, want, err)
		}
	}

	pid := m.pidIn(".ibeji/daemon.lock")
	m.ibeji("daemon", "--stop").ok()
	awaitDeath(t, pid)
	m.ibeji("daemon", "--stop").exits(0).shows("not running")
}

func TestDaemonHoldsNothingOfItsStarter(t *testing.T) {
	t.Parallel()
	newMachine(t, "laptop").sh("ibeji devices 7>&1 | cat").exits(0)
}

func TestDaemonEndsWithItsFolder(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "laptop").up()
	// The socket opens before the start is complete. An answer comes after it.
	m.address()
	eventually(t, "the folder is removed", func() bool { return os.RemoveAll(string(m.Dir())) == nil })
	awaitDeath(t, m.Process().Pid)
}

func TestBadStateIsReportedAndLeftAlone(t *testing.T) {
	_, desktop := twins(t, api.BypassMode)
	desktop.down()
	for _, name := range []string{"identity.json", "id_ed25519", "twin.json", "access.json"} {
		name = filepath.Join(".ibeji", name)
		good := desktop.read(name)
		for _, bad := range []string{"", good[:len(good)/2], `{"version": 1, "data": {"twin": "x", "mode": "?"}}`, `{"version": 99, "data": []}`} {
			desktop.write(name, bad)
			if desktop.ibeji("devices").fails(api.BadState).shows(name); desktop.read(name) != bad {
				t.Errorf("%s was overwritten", name)
			}
		}
		desktop.write(name, good)
	}
	key := desktop.read(".ibeji/id_ed25519")
	check(t, os.Remove(desktop.Dir().Path("id_ed25519")))
	if desktop.ibeji("devices").fails(api.BadState); desktop.has(".ibeji/id_ed25519") {
		t.Error("a new key was made")
	}
	desktop.write(".ibeji/id_ed25519", key)
	desktop.up().awaitStatus(api.Live)
}

func TestLostPolicyGrantsNothing(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	desktop.down()
	check(t, os.Remove(desktop.Dir().Path("access.json")))
	desktop.up()
	laptop.ibeji("info").fails(api.Denied)
}

func TestPlainHTTP(t *testing.T) {
	laptop, desktop := twins(t, api.PromptMode)
	events := desktop.request("GET", "/v1/events", "")
	defer events.Body.Close()
	lines := bufio.NewScanner(events.Body)
	next := func(kind api.EventKind) api.Event {
		for lines.Scan() {
			var line struct{ Event api.Event }
			if check(t, json.Unmarshal(lines.Bytes(), &line)); line.Event.Kind == kind {
				return line.Event
			}
		}
		t.Fatalf("the stream ended before %s", kind)
		return api.Event{}
	}
	next(api.Ready)

	job := laptop.request("POST", "/v1/run?agent=script", `{"command": ["printf", "caf\\351"]}`)
	defer job.Body.Close()
	prompt := next(api.PromptOpened).Approval
	if status, body := desktop.http("POST", "/v1/answer", `{"id": "`+prompt.ID+`", "choice": "once"}`); status != 200 || prompt.Who != "script@laptop" {
		t.Fatalf("answering %+v gave %d %s", prompt, status, body)
	}
	next(api.PromptClosed)
	if body, _ := io.ReadAll(job.Body); !strings.HasSuffix(string(body), `{"stdout":{"base64":"Y2Fm6Q=="}}`+"\n"+`{"reply":{"status":0}}`+"\n") {
		t.Errorf("the run gave\n%s", body)
	}
	laptop.down()
	next(api.DevicesChanged)

	for _, trial := range []struct {
		method, path, body string
		header             []string
		status             int
		holds              string
	}{
		{"GET", "/v1/approvals", "", nil, 200, "[]"},
		{"GET", "/v1/unpair", "", nil, 400, `"code":"usage"`},
		{"POST", "/v1/mode.set", `{"mode":`, nil, 400, `"code":"usage"`},
		{"POST", "/v1/mode.set", `{"mode":"bypass","for":"-1h"}`, nil, 400, `"code":"usage"`},
		{"POST", "/v1/mode.set", `{"mode":"bypass"}`, []string{"Origin", "http://page.example"}, 403, `"code":"denied"`},
		{"POST", "/v1/mode.set?device=laptop", `{"mode":"bypass"}`, nil, 400, `"code":"usage"`},
		{"GET", "/v1/access?device=desktop", "", nil, 200, `"mode":"prompt"`},
		{"POST", "/v1/info", "", nil, 502, `"code":"unreachable"`},
		{"POST", "/v1/run", `{"command":["` + strings.Repeat("x", api.MaxMessage) + `"]}`, nil, 400, "larger than 8 MiB"},
		{"GET", "/", "", nil, 404, `"hint"`},
	} {
		if status, body := desktop.http(trial.method, trial.path, trial.body, trial.header...); status != trial.status || !strings.Contains(body, trial.holds) {
			t.Errorf("%s %s gave %d %s", trial.method, trial.path, status, body)
		}
	}
}

func TestDemoTouchesNothing(t *testing.T) {
	t.Parallel()
	home, temporary := t.TempDir(), shortTempDir(t)
	demo := newMachine(t, "user").ibeji("demo").env("HOME="+home, "IBEJI_HOME=", "TMPDIR="+temporary)
	demo.exits(0).shows(sixDigits + `(?s:.*)wants to run(?s:.*)hello from desktop(?s:.*)FINAL`)
	for _, folder := range []string{home, temporary} {
		if left, _ := os.ReadDir(folder); len(left) > 0 {
			t.Errorf("the demo left %v in %s", left, folder)
		}
	}
}

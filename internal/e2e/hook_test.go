package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"ibeji/internal/api"
)

const askToRun = `"hook_event_name": "PermissionRequest", "tool_name": "Bash", "tool_input": {"command": "sudo make secret-target", "description": "Build it"}`

func (m *machine) event(fields string) string {
	return fmt.Sprintf(`{"session_id": "s1", "cwd": %q, %s}`, m.Home, fields)
}

// claudeHook runs it as Claude Code would.
func (m *machine) claudeHook(fields string) *process {
	return m.ibeji("hook", "claude").input(m.event(fields))
}

func TestHookAsksAndNeverAllowsByItself(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "laptop")
	if m.claudeHook(askToRun).exits(0).prints(""); m.Dir().Locked() {
		t.Error("it started the daemon")
	}
	m.up().ibeji("hook", "claude").input("{not json").exits(0).prints("")
	m.claudeHook(`"hook_event_name": "PermissionRequest", "tool_name": "AskUserQuestion", "tool_input": {}`).exits(0).prints("")

	allowed := m.claudeHook(askToRun).start()
	if asked := m.answers("approve", "run sudo make secret-target", "Build it"); asked.Who != "claude@laptop" || len(asked.Risks) == 0 || len(asked.Choices) != 2 || time.Until(asked.Expires) < 30*time.Minute {
		t.Errorf("the prompt is %+v", asked)
	}
	allowed.prints(`{"hookSpecificOutput":{"decision":{"behavior":"allow"},"hookEventName":"PermissionRequest"}}` + "\n")

	for _, end := range []func(){
		func() { m.claudeHook(strings.Replace(askToRun, "PermissionRequest", "PostToolUse", 1)).ok() },
		func() { m.claudeHook(`"hook_event_name": "Stop"`).ok() },
		func() { m.ibeji("pause").ok(); m.ibeji("resume").ok() },
		m.down,
	} {
		undecided := m.claudeHook(askToRun).start()
		m.awaitPrompts(1)
		m.claudeHook(`"hook_event_name": "PostToolUse", "tool_name": "Bash", "tool_input": {"command": "another"}`).ok()
		m.ibeji("hook", "claude").input(`{"session_id": "s2", "hook_event_name": "Stop"}`).ok()
		m.awaitPrompts(1)
		end()
		undecided.exits(0).prints("")
	}
}

// Codex shows its own prompt only once the hook has returned.
func TestHookGivesWayToTheKeyboard(t *testing.T) {
	t.Parallel()
	need(t, "ps")
	m := newMachine(t, "laptop").up()
	m.write("event", m.event(askToRun))
	// As an agent does, it reads its terminal all the while.
	codex := func(lastKey string) *process {
		return m.sh(`stty raw -echo; touch -a `+lastKey+` "$(tty)"; cat </dev/tty >/dev/null & ibeji hook codex <event; echo returned; kill $!`).onTerminal(80, 24)
	}
	codex("").exits(0).prints("returned\n")
	if m.prompted() > 0 {
		t.Error("it asked while someone was typing")
	}

	away := codex("-t 200001010000")
	m.answers("deny")
	away.shows(`"behavior":"deny"`)

	back := codex("-t 200001010000")
	m.awaitPrompts(1)
	back.types("x")
	back.prints("returned\n")
	m.awaitPrompts(0)
}

func TestInstalledHooksRun(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "laptop").up()
	m.linkProgram(binary)
	const mine = "{\n  // mine\n  \"model\": \"x\",\n  \"hooks\": {\n    \"Stop\": [\n      {\"hooks\": [{\"type\": \"command\", \"command\": \"say done\"}]}\n    ]\n  }\n}\n"
	m.write(".claude/settings.json", mine)
	m.write(".gemini/settings.json", `{"theme": "dark"}`)
	if m.ibeji("hooks", "install", "--dry-run").exits(0).shows(`claude: would(?s:.*)gemini: would`); m.read(".claude/settings.json") != mine {
		t.Fatal("a dry run changed it")
	}
	m.ibeji("hooks", "install").ok()
	m.ibeji("hooks", "install").exits(0).shows(`claude: .* needs no change\ngemini: .* needs no change`)
	m.ibeji("hooks", "install", "codex").exits(0).shows("/hooks")

	type settings struct {
		Hooks map[string][]struct {
			Hooks []struct {
				Command string
				Timeout int
			}
		}
	}
	var codex, gemini settings
	check(t, json.Unmarshal([]byte(m.read(".codex/hooks.json")), &codex))
	check(t, json.Unmarshal([]byte(m.read(".gemini/settings.json")), &gemini))
	asks, tells := codex.Hooks["PermissionRequest"][0].Hooks[0], gemini.Hooks["Notification"][0].Hooks[0]
	if asks.Timeout <= 3600 || tells.Timeout != 10_000 {
		t.Errorf("they are %+v and %+v", asks, tells)
	}
	asking := m.sh(strings.Replace(asks.Command, "codex", "claude", 1)).env("IBEJI_HOME=/nowhere").input(m.event(askToRun)).start()
	m.answers("approve")
	asking.shows(`"allow"`)

	m.ibeji("hooks", "remove").ok()
	m.holds(".claude/settings.json", mine)
	m.holds(".gemini/settings.json", `{"theme": "dark"}`)
	// To Gemini, a missing program would mean "deny".
	check(t, os.Remove(m.path("bin/ibeji")))
	m.sh(tells.Command).exits(0).prints("")
}

func TestInstallingHooksAgainChangesNothing(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "laptop")
	m.linkProgram(binary)
	again := func() {
		t.Helper()
		m.ibeji("hooks", "install", "claude").exits(0).shows("installed")
		m.ibeji("hooks", "install", "claude").exits(0).shows("needs no change")
	}
	again()
	for _, settings := range []string{"{}", `{"hooks": {}, "model": "x"}`, "{\n  \"disableAllHooks\": true\n}\n"} {
		m.write(".claude/settings.json", settings)
		again()
	}
	m.ibeji("hooks", "install", "claude").exits(0).shows(`"disableAllHooks": true`)
}

func TestNotificationsSayWhoAndNothingMore(t *testing.T) {
	needWebApp(t)
	var sent output
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(&sent, "%s %s %v\n", r.URL, body, r.Header)
		_, _ = io.WriteString(w, "{}")
	}))
	t.Cleanup(server.Close)
	address := strings.TrimPrefix(server.URL, "http://")
	laptop, desktop := twins(t, api.PromptMode, func(m *machine) {
		m.write(".ibeji/config.toml", m.read(".ibeji/config.toml")+fmt.Sprintf("push = [\n  'ntfy://%s/topic?scheme=http', # mine\n  'gotify://%[1]s/Aaaaaaaaaaaaaaa?disabletls=yes',\n]\n", address))
	})
	told := func(what string) {
		t.Helper()
		eventually(t, "both are told that "+what, func() bool { return strings.Count(sent.String(), what) >= 2 })
	}
	laptop.ibeji("phone", "test").fails(api.NotFound)
	desktop.ibeji("phone", "test").ok()
	cockpit, token, _ := strings.Cut(desktop.invitePhone(), "#")

	job := laptop.ibeji("run", "--detach", "--", gated("secret-output", "go")+"exit 3").start()
	told("ibeji on desktop: laptop is waiting for your answer")
	prompt := desktop.answers("approve")
	id := strings.TrimSpace(job.ok())
	check(t, desktop.Stop())
	desktop.up().write("go", "")
	told("job " + id + " of laptop has ended: exit 3")
	finish := func(agent, event string) {
		// It has a terminal that nobody has typed at.
		desktop.write("event", desktop.event(event))
		desktop.sh(`touch -a -t 200001010000 "$(tty)"; ibeji hook `+agent+` <event`).onTerminal(80, 24).ok()
	}
	finish("claude", `"hook_event_name": "Stop", "last_assistant_message": "secret-words"`)
	told("claude@desktop has finished")
	finish("gemini", `"hook_event_name": "Notification", "notification_type": "ToolPermission"`)
	told("gemini@desktop is waiting for an answer in its own terminal")
	if all := sent.String(); !strings.Contains(all, cockpit) || strings.Contains(all, "secret") || strings.Contains(all, token) || strings.Contains(all, prompt.ID) {
		t.Errorf("it sent:\n%s", all)
	}
}

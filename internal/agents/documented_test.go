package agents

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// newHome is one that no variable leads out of.
func newHome(t *testing.T) string {
	home := t.TempDir()
	t.Setenv("HOME", home)
	for _, variable := range []string{"XDG_CONFIG_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"} {
		t.Setenv(variable, "")
	}
	return home
}

func TestGeminiIsFoundInItsOwnHome(t *testing.T) {
	home := newHome(t)
	t.Setenv("GEMINI_CLI_HOME", "/other")
	const want = "/other/.gemini/settings.json"
	if servers, hooks := Clients(home)[5].Path, WithHooks(home)[2].Path; servers != want || hooks != want {
		t.Errorf("its servers go in %s, and its hooks in %s", servers, hooks)
	}
}

func TestEditorsAreToldTheTransport(t *testing.T) {
	for _, client := range Clients(newHome(t)) {
		_, err := client.Register(Server{Executable: "/ibeji"})
		written, _ := os.ReadFile(client.Path)
		if err != nil || strings.Contains(string(written), `"type": "stdio"`) != (client.Name == "cursor" || client.Name == "vscode") {
			t.Errorf("%s has %s: %v", client.Name, written, err)
		}
	}
}

func TestEachAgentsSwitchForHooksIsSeen(t *testing.T) {
	home := newHome(t)
	settings := map[string][3]string{
		"claude": {".claude/settings.json", `{"disableAllHooks": false}`, `{"disableAllHooks": true}`},
		"codex":  {".codex/config.toml", "[features]\nhooks = true\n", "[features]\nhooks = false\n"},
		"gemini": {".gemini/settings.json", `{"disableAllHooks": true}`, `{"hooksConfig": {"enabled": false}} // mine`},
	}
	for _, agent := range WithHooks(home) {
		its := settings[agent.Name]
		path := filepath.Join(home, its[0])
		for _, content := range []string{"", its[1], its[2]} {
			if os.MkdirAll(filepath.Dir(path), 0o700) != nil || os.WriteFile(path, []byte(content), 0o600) != nil {
				t.Fatal("cannot set up")
			}
			if _, off := agent.SwitchedOff(); off != (content == its[2]) {
				t.Errorf("with %q, %s's hooks are off: %v", content, agent.Name, off)
			}
		}
	}
}

func TestInstallingMovesNoOtherHook(t *testing.T) {
	codex := WithHooks(newHome(t))[1]
	const mine, ours = `{"hooks": [{"command": "mine"}]}`, `{"hooks": [{"command": "/old hook codex || true"}]}`
	for groups, want := range map[string]string{
		mine:                           "mine /new",
		mine + ", // why\n":            "mine /new",
		ours + "," + mine:              "/new mine",
		mine + "," + ours + "," + mine: "mine /new mine",
	} {
		before := `{"hooks": {"Stop": [` + groups + `]}}`
		after, err := codex.Install(Server{Executable: "/new"})(before)
		var programs []string
		installed, _ := valueAt(settingsIn(after), "hooks.Stop").([]any)
		for _, group := range installed {
			programs = append(programs, strings.Fields(valueAt(valueAt(group, "hooks").([]any)[0], "command").(string))[0])
		}
		if err != nil || strings.Join(programs, " ") != want {
			t.Errorf("%s became %s: %v", before, after, err)
		}
		if removed, err := codex.Remove(after); err != nil || !strings.Contains(groups, ours) && removed != before {
			t.Errorf("%s came back as %s: %v", before, removed, err)
		}
	}
}

func TestRemovingKeepsEveryComment(t *testing.T) {
	gemini := WithHooks(newHome(t))[2]
	const ours = `{"hooks": [{"command": "/old hook gemini || true"}]}`
	for before, want := range map[string]string{
		"{\"hooks\": {\"Stop\": [{/* ibeji */" + ours[1:] + "]}}":     "{}",
		"{\"a\": 1, // why\n\"hooks\": {\"Stop\": [" + ours + "]}\n}": "{\"a\": 1 // why\n}",
		"{\"a\": 1, // why\n\"hooks\": {\"Stop\": [" + ours + "]}}":   "{\"a\": 1 // why\n}",
		"{\"hooks\": {\"Stop\": [" + ours + "]\n// off for now\n}}":   "{\"hooks\": {\n// off for now\n}}",
		"{\"hooks\": {\"Stop\": [1, // why\n" + ours + ",\n2]}}":      "{\"hooks\": {\"Stop\": [1, // why\n2]}}",
		"{\"a\": 1\n, \"hooks\": {\"Stop\": [" + ours + "]}}":         "{\"a\": 1\n}",
		"{\"s\": {\"a\": 1, // why\n\"ibeji\": {},\n\"b\": 2}}":       "{\"s\": {\"a\": 1, // why\n\"b\": 2}}",
		"{\"s\": {\"a\": 1 /* why */, \"ibeji\": {}}}":                "{\"s\": {\"a\": 1 /* why */}}",
	} {
		after, err := gemini.Remove(before)
		if err == nil {
			after, err = unregisterInJSON(after, "s")
		}
		if err != nil || after != want {
			t.Errorf("%q became %q: %v", before, after, err)
		}
	}
}

package agents

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"

	"ibeji/internal/userfile"
)

func TestRegisterKeepsTheRest(t *testing.T) {
	for _, c := range []struct{ file, content string }{
		{"a.json", "{\n  \"mcpServers\": {\n    \"other\": {\"command\": \"x\"}\n  },\n  \"big\": 12345678901234567890\n}\n"},
		{"a.json", "\ufeff{\r\n\t// mine\r\n\t\"mcpServers\": {\r\n\t\t\"other\": {}, // why\r\n\t},\r\n}\r\n"},
		{"a.json", `{"mcpServers":{"other":{"args":["ibeji"]}}}`},
		{"a.json", `{"mcpServers":{"other":{}}} // the last line has no end`},
		{"a.toml", "model = \"x\" # mine\n\n[mcp_servers.other]\ncommand = \"x\"\n"},
		{"a.toml", "\ufeff# mine\r\n[projects.\"/a\"]\r\ntrust_level = \"trusted\"\r\n"},
	} {
		target, client := filepath.Join(t.TempDir(), "dotfile"), Client{Path: filepath.Join(t.TempDir(), c.file), key: "mcpServers"}
		if client.isTOML() {
			client.key = "mcp_servers"
		}
		if os.WriteFile(target, []byte(c.content), 0o640) != nil || os.Symlink(target, client.Path) != nil {
			t.Fatal("cannot set up")
		}
		for i, executable := range []string{"/old/ibeji", `/new "one"/ibeji`, `/new "one"/ibeji`} {
			if changed, err := client.Register(Server{Executable: executable, State: "/state"}); err != nil || changed != (i < 2) {
				t.Fatalf("registering in %q: %v, %v", c.content, changed, err)
			}
		}
		written, _ := os.ReadFile(target)
		if entry := entryIn(t, client, string(written)); entry.Command != `/new "one"/ibeji` || strings.Join(entry.Args, " ") != "mcp" || entry.Env["IBEJI_HOME"] != "/state" {
			t.Errorf("%q became %q", c.content, written)
		}
		if strings.Contains(c.content, "\r") && strings.Count(string(written), "\n") != strings.Count(string(written), "\r\n") {
			t.Errorf("the line endings are mixed in %q", written)
		}
		_, err := userfile.Edit(client.Path, client.Unregister)
		info, _ := os.Stat(target)
		if after, _ := os.ReadFile(target); err != nil || string(after) != c.content || info.Mode() != 0o640 {
			t.Errorf("%q came back as %q, %v, %v", c.content, after, info.Mode(), err)
		}
	}
}

type entry struct {
	Command string
	Args    []string
	Env     map[string]string
}

func entryIn(t *testing.T, client Client, content string) entry {
	var settings struct {
		Servers map[string]entry `json:"mcpServers" toml:"mcp_servers"`
	}
	data := []byte(strings.TrimPrefix(content, "\ufeff"))
	var err error
	if client.isTOML() {
		err = toml.Unmarshal(data, &settings)
	} else if data, err = hujson.Standardize(append(data, '\n')); err == nil {
		err = json.Unmarshal(data, &settings)
	}
	if err != nil {
		t.Fatalf("%v in %s", err, content)
	}
	return settings.Servers["ibeji"]
}

func TestRegisterKeepsWhatWasAddedToItsEntry(t *testing.T) {
	settings := Server{Executable: "/new"}.settings()
	inJSON, _ := registerInJSON(`{"s": {"ibeji": {"command": "/old", "env": {"K": "mine"}}}}`, "s", settings)
	inTOML, _ := registerInTOML("[s.ibeji]\ncommand = '/old'\nargs = [\n  'mcp',\n]\n[s.ibeji.env]\nK = 'mine'\n\n# about x\n[x]\na = 1\n", "s", settings)
	for _, got := range []string{inJSON, inTOML} {
		if !strings.Contains(got, "mine") || !strings.Contains(got, "/new") || strings.Contains(got, "/old") {
			t.Errorf("got %q", got)
		}
	}
	if !strings.Contains(inTOML, "# about x\n[x]") || !json.Valid([]byte(inJSON)) {
		t.Errorf("got %q and %q", inTOML, inJSON)
	}
}

func TestSettingsThatCannotBeEditedAreLeftAlone(t *testing.T) {
	for file, contents := range map[string][]string{
		"a.json": {"{\n\"a\": }", "[]", `{"s": 3}`},
		"a.toml": {"a = 1\nb = ", "s = { other = { command = 'x' } }\n", "note = '''\n[s.ibeji]\ntext\n'''\n"},
	} {
		for _, content := range contents {
			client := Client{Path: filepath.Join(t.TempDir(), file), key: "s"}
			_ = os.WriteFile(client.Path, []byte(content), 0o600)
			_, err := client.Register(Server{Executable: "/ibeji"})
			if after, _ := os.ReadFile(client.Path); err == nil || string(after) != content {
				t.Errorf("%q became %q, with %v", content, after, err)
			}
		}
	}
}

func TestRegisterForgetsAnotherStateFolder(t *testing.T) {
	for _, client := range []Client{{Path: filepath.Join(t.TempDir(), "a.json"), key: "mcpServers"}, {Path: filepath.Join(t.TempDir(), "a.toml"), key: "mcp_servers"}} {
		for i, state := range []string{"", "/state", "", ""} {
			changed, err := client.Register(Server{Executable: "/ibeji", State: state})
			written, _ := os.ReadFile(client.Path)
			if err != nil || changed != (i < 3) || entryIn(t, client, string(written)).Env["IBEJI_HOME"] != state {
				t.Fatalf("round %d gave %q, %v, %v", i, written, changed, err)
			}
		}
	}
}

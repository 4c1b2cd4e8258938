package hook

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ibeji/internal/api"
)

func using(t *testing.T, tool, input string) message {
	t.Helper()
	m := message{Tool: tool}
	if err := json.Unmarshal([]byte(input), &m.Input); err != nil {
		t.Fatal(err)
	}
	return m
}

func TestWriteShowsNoFalseDiff(t *testing.T) {
	folder := t.TempDir()
	for name, size := range map[string]int{"small": 1, "large": maxShown + 1} {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(strings.Repeat("x", size)), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for name, want := range map[string]string{"new": "make new", "small": "replace small", "large": "", ".": ""} {
		m := using(t, "Write", `{"file_path": "`+name+`", "content": "y"}`)
		m.Cwd = folder
		if request, showable := describe(m); showable != (want != "") || request.Action != want {
			t.Errorf("%s gives %+v, %v", name, request, showable)
		}
	}
}

func TestCallsAreToldApart(t *testing.T) {
	for _, each := range []struct {
		tool, before, after string
		same                bool
	}{
		{"mcp__db__query", `{"sql": "select 1"}`, `{"sql": "select 2"}`, false},
		{"mcp__db__query", `{"id": 9007199254740992}`, `{"id": 9007199254740993}`, false},
		{"mcp__db__query", `{"a": {"x": 1, "y": "<"}, "b": 2}`, `{"b":2,"a":{"y":"\u003c","x":1}}`, true},
		{"Bash", `{"command": "ls"}`, `{"command": "ls", "timeout": 5}`, true},
		{"Bash", `{"command": "ls"}`, `{"command": "pwd"}`, false},
	} {
		if same := using(t, each.tool, each.before).call() == using(t, each.tool, each.after).call(); same != each.same {
			t.Errorf("%+v gives %v", each, same)
		}
	}
}

func TestMultiEditShowsEachEdit(t *testing.T) {
	request, showable := describe(using(t, "MultiEdit", `{"file_path": "f", "edits": [
		{"old_string": "a", "new_string": "b", "replace_all": false}, {"old_string": "c", "new_string": "d", "replace_all": true}]}`))
	if !showable || request.Action != "edit f" || !strings.Contains(request.Diff, "-a\n+b\n@@") || !strings.HasSuffix(request.Diff, "-c\n+d\n") ||
		!slices.Equal(request.Details, []api.Detail{{Label: "edit 2: replace_all", Text: "true"}}) {
		t.Errorf("it gives %+v, %v", request, showable)
	}
	if _, showable := describe(using(t, "MultiEdit", `{"file_path": "f", "edits": [1]}`)); showable {
		t.Error("edits that cannot be read are shown")
	}
}

func TestUnknownToolShowsWhatItTurnsOff(t *testing.T) {
	request, _ := describe(using(t, "mcp__db__delete", `{"dry_run": false, "where": ""}`))
	if want := []api.Detail{{Label: "dry_run", Text: "false"}, {Label: "where", Text: `""`}}; !slices.Equal(request.Details, want) {
		t.Errorf("the details are %v", request.Details)
	}
}

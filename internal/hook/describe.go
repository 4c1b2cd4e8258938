package hook

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"ibeji/internal/api"
	"ibeji/internal/text"
)

// maxShown bounds a request. One that cannot be shown whole is left to the agent's own prompt.
const maxShown = 256 << 10

// call tells one use of a tool from another, before it and after. Agents give it no ID that is in both.
func (m message) call() string {
	var parts []string
	for _, name := range []string{"command", "file_path", "url", "old_string"} {
		parts = append(parts, m.text(name))
	}
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q", m.Tool, parts)))
}

// text returns one of the tool's inputs, as JSON unless it is a string.
func (m message) text(name string) (value string) {
	if json.Unmarshal(m.Input[name], &value) != nil {
		return string(m.Input[name])
	}
	return value
}

// describe words a request. Each input that it does not know is shown as it is.
func describe(m message) (request api.PermissionRequest, showable bool) {
	left := maps.Clone(m.Input)
	take := func(name string) string {
		delete(left, name)
		return m.text(name)
	}
	switch m.Tool {
	case "Bash":
		request.Command = take("command")
		request.Action = "run " + request.Command
	case "Edit":
		request.Action, request.Diff = "edit "+take("file_path"), text.Diff(take("old_string"), take("new_string"))
	case "Write":
		path := take("file_path")
		before, replaces := contentOf(path, m.Cwd)
		request.Action, request.Diff = map[bool]string{false: "make ", true: "replace "}[replaces]+path, text.Diff(before, take("content"))
	case "apply_patch":
		request.Action, request.Diff = "apply a patch", take("command")
	default:
		request.Action = "use " + m.Tool
	}
	if m.Cwd != "" {
		request.Details = append(request.Details, api.Detail{Label: "in", Text: m.Cwd})
	}
	for _, name := range slices.Sorted(maps.Keys(left)) {
		// It is the agent's own word, which the person should not take for ibeji's.
		label := strings.Replace(name, "description", "it says", 1)
		if value := m.text(name); value != "" && value != "false" {
			request.Details = append(request.Details, api.Detail{Label: label, Text: value})
		}
	}
	encoded, _ := json.Marshal(request)
	return request, m.Tool != "" && len(encoded) <= maxShown
}

// contentOf gives no text for a file that is not plain, or too large to compare.
func contentOf(path, cwd string) (content string, exists bool) {
	if !filepath.IsAbs(path) {
		path = filepath.Join(cwd, path)
	}
	info, err := os.Stat(path)
	if err == nil && info.Mode().IsRegular() && info.Size() <= maxShown {
		read, _ := os.ReadFile(path)
		content = string(read)
	}
	return content, err == nil
}

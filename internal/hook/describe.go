package hook

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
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

// builtIn are the agents' own tools that a few inputs identify. Their other inputs can change as they run.
var builtIn = []string{"Bash", "Edit", "MultiEdit", "Write", "Read", "WebFetch", "apply_patch"}

// call tells one use of a tool from another, before it and after. Agents give it no ID that is in both.
func (m message) call() string {
	inputs := map[string]any{}
	for name, raw := range m.Input {
		if slices.Contains(builtIn, m.Tool) && !slices.Contains([]string{"command", "file_path", "url", "old_string"}, name) {
			continue
		}
		// Decoded, so that spacing and the order of keys do not count.
		var value any
		decoder := json.NewDecoder(bytes.NewReader(raw))
		decoder.UseNumber()
		_ = decoder.Decode(&value)
		inputs[name] = value
	}
	encoded, _ := json.Marshal([]any{m.Tool, inputs})
	return fmt.Sprintf("%x", sha256.Sum256(encoded))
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
	var ofEdits []api.Detail
	switch m.Tool {
	case "Bash":
		request.Command = take("command")
		request.Action = "run " + request.Command
	case "Edit":
		request.Action, request.Diff = "edit "+take("file_path"), text.Diff(take("old_string"), take("new_string"))
	case "MultiEdit":
		request.Action = "edit " + take("file_path")
		var edits []map[string]json.RawMessage
		if json.Unmarshal([]byte(take("edits")), &edits) != nil {
			return request, false
		}
		for i, inputs := range edits {
			edit := message{Tool: m.Tool, Input: inputs}
			request.Diff += text.Diff(edit.text("old_string"), edit.text("new_string"))
			delete(inputs, "old_string")
			delete(inputs, "new_string")
			ofEdits = append(ofEdits, edit.details(fmt.Sprintf("edit %d: ", i+1))...)
		}
	case "Write":
		path := take("file_path")
		before, err := contentOf(path, m.Cwd)
		replaces := !errors.Is(err, fs.ErrNotExist)
		if replaces && err != nil {
			// Any diff would be false.
			return request, false
		}
		if request.Action, request.Diff = "make "+path, text.Diff(before, take("content")); replaces {
			request.Action = "replace " + path
		}
	case "apply_patch":
		request.Action, request.Diff = "apply a patch", take("command")
	default:
		request.Action = "use " + m.Tool
	}
	if m.Cwd != "" {
		request.Details = append(request.Details, api.Detail{Label: "in", Text: m.Cwd})
	}
	request.Details = slices.Concat(request.Details, ofEdits, message{Tool: m.Tool, Input: left}.details(""))
	encoded, _ := json.Marshal(request)
	return request, m.Tool != "" && len(encoded) <= maxShown
}

// details leaves out an input that is false or empty only for a built-in tool. To another, that can be what does harm.
func (m message) details(prefix string) (details []api.Detail) {
	for _, name := range slices.Sorted(maps.Keys(m.Input)) {
		// It is the agent's own word, which the person should not take for ibeji's.
		label := strings.Replace(name, "description", "it says", 1)
		if value := m.text(name); value != "" && value != "false" || !slices.Contains(builtIn, m.Tool) {
			details = append(details, api.Detail{Label: prefix + label, Text: cmp.Or(value, string(m.Input[name]))})
		}
	}
	return details
}

// contentOf fails for a file that is not plain, or too large to compare.
func contentOf(path, cwd string) (string, error) {
	if !filepath.IsAbs(path) {
		path = filepath.Join(cwd, path)
	}
	if info, err := os.Stat(path); err != nil {
		return "", err
	} else if !info.Mode().IsRegular() || info.Size() > maxShown {
		return "", errors.ErrUnsupported
	}
	content, err := os.ReadFile(path)
	return string(content), err
}

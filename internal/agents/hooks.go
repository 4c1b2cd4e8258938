package agents

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"

	"ibeji/internal/hook"
	"ibeji/internal/text"
	"ibeji/internal/userfile"
)

// Hooked is an agent that runs hooks.
type Hooked struct {
	Name, Path string
	events     []string
	// unit is what its timeouts count.
	unit time.Duration
	// Remark is what a person has to know after installing.
	Remark string
	off    Switch
}

// Switch is a setting with which an agent runs no hook at all.
type Switch struct {
	Path string
	// Key has a dot after each table that it is in.
	Key   string
	Value bool
}

// asks is the event whose hook can answer for the person.
const asks = "PermissionRequest"

// WithHooks lists the agents that ibeji knows, for the user whose home this is.
func WithHooks(home string) []Hooked {
	claude := filepath.Join(cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), filepath.Join(home, ".claude")), "settings.json")
	codex, gemini := codexFolder(home), geminiSettings(home)
	return []Hooked{
		{
			Name: "claude", Path: claude, unit: time.Second,
			events: []string{asks, "PostToolUse", "PostToolUseFailure", "UserPromptSubmit", "Stop", "SessionEnd"},
			off:    Switch{claude, "disableAllHooks", true},
		},
		{
			Name: "codex", Path: filepath.Join(codex, "hooks.json"), unit: time.Second,
			events: []string{asks, "Stop"},
			off:    Switch{filepath.Join(codex, "config.toml"), "features.hooks", false},
			Remark: "Codex skips them until you trust them with /hooks. It asks through ibeji only while nobody is typing at it.",
		},
		{
			Name: "gemini", Path: gemini, unit: time.Millisecond,
			events: []string{"Notification", "AfterAgent"},
			off:    Switch{gemini, "hooksConfig.enabled", false},
			Remark: "Gemini lets no hook answer its prompts, so ibeji only tells you of them. Run it in `ibeji shell` to answer from a phone.",
		},
	}
}

// Present reports whether the agent seems to be installed.
func (h Hooked) Present() bool {
	_, noFolder := os.Stat(filepath.Dir(h.Path))
	_, noProgram := exec.LookPath(h.Name)
	return noFolder == nil || noProgram == nil
}

// ending is how ibeji's hooks are known. To some agents a failure means "deny", so none may fail, even with the program gone.
func (h Hooked) ending() string { return " hook " + h.Name + " || true" }

// Install is the change to the settings that adds the hooks, or brings them up to date.
func (h Hooked) Install(server Server) userfile.Change {
	command := text.Quote(server.Executable) + h.ending()
	if server.State != "" {
		command = "IBEJI_HOME=" + text.Quote(server.State) + " " + command
	}
	return func(before string) (string, error) {
		content, err := h.Remove(before)
		if err != nil {
			return "", err
		}
		d, err := parseJSON(content)
		if err != nil {
			return "", err
		}
		for _, event := range slices.Backward(h.events) {
			if err := d.insert([]string{"hooks", event}, h.place(before, event), h.group(event, command)); err != nil {
				return "", err
			}
		}
		// Taking them out and putting them back can move things about, which is no reason to write.
		if after := d.root.String(); !reflect.DeepEqual(settingsIn(after), settingsIn(before)) {
			return after, nil
		}
		return before, nil
	}
}

// group is what goes into an event's list.
func (h Hooked) group(event, command string) table {
	entry := table{"type": "command", "command": command, "timeout": 10 * time.Second / h.unit}
	if event == asks {
		entry["timeout"], entry["statusMessage"] = (hook.Patience+time.Minute)/h.unit, "Asking through ibeji. Press a key to answer here."
	}
	return table{"hooks": []any{entry}}
}

// valueAt gives nil if there is none under that key.
func valueAt(settings any, key string) any {
	for name := range strings.SplitSeq(key, ".") {
		holder, _ := settings.(table)
		settings = holder[name]
	}
	return settings
}

// SwitchedOff reports whether the user's settings have the agent run no hook at all, and by which of them.
func (h Hooked) SwitchedOff() (Switch, bool) {
	content, _ := os.ReadFile(h.off.Path)
	content = bytes.TrimPrefix(content, []byte("\ufeff"))
	settings := settingsIn(string(content))
	if filepath.Ext(h.off.Path) == ".toml" {
		_ = toml.Unmarshal(content, &settings)
	}
	return h.off, valueAt(settings, h.off.Key) == h.off.Value
}

// place is where ibeji's hook is among an event's, or else the end. Codex knows
// a trusted hook by its place, and stops running one that has moved.
func (h Hooked) place(content, event string) int {
	groups, _ := valueAt(settingsIn(content), "hooks."+event).([]any)
	for i, group := range groups {
		if strings.Contains(fmt.Sprint(group), h.ending()) {
			return i
		}
	}
	return len(groups)
}

// Remove is the change that takes ibeji's hooks out, and whatever held nothing else.
func (h Hooked) Remove(content string) (string, error) {
	if !strings.Contains(content, h.ending()) {
		return content, nil
	}
	d, err := parseJSON(content)
	if err != nil {
		return "", err
	}
	prune(&d.root, func(value *hujson.Value) bool {
		command := value.Find("/command")
		if command == nil {
			return false
		}
		literal, _ := command.Value.(hujson.Literal)
		return strings.HasSuffix(literal.String(), h.ending())
	})
	return d.root.String(), nil
}

// prune removes the values that match, and reports whether that has emptied this one.
func prune(value *hujson.Value, matches func(*hujson.Value) bool) (gone bool) {
	if matches(value) {
		return true
	}
	switch holder := value.Value.(type) {
	case *hujson.Array:
		had := len(holder.Elements)
		dropElements(holder, func(each *hujson.Value) bool { return prune(each, matches) })
		return had > 0 && len(holder.Elements) == 0 && !hasComment(holder.AfterExtra)
	case *hujson.Object:
		had, isGroup := len(holder.Members), indexOf(holder, "hooks") >= 0
		dropMembers(holder, func(each *hujson.ObjectMember) bool { return prune(&each.Value, matches) })
		// A group that is left with only its matcher holds nothing either.
		bare := len(holder.Members) == 0 || len(holder.Members) == 1 && indexOf(holder, "matcher") == 0
		// Nor is a group valid without its hooks, so no comment keeps it.
		return had > len(holder.Members) && bare && (isGroup || !hasComment(holder.AfterExtra))
	default:
		return false
	}
}

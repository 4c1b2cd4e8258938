package agents

import (
	"bytes"
	"cmp"
	"encoding/json"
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

const asks = "PermissionRequest"

// WithHooks lists the agents that ibeji knows, for the user whose home this is.
func WithHooks(home string) []Hooked {
	claude := filepath.Join(cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), filepath.Join(home, ".claude")), "settings.json")
	codex, gemini := codexFolder(home), geminiSettings(home)
	return []Hooked{
		{
			"claude", claude, []string{asks, "PostToolUse", "PostToolUseFailure", "UserPromptSubmit", "Stop", "SessionEnd"}, time.Second, "",
			Switch{claude, "disableAllHooks", true},
		},
		{
			"codex", filepath.Join(codex, "hooks.json"), []string{asks, "Stop"}, time.Second,
			"Codex skips them until you trust them with /hooks. It asks through ibeji only while nobody is typing at it.",
			Switch{filepath.Join(codex, "config.toml"), "features.hooks", false},
		},
		{
			"gemini", gemini, []string{"Notification", "AfterAgent"}, time.Millisecond,
			"Gemini lets no hook answer its prompts, so ibeji only tells you of them. Run it in `ibeji shell` to answer from a phone.",
			Switch{gemini, "hooksConfig.enabled", false},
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
		for _, event := range slices.Backward(h.events) {
			entry := map[string]any{"type": "command", "command": command, "timeout": 10 * time.Second / h.unit}
			if event == asks {
				entry["timeout"], entry["statusMessage"] = (hook.Patience+time.Minute)/h.unit, "Asking through ibeji. Press a key to answer here."
			}
			if err == nil {
				err = d.insert([]string{"hooks", event}, h.place(before, event), map[string]any{"hooks": []any{entry}})
			}
		}
		if err != nil {
			return "", err
		}
		// Taking them out and putting them back can move things about, which is no reason to write.
		if after := d.root.String(); !reflect.DeepEqual(settingsIn(after), settingsIn(before)) {
			return after, nil
		}
		return before, nil
	}
}

// settingsIn gives none for content that cannot be read.
func settingsIn(content string) (settings map[string]any) {
	if plain, err := hujson.Standardize([]byte(content)); err == nil {
		_ = json.Unmarshal(plain, &settings)
	}
	return settings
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

// insert puts a value into a list, which it makes if need be.
func (d *document) insert(keys []string, place int, value any) error {
	at, err := d.reach(keys)
	if err != nil {
		return err
	}
	if made, ok := at.Value.(*hujson.Object); ok && len(made.Members) == 0 {
		at.Value = &hujson.Array{AfterExtra: d.lineAt(len(keys))}
	}
	list, ok := at.Value.(*hujson.Array)
	if !ok {
		return fmt.Errorf("%s is not a list", strings.Join(keys, "."))
	}
	encoded, _ := json.Marshal(value)
	element, err := hujson.Parse(encoded)
	element.BeforeExtra = d.lineAt(len(keys) + 1)
	replaceElements(list, func(all []hujson.Value) []hujson.Value { return slices.Insert(all, min(place, len(all)), element) })
	return err
}

// replaceElements keeps a comma at the end of a list, which the library notes on whichever element is last.
func replaceElements(list *hujson.Array, change func([]hujson.Value) []hujson.Value) {
	comma := len(list.Elements) > 0 && list.Elements[len(list.Elements)-1].AfterExtra != nil
	list.Elements = change(list.Elements)
	if last := len(list.Elements) - 1; comma && last >= 0 && list.Elements[last].AfterExtra == nil {
		list.Elements[last].AfterExtra = hujson.Extra{}
	}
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
		replaceElements(holder, func(all []hujson.Value) []hujson.Value {
			return slices.DeleteFunc(all, func(each hujson.Value) bool { return prune(&each, matches) })
		})
		return had > 0 && len(holder.Elements) == 0
	case *hujson.Object:
		had := len(holder.Members)
		holder.Members = slices.DeleteFunc(holder.Members, func(each hujson.ObjectMember) bool { return prune(&each.Value, matches) })
		// A group that is left with only its matcher holds nothing either.
		return had > len(holder.Members) && (len(holder.Members) == 0 || len(holder.Members) == 1 && indexOf(holder, "matcher") == 0)
	default:
		return false
	}
}

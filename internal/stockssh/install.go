package stockssh

import (
	"path/filepath"
	"slices"
	"strings"

	"ibeji/internal/api"
	"ibeji/internal/state"
	"ibeji/internal/userfile"
)

// Installed says what Install found and did.
type Installed struct {
	Path    string `json:"path"`
	Changed bool   `json:"changed"`
	// Shadows is set if the file has its own entry for the host, over which ours wins.
	Shadows bool `json:"shadows"`
}

// Install has home's ssh configuration include ours, and changes nothing else in it.
func Install(home string, setup api.SSHSetup) (Installed, error) {
	result := Installed{Path: UserConfig(home)}
	var err error
	if result.Changed, err = userfile.Edit(result.Path, func(config string) (string, error) {
		result.Shadows = namesHost(config, setup.Host)
		return withInclude(config, setup.Path), nil
	}); err != nil {
		err = api.Errorf(api.Failed, "cannot edit %s: %v", result.Path, err).Hintf("add this as its first line yourself: %s", includeLine(setup.Path))
	}
	return result, err
}

// UserConfig is the path of a user's own ssh configuration.
func UserConfig(home string) string { return filepath.Join(home, ".ssh", "config") }

// Uninstall is the change to that which undoes Install.
func Uninstall(dir state.Dir) userfile.Change {
	return func(config string) (string, error) {
		path := dir.Path("ssh", "config")
		// A line that includes other files too is the person's own.
		isOurs := func(line string) bool {
			return includes(line, path) && len(strings.Fields(line)) == 1+len(strings.Fields(path))
		}
		return strings.Join(slices.DeleteFunc(slices.Collect(strings.Lines(config)), isOurs), ""), nil
	}
}

func includes(line, path string) bool {
	keyword, values := parseLine(line)
	return strings.TrimSpace(line) == includeLine(path) || keyword == "include" && slices.Contains(values, path)
}

func includeLine(path string) string {
	// Include takes a pattern. Newer versions of ssh expand a % in it and older ones keep %%, so a range stands for it.
	return "Include " + quoted(strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]", `\`, `\\`, "%", "[$-&]").Replace(path))
}

// withInclude puts the line first: after a Host line it would apply to that host alone.
func withInclude(config, path string) string {
	for line := range strings.Lines(config) {
		if keyword, _ := parseLine(line); keyword == "host" || keyword == "match" {
			break
		} else if includes(line, path) {
			return config
		}
	}
	return includeLine(path) + userfile.LineEnding(config) + config
}

func namesHost(config, host string) bool {
	for line := range strings.Lines(config) {
		if keyword, values := parseLine(line); keyword == "host" && slices.Contains(values, host) {
			return true
		}
	}
	return false
}

func parseLine(line string) (keyword string, values []string) {
	words := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(" \t\r\n=\"", r) })
	if len(words) == 0 {
		return "", nil
	}
	return strings.ToLower(words[0]), words[1:]
}

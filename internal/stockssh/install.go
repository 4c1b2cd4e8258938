package stockssh

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"ibeji/internal/api"
	"ibeji/internal/state"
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
	result := Installed{Path: filepath.Join(home, ".ssh", "config")}
	cannot := func(err error) (Installed, error) {
		return result, api.Errorf(api.Failed, "cannot edit %s: %v", result.Path, err).Hintf("add this as its first line yourself: %s", includeLine(setup.Path))
	}
	if err := os.MkdirAll(filepath.Dir(result.Path), 0o700); err != nil {
		return cannot(err)
	}
	// People link this file into their dotfiles, and the link has to stay one.
	target, mode, content := result.Path, fs.FileMode(0o600), []byte(nil)
	if _, err := os.Lstat(target); !errors.Is(err, fs.ErrNotExist) {
		var info fs.FileInfo
		if target, err = filepath.EvalSymlinks(target); err == nil {
			info, err = os.Stat(target)
		}
		if err == nil {
			mode = info.Mode().Perm()
			content, err = os.ReadFile(target)
		}
		if err != nil {
			return cannot(err)
		}
	}
	updated := withInclude(string(content), setup.Path)
	result.Changed, result.Shadows = updated != string(content), namesHost(updated, setup.Host)
	if result.Changed {
		if err := state.Replace(target, []byte(updated), mode); err != nil {
			return cannot(err)
		}
	}
	return result, nil
}

func includeLine(path string) string {
	// Include takes a pattern.
	return "Include " + quoted(strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]").Replace(path))
}

// withInclude puts the line first: after a Host line it would apply to that host alone.
func withInclude(config, path string) string {
	include := includeLine(path)
	for line := range strings.Lines(config) {
		if keyword, values := parseLine(line); keyword == "host" || keyword == "match" {
			break
		} else if strings.TrimSpace(line) == include || keyword == "include" && slices.Contains(values, path) {
			return config
		}
	}
	ending := "\n"
	if strings.Contains(config, "\r\n") {
		ending = "\r\n"
	}
	return include + ending + config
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

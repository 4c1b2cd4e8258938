// Package agents puts ibeji into the settings of coding agents, and takes it out again.
package agents

import (
	"cmp"
	"os"
	"path/filepath"

	"ibeji/internal/api"
	"ibeji/internal/userfile"
)

// serverName is ibeji's among a client's servers.
const serverName = "ibeji"

// Client is an MCP client.
type Client struct {
	Name string
	// Path is its settings, in which the servers are under key.
	Path string
	key  string
	// typed is set if an entry has to name its transport.
	typed bool
}

func codexFolder(home string) string {
	return cmp.Or(os.Getenv("CODEX_HOME"), filepath.Join(home, ".codex"))
}

func geminiSettings(home string) string {
	return filepath.Join(cmp.Or(os.Getenv("GEMINI_CLI_HOME"), home), ".gemini", "settings.json")
}

// Clients lists those that ibeji knows, for the user whose home this is.
func Clients(home string) []Client {
	apps, _ := os.UserConfigDir()
	return []Client{
		{"claude", filepath.Join(cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), home), ".claude.json"), "mcpServers", false},
		{"claude-desktop", filepath.Join(apps, "Claude", "claude_desktop_config.json"), "mcpServers", false},
		{"codex", filepath.Join(codexFolder(home), "config.toml"), "mcp_servers", false},
		{"cursor", filepath.Join(home, ".cursor", "mcp.json"), "mcpServers", true},
		{"vscode", filepath.Join(apps, "Code", "User", "mcp.json"), "servers", true},
		{"gemini", geminiSettings(home), "mcpServers", false},
	}
}

// Server is how a client is to start ibeji's.
type Server struct {
	Executable string
	// State is set if it is not the usual folder. Clients pass on little of their environment.
	State string
}

// setting is a value, and where it goes in a server's entry. With no value, what is there goes.
type setting struct {
	keys  []string
	value any
}

func (s Server) settings() []setting {
	state := setting{keys: []string{"env", "IBEJI_HOME"}}
	if s.State != "" {
		state.value = s.State
	}
	return []setting{{[]string{"args"}, []any{"mcp"}}, {[]string{"command"}, s.Executable}, state}
}

func (c Client) isTOML() bool { return filepath.Ext(c.Path) == ".toml" }

// Register adds the server, or brings its entry up to date. All else stays as it was written.
func (c Client) Register(server Server) (changed bool, err error) {
	register := registerInJSON
	if c.isTOML() {
		register = registerInTOML
	}
	settings := server.settings()
	if c.typed {
		settings = append(settings, setting{[]string{"type"}, "stdio"})
	}
	changed, err = userfile.Edit(c.Path, func(content string) (string, error) { return register(content, c.key, settings) })
	if err != nil {
		err = api.Errorf(api.Failed, "cannot edit %s, so it is as it was: %v", c.Path, err).
			Hintf("mend it and try again, or add a server there yourself that runs: %s mcp", server.Executable)
	}
	return changed, err
}

// Unregister is the change to the settings that takes the server out.
func (c Client) Unregister(content string) (string, error) {
	if c.isTOML() {
		return unregisterInTOML(content, c.key)
	}
	return unregisterInJSON(content, c.key)
}

// Package stockssh lets OpenSSH, and all that is built on it, reach the twin.
package stockssh

import (
	"bytes"
	"fmt"
	"os"
	"strings"

	"ibeji/internal/api"
	"ibeji/internal/state"
	"ibeji/internal/text"
	"ibeji/internal/transport"
)

const heading = "# Written by ibeji (format 1), which replaces it when the pairing changes.\n"

// Files are the configuration, host key and public key that ssh is pointed at.
type Files struct {
	Dir state.Dir
	// Executable is ibeji's path, and PublicKey this machine's.
	Executable, PublicKey string
}

func (f Files) path(name string) string { return f.Dir.Path("ssh", name) }

// Write makes the twin known to ssh under its name. No address is written: the
// daemon hands ssh a connection to wherever the twin now is.
func (f Files) Write(host, hostKey string) (api.SSHSetup, error) {
	alias := "ibeji-" + host
	proxy := text.Join([]string{f.Executable, "ssh-proxy", "--home", string(f.Dir), host})
	if !state.IsCustom() {
		proxy = text.Join([]string{f.Executable, "ssh-proxy", host})
	}
	var config strings.Builder
	fmt.Fprintf(&config, "%sHost %s\n", heading, host)
	for _, option := range [][2]string{
		{"User", transport.LinkUser},
		{"ProxyCommand", literal(proxy)},
		{"ProxyUseFdpass", "yes"},
		{"HostKeyAlias", alias},
		{"UserKnownHostsFile", quoted(literal(f.path("known_hosts")))},
		{"GlobalKnownHostsFile", os.DevNull},
		{"StrictHostKeyChecking", "yes"},
		{"UpdateHostKeys", "no"},
		{"CheckHostIP", "no"},
		{"IdentityAgent", quoted(literal(f.Dir.AgentSocket()))},
		{"IdentityFile", quoted(literal(f.path("identity.pub")))},
		{"IdentitiesOnly", "yes"},
		{"PreferredAuthentications", "publickey"},
		{"SendEnv", api.AgentVariable},
		{"ForwardAgent", "no"},
		{"ForwardX11", "no"},
	} {
		fmt.Fprintf(&config, "    %s %s\n", option[0], option[1])
	}
	setup := api.SSHSetup{Host: host, Path: f.path("config"), Config: config.String()}
	for _, file := range [][2]string{{"known_hosts", alias + " " + hostKey + "\n"}, {"identity.pub", f.PublicKey + "\n"}, {"config", setup.Config}} {
		if err := f.replace(file[0], file[1]); err != nil {
			return setup, err
		}
	}
	return setup, nil
}

// Clear leaves ssh knowing no twin.
func (f Files) Clear() error {
	if _, err := os.Stat(f.path("config")); err != nil {
		return nil
	}
	if err := f.replace("config", heading); err != nil {
		return err
	}
	return f.replace("known_hosts", "")
}

func (f Files) replace(name, content string) error {
	if old, err := os.ReadFile(f.path(name)); err == nil && bytes.Equal(old, []byte(content)) {
		return nil
	}
	if err := os.MkdirAll(f.path(""), 0o700); err != nil {
		return err
	}
	return state.Replace(f.path(name), []byte(content), 0o600)
}

// literal keeps ssh from expanding a % in a value.
func literal(value string) string { return strings.ReplaceAll(value, "%", "%%") }

func quoted(value string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(value) + `"`
}

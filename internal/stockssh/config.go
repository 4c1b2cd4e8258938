// Package stockssh lets OpenSSH, and all that is built on it, reach the twin.
package stockssh

import (
	"cmp"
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

// Host is a machine's name, and its key as OpenSSH spells it.
type Host struct{ Name, Key string }

// Write makes these machines known to ssh under their names, and no others. No address
// is written: the daemon hands ssh a connection to wherever each now is.
func (f Files) Write(hosts []Host) (api.SSHSetup, error) {
	setup, known := api.SSHSetup{Path: f.path("config"), Config: heading}, ""
	if _, unwritten := os.Stat(setup.Path); len(hosts) == 0 && unwritten != nil {
		return setup, nil
	}
	for _, host := range hosts {
		setup.Host, setup.Config = cmp.Or(setup.Host, host.Name), setup.Config+f.entry(host.Name)
		known += aliasOf(host.Name) + " " + host.Key + "\n"
	}
	for _, file := range [][2]string{{"known_hosts", known}, {"identity.pub", f.PublicKey + "\n"}, {"config", setup.Config}} {
		if err := f.replace(file[0], file[1]); err != nil {
			return setup, err
		}
	}
	return setup, nil
}

func aliasOf(host string) string { return "ibeji-" + host }

func (f Files) entry(host string) string {
	proxy := text.Join([]string{f.Executable, "ssh-proxy", "--home", string(f.Dir), host})
	if !state.IsCustom() {
		proxy = text.Join([]string{f.Executable, "ssh-proxy", host})
	}
	var config strings.Builder
	fmt.Fprintf(&config, "Host %s\n", host)
	for _, option := range [][2]string{
		{"User", transport.LinkUser},
		{"ProxyCommand", literal(proxy)},
		{"ProxyUseFdpass", "yes"},
		{"HostKeyAlias", aliasOf(host)},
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
	return config.String()
}

func (f Files) replace(name, content string) error {
	if err := os.MkdirAll(f.path(""), 0o700); err != nil {
		return err
	}
	return state.Refresh(f.path(name), content, 0o600)
}

// literal keeps ssh from expanding a % in a value.
func literal(value string) string { return strings.ReplaceAll(value, "%", "%%") }

func quoted(value string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(value) + `"`
}

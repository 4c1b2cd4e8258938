package login

import (
	"path/filepath"
	"slices"
	"strings"
)

// LoginName is the first argument that makes any shell a login shell.
func (p *Profile) LoginName() string { return "-" + filepath.Base(p.Shell) }

// PlainShell returns the user's shell, told not to read its start-up files.
func (p *Profile) PlainShell() []string {
	switch filepath.Base(p.Shell) {
	case "bash":
		return []string{p.Shell, "--norc"}
	case "zsh", "csh", "tcsh":
		return []string{p.Shell, "-f"}
	case "fish":
		return []string{p.Shell, "--no-config"}
	default:
		return []string{p.Shell}
	}
}

// ownedByShells are programs that a shell replaces with something that behaves otherwise.
var ownedByShells = strings.Fields(`alias bg builtin cd command echo eval exec fc fg getopts hash history jobs kill
	limit log login printf pwd r read set test time type ulimit umask unalias wait where which`)

// ArgsFor returns the arguments that carry out a shell command line in dir. Plain
// words that name a program need no shell, which would only add its start-up time.
func (p *Profile) ArgsFor(line string, env Env, dir string) []string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./ "
	words := strings.Fields(line)
	knownShell := slices.Contains([]string{"sh", "dash", "bash", "zsh"}, filepath.Base(p.Shell))
	if knownShell && len(words) > 0 && strings.Trim(line, plain) == "" && !slices.Contains(ownedByShells, words[0]) {
		// bash also takes functions, and a file to read first, from the environment.
		if _, err := env.LookPath(words[0], dir); err == nil && env.Get("BASH_FUNC_"+words[0]+"%%")+env.Get("BASH_ENV") == "" {
			return words
		}
	}
	return append(p.PlainShell(), "-c", line)
}

package login

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"ibeji/internal/api"
	"ibeji/internal/host"
	"ibeji/internal/text"
)

// outputVariable tells the shell where to write its environment. A profile can
// also test for it, to skip what only a person needs.
const outputVariable = "IBEJI_READING_PROFILE"

// shellOwn are variables that describe the capturing shell, not the user.
var shellOwn = []string{outputVariable, "_", "PWD", "OLDPWD", "SHLVL", "TERM", "COLUMNS", "LINES", "GPG_TTY"}

func (p *Profile) runShell(ctx context.Context) (Env, error) {
	dump := `exec /usr/bin/env -0 > "$` + outputVariable + `"`
	interactive := dump
	if filepath.Base(p.Shell) == "bash" && !p.loginReadsBashrc() {
		// As a login shell bash skips .bashrc, which a terminal window would go on to read.
		interactive = "exec " + text.Join([]string{p.Shell, "-i", "-c", dump})
	}
	env, err := p.dumpEnv(ctx, "-i", "-c", interactive)
	if err != nil && ctx.Err() == nil {
		// The interactive part may have left for tmux or another shell.
		env, err = p.dumpEnv(ctx, "-c", dump)
	}
	return env, err
}

func (p *Profile) loginReadsBashrc() bool {
	for _, name := range []string{".bash_profile", ".bash_login", ".profile"} {
		// bash reads only the first of these that there is.
		if profile, err := os.ReadFile(filepath.Join(p.Home, name)); err == nil {
			return strings.Contains(string(profile), ".bashrc")
		}
	}
	return false
}

func (p *Profile) dumpEnv(ctx context.Context, args ...string) (Env, error) {
	// A file is out of reach of whatever the profile prints, redirects or leaves running.
	output := filepath.Join(p.scratch, "environment-"+api.NewID())
	defer os.Remove(output)
	shell := exec.CommandContext(ctx, p.Shell, args...)
	shell.Args[0], shell.Dir, shell.Env = p.LoginName(), p.Home, p.Base.With(outputVariable+"="+output)
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	shell.Cancel = func() error {
		for _, group := range host.SessionGroups(shell.Process.Pid) {
			_ = syscall.Kill(-group, syscall.SIGKILL)
		}
		return nil
	}
	runErr := shell.Run()
	dumped, _ := os.ReadFile(output)
	switch {
	case ctx.Err() != nil:
		return nil, fmt.Errorf("the profile of %s hung, and was given up on", p.Shell)
	case len(dumped) == 0 && runErr != nil:
		return nil, fmt.Errorf("the login shell %s failed: %w", p.Shell, runErr)
	case len(dumped) == 0:
		return nil, fmt.Errorf("the profile of %s exits before its end", p.Shell)
	}
	env := Env(strings.Split(string(dumped), "\x00"))
	return withUTF8(env.keep(func(name string) bool { return !slices.Contains(shellOwn, name) })), nil
}

// profileFiles lists the files and drop-in folders that a shell reads at login.
func profileFiles(account host.Account, env Env) []string {
	in := func(folder, names string) (paths []string) {
		if folder == "" {
			folder = account.Home
		}
		for name := range strings.FieldsSeq(names) {
			paths = append(paths, filepath.Join(folder, name))
		}
		return paths
	}
	common := append(in("/etc", "profile profile.d paths paths.d"), in("", ".profile")...)
	switch filepath.Base(account.Shell) {
	case "bash":
		return slices.Concat(common, in("/etc", "bash.bashrc bashrc"), in("", ".bash_profile .bash_login .bashrc .bash_aliases .bashrc.d"))
	case "zsh":
		return slices.Concat(common, in("/etc", "zshenv zprofile zshrc zsh"), in("", ".zshenv"), in(env.Get("ZDOTDIR"), ".zprofile .zshrc .zlogin"),
			in("", ".config/zsh/.zprofile .config/zsh/.zshrc"))
	case "fish":
		config := env.Get("XDG_CONFIG_HOME")
		if config == "" {
			config = filepath.Join(account.Home, ".config")
		}
		return slices.Concat(common, in("/etc", "fish/config.fish"), in(config, "fish/config.fish fish/conf.d fish/fish_variables"))
	default:
		return append(common, in("", ".kshrc .mkshrc .shrc .cshrc .tcshrc .login")...)
	}
}

// fingerprint changes when any of the files is written, replaced, made or removed.
func fingerprint(paths []string) string {
	var stamps []byte
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			stamps = fmt.Append(stamps, path, info.Size(), info.ModTime().UnixNano(), info.Sys().(*syscall.Stat_t).Ino)
		}
	}
	return string(stamps)
}

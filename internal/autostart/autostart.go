// Package autostart has the user's own service manager run the daemon: launchd or systemd.
package autostart

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"
	"unicode"

	"ibeji/internal/api"
	"ibeji/internal/state"
	"ibeji/internal/text"
)

const commandTime = 20 * time.Second

// Service is ibeji's entry with a service manager.
type Service struct {
	// Path is the file that defines it.
	Path    string
	manager manager
}

// manager is what differs between the two.
type manager interface {
	define(executable string) string
	// executableIn is the reverse of define.
	executableIn(definition string) string
	enable(ctx context.Context, path string) error
	enabled(ctx context.Context) bool
	start(ctx context.Context) error
	disable(ctx context.Context) error
	// outlastLogout returns a remark on what happens when nobody is logged in, if one is needed.
	outlastLogout(ctx context.Context) string
}

// Current returns this user's, or says why there can be none.
func Current() (Service, error) {
	home, err := os.UserHomeDir()
	switch {
	case state.IsCustom():
		err = api.Errorf(api.Usage, "IBEJI_HOME is set, and the service is only for the usual state folder").Hintf("unset it, or start this daemon yourself with `ibeji daemon`")
	case os.Getuid() == 0:
		err = api.Errorf(api.Usage, "the service is never installed for root").Hintf("run `ibeji install` as your own user, without sudo")
	}
	return serviceOn(runtime.GOOS, home, run), err
}

func serviceOn(system, home string, run runner) Service {
	if system == "darwin" {
		return Service{filepath.Join(home, "Library", "LaunchAgents", label+".plist"), launchd{run, fmt.Sprint("gui/", os.Getuid())}}
	}
	return Service{filepath.Join(home, ".config", "systemd", "user", unit), systemd{run}}
}

// runner runs a manager's command, and returns what it printed.
type runner func(ctx context.Context, words ...string) (string, error)

func run(ctx context.Context, words ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, commandTime)
	defer cancel()
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	// su, and some MCP clients, drop the variable by which systemctl finds the manager.
	cmd.Env = append([]string{fmt.Sprint("XDG_RUNTIME_DIR=/run/user/", os.Getuid())}, os.Environ()...)
	printed, err := cmd.CombinedOutput()
	said := strings.TrimSpace(string(printed))
	if err != nil && said != "" {
		err = errors.New(text.Shorten(strings.ReplaceAll(said, "\n", " "), 300))
	}
	return said, err
}

// Executable returns the program that the service starts, if it is installed.
func (s Service) Executable() (path string, installed bool) {
	definition, err := os.ReadFile(s.Path)
	return s.manager.executableIn(string(definition)), err == nil
}

// Install registers and starts the service. One that runs already is left running.
func (s Service) Install(ctx context.Context, executable string) (remark string, err error) {
	if strings.ContainsAny(executable, `"'\$`) || strings.ContainsFunc(executable, unicode.IsControl) {
		return "", api.Errorf(api.Usage, "a service cannot start %q, for the characters in its path", executable).Hintf("put ibeji in ~/.local/bin, and run that")
	}
	_, existed := s.Executable()
	if err := os.MkdirAll(filepath.Dir(s.Path), 0o755); err != nil {
		return "", err
	}
	if err := state.Replace(s.Path, []byte(s.manager.define(executable)), 0o644); err != nil {
		return "", err
	}
	// First, since on a machine that nobody is logged in to it is what starts the manager.
	remark = s.manager.outlastLogout(ctx)
	if err = s.manager.enable(ctx, s.Path); err == nil {
		err = s.Start(ctx)
	}
	if err != nil && !existed {
		// systemctl enables a unit even with no manager to start it.
		_ = s.Remove(ctx)
	}
	return remark, err
}

// Enabled reports whether the manager will start it at the next login.
func (s Service) Enabled(ctx context.Context) bool { return s.manager.enabled(ctx) }

// Start does nothing to a service that is running.
func (s Service) Start(ctx context.Context) error { return s.manager.start(ctx) }

// Remove stops the service and deletes it, even if its manager cannot be reached.
func (s Service) Remove(ctx context.Context) error {
	_ = s.manager.disable(ctx)
	return os.Remove(s.Path)
}

func between(s, before, after string) string {
	_, s, _ = strings.Cut(s, before)
	s, _, _ = strings.Cut(s, after)
	return s
}

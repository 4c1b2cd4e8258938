package setup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"ibeji/internal/api"
	"ibeji/internal/autostart"
	"ibeji/internal/host"
	"ibeji/internal/text"
)

// check returns a finding, and the way to mend it if ibeji can.
type check func(context.Context) (api.Finding, mend)

type mend func(context.Context) error

// Diagnose makes every check. With fix it mends what it can, and looks again.
func (m Machine) Diagnose(ctx context.Context, fix bool) (findings []api.Finding) {
	take := func(name string, check check) api.Finding {
		finding, mend := check(ctx)
		if fix && mend != nil {
			if err := mend(ctx); err != nil {
				finding.Detail, finding.Fix = finding.Detail+"; "+err.Error(), api.AsError(err).Hint
			} else {
				finding, _ = check(ctx)
				finding.Fixed = finding.Status == api.Passed
			}
		}
		finding.Check = name
		findings = append(findings, finding)
		return finding
	}
	// Before the daemon, which would quietly mend some as it starts.
	take("permissions", m.checkPermissions)
	daemon := take("daemon", m.checkDaemon)
	take("service", m.checkService)
	if daemon.Status == api.Failing {
		return findings
	}
	inside, err := api.Diagnose.Call(ctx, m.Client, api.None{})
	if err != nil {
		inside = []api.Finding{api.FindingOf("daemon", err)}
	}
	return append(findings, inside...)
}

func (m Machine) checkPermissions(context.Context) (api.Finding, mend) {
	var open, foreign []string
	for _, path := range []string{string(m.Dir), m.Dir.APISocket(), m.Dir.AgentSocket(), m.Dir.Path("id_ed25519")} {
		if info, err := os.Stat(path); err != nil {
			continue
		} else if int(info.Sys().(*syscall.Stat_t).Uid) != os.Getuid() {
			foreign = append(foreign, path)
		} else if info.Mode().Perm()&0o077 != 0 {
			open = append(open, path)
		}
	}
	switch {
	case len(foreign) > 0:
		return api.Finding{Status: api.Failing, Detail: "another user owns " + strings.Join(foreign, ", "), Fix: "sudo chown -R $USER " + text.Quote(string(m.Dir))}, nil
	case len(open) == 0:
		return api.Finding{Status: api.Passed, Detail: "the state folder and its API socket are yours alone"}, nil
	}
	return api.Finding{Status: api.Failing, Detail: "other users can reach " + strings.Join(open, ", "), Fix: "run `ibeji doctor --fix`, or: chmod go= " + text.Join(open)},
		func(context.Context) (err error) {
			for _, path := range open {
				if info, missing := os.Stat(path); missing == nil {
					err = errors.Join(err, os.Chmod(path, info.Mode().Perm()&0o700))
				}
			}
			return err
		}
}

func (m Machine) checkDaemon(ctx context.Context) (api.Finding, mend) {
	if _, err := m.Dir.LoadConfig(); err != nil {
		return api.FindingOf("", err), nil
	}
	if err := m.stuck(ctx); err != nil {
		return api.FindingOf("", err), nil
	}
	daemon, err := api.Status.Call(ctx, m.Client, api.None{})
	if err != nil {
		return api.FindingOf("", err), nil
	} else if daemon.Version == api.Version() && newer(m.Dir.Path("config.toml"), m.Dir.Path("daemon.lock")) {
		return api.Finding{Status: api.Warning, Detail: "config.toml has changed since the daemon started", Fix: "run `ibeji daemon --stop`, and the next command starts it anew"}, nil
	} else if daemon.Version == api.Version() {
		return api.Finding{Status: api.Passed, Detail: fmt.Sprintf("%s, version %s, pid %d", daemon.Name, daemon.Version, daemon.PID)}, nil
	}
	finding := api.Finding{
		Status: api.Warning, Detail: fmt.Sprintf("the daemon is %s (%s), and this command is %s", daemon.Version, daemon.Executable, api.Version()),
		Fix: "`ibeji doctor --fix` has this one take over, once no command is running",
	}
	return finding, func(ctx context.Context) error {
		executable, err := host.StableExecutable()
		if err == nil {
			_, err = m.handOver(ctx, executable)
		}
		return err
	}
}

func newer(path, than string) bool {
	one, err := os.Stat(path)
	other, otherErr := os.Stat(than)
	return err == nil && otherErr == nil && one.ModTime().After(other.ModTime())
}

func (m Machine) checkService(ctx context.Context) (api.Finding, mend) {
	service, none := autostart.Current()
	if none != nil {
		return api.Finding{Status: api.Skipped, Detail: none.Error()}, nil
	}
	finding := api.Finding{Status: api.Failing, Fix: "run `ibeji install`"}
	executable, installed := service.Executable()
	if _, gone := exec.LookPath(executable); !installed {
		finding.Status, finding.Detail = api.Warning, "it is not installed, so the twin cannot reach this machine after a restart"
	} else if gone != nil {
		finding.Detail = fmt.Sprintf("it starts %q, which is not there", executable)
	} else if !service.Enabled(ctx) {
		finding.Detail = "it is installed, but will not start at login"
	} else if daemon, _ := m.awaitAnswer(ctx); !daemon.Service {
		finding.Detail = "it is not what runs the daemon"
	} else {
		return api.Finding{Status: api.Passed, Detail: service.Path}, nil
	}
	return finding, func(ctx context.Context) error {
		_, err := m.Install(ctx)
		return err
	}
}

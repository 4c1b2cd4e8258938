package autostart

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"

	"ibeji/internal/api"
)

const unit = "ibeji.service"

const unitText = `# Written by "ibeji install". Put changes in a drop-in: systemctl --user edit ibeji
[Unit]
Description=ibeji, the link to this machine's twin

[Service]
ExecStart="%s" daemon --service
Restart=on-failure
RestartSec=1
# Detached jobs and shells outlast the daemon, and one that runs out of memory ends alone.
KillMode=process
OOMPolicy=continue

[Install]
WantedBy=default.target
`

type systemd struct{ run runner }

func (systemd) define(executable string) string {
	return fmt.Sprintf(unitText, strings.ReplaceAll(executable, "%", "%%"))
}

func (systemd) executableIn(definition string) string {
	return strings.ReplaceAll(between(definition, `ExecStart="`, `"`), "%%", "%")
}

func (s systemd) control(ctx context.Context, words ...string) error {
	if _, err := s.run(ctx, append([]string{"systemctl", "--user"}, words...)...); err != nil {
		return api.Errorf(api.Failed, "systemd cannot run the service for this user: %v", err).
			Hintf("log in as this user, and not through su; with no systemd, have your init system or cron's @reboot run `ibeji daemon`")
	}
	return nil
}

func (s systemd) enable(ctx context.Context, path string) error {
	// By its path, in case the manager's own folder is elsewhere. This reloads it too.
	return s.control(ctx, "enable", path)
}

func (s systemd) enabled(ctx context.Context) bool { return s.control(ctx, "is-enabled", unit) == nil }
func (s systemd) start(ctx context.Context) error  { return s.control(ctx, "start", unit) }

func (s systemd) disable(ctx context.Context) error { return s.control(ctx, "disable", "--now", unit) }

func (s systemd) outlastLogout(ctx context.Context) string {
	user := strconv.Itoa(os.Getuid())
	if lingers, _ := s.run(ctx, "loginctl", "show-user", user, "--property=Linger"); lingers == "Linger=yes" {
		return ""
	}
	if os.Getenv("DISPLAY")+os.Getenv("WAYLAND_DISPLAY") != "" && os.Getenv("SSH_CONNECTION") == "" {
		return "It runs while you are logged in. To have it run from boot: loginctl enable-linger"
	}
	if _, err := s.run(ctx, "loginctl", "--no-ask-password", "enable-linger", user); err != nil {
		return fmt.Sprintf("It will stop when you log out, since lingering could not be turned on (%v). To mend that: sudo loginctl enable-linger $USER", err)
	}
	return "Lingering is now on for you, so it runs from boot with nobody logged in."
}

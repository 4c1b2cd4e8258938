package autostart

import (
	"context"
	"fmt"
	"html"

	"ibeji/internal/api"
)

const label = "ibeji.daemon"

// With no ProcessType it would be throttled, and with no AbandonProcessGroup its children would go with it.
const plistText = `<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
	<key>Label</key><string>` + label + `</string>
	<key>ProgramArguments</key><array><string>%s</string><string>daemon</string><string>--service</string></array>
	<key>RunAtLoad</key><true/>
	<key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
	<key>ProcessType</key><string>Interactive</string>
	<key>AbandonProcessGroup</key><true/>
	<key>SoftResourceLimits</key><dict><key>NumberOfFiles</key><integer>10240</integer></dict>
</dict>
</plist>
`

type launchd struct {
	run    runner
	domain string
}

func (launchd) define(executable string) string {
	return fmt.Sprintf(plistText, html.EscapeString(executable))
}

func (launchd) executableIn(definition string) string {
	return html.UnescapeString(between(definition, "<array><string>", "</string>"))
}

func (l launchd) control(ctx context.Context, words ...string) error {
	if _, err := l.run(ctx, append([]string{"launchctl"}, words...)...); err != nil {
		return api.Errorf(api.Failed, "launchd cannot run the service: %v", err).
			Hintf("run this while you are logged in at the Mac's screen, and allow ibeji under System Settings > General > Login Items")
	}
	return nil
}

func (l launchd) target() string { return l.domain + "/" + label }

func (l launchd) enable(ctx context.Context, path string) error {
	// Loading it anew would end the daemon that it runs.
	if err := l.control(ctx, "enable", l.target()); err != nil || l.enabled(ctx) {
		return err
	}
	return l.control(ctx, "bootstrap", l.domain, path)
}

func (l launchd) enabled(ctx context.Context) bool  { return l.control(ctx, "print", l.target()) == nil }
func (l launchd) start(ctx context.Context) error   { return l.control(ctx, "kickstart", l.target()) }
func (l launchd) disable(ctx context.Context) error { return l.control(ctx, "bootout", l.target()) }

func (launchd) outlastLogout(context.Context) string {
	return "It runs while you are logged in. If macOS asks whether it may use the local network, allow that."
}

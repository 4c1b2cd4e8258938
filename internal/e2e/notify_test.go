package e2e

import (
	"runtime"
	"strings"
	"syscall"
	"testing"

	"ibeji/internal/api"
)

// logIn gives the machine a screen, a session bus and a notification daemon, which prints what it shows.
func (m *machine) logIn() (dunst *process) {
	if runtime.GOOS != "linux" {
		lacking(m.t, "Linux")
	}
	need(m.t, "Xvfb", "dbus-daemon", "dunst", "dunstctl", "stdbuf")
	started := func(p *process) *process {
		p.Cancel = func() error { return p.Process.Signal(syscall.SIGTERM) }
		return p.start()
	}
	display := started(m.command("Xvfb", "-displayfd", "1", "-nolisten", "tcp")).shows(`(?m)^\d+\n`)
	m.write("bus.conf", `<busconfig><type>session</type><listen>unix:path=`+m.path("bus")+`</listen>
		<policy context="default"><allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy></busconfig>`)
	started(m.command("dbus-daemon", "--config-file", m.path("bus.conf"), "--print-address")).shows("unix:")
	m.Env = append(m.Env, "DISPLAY=:"+strings.TrimSpace(display), "DBUS_SESSION_BUS_ADDRESS=unix:path="+m.path("bus"))

	// Its menu of buttons is a program, which here notes them and picks the one that a file names.
	m.write("menu", "#!/bin/sh\ntee \"$HOME/buttons\" | grep -F \"#$(cat \"$HOME/wanted\")\"\n")
	m.write("dunstrc", "[global]\nmarkup = full\ndmenu = "+m.path("menu")+"\n")
	dunst = started(m.command("stdbuf", "-oL", "dunst", "-config", m.path("dunstrc"), "-print"))
	m.awaitCards("0")
	m.Notify = true
	check(m.t, m.Configure("127.0.0.1:0", false))
	return dunst
}

func (m *machine) awaitCards(count string) {
	m.t.Helper()
	eventually(m.t, count+" notifications are shown", func() bool {
		asked := m.command("dunstctl", "count", "displayed")
		return asked.status() == 0 && strings.TrimSpace(asked.stdout.String()) == count
	})
}

func (m *machine) pressButton(label string) {
	m.t.Helper()
	m.awaitCards("1")
	m.write("wanted", label)
	m.command("dunstctl", "context").ok()
	m.awaitCards("0")
}

func TestDesktopPrompts(t *testing.T) {
	var dunst *process
	laptop, desktop := twins(t, api.PromptMode, func(m *machine) { dunst = m.logIn() })
	allowed := laptop.run("echo '<b>&amp;</b>'").start()
	desktop.pressButton("Allow once")
	allowed.prints("<b>&amp;</b>\n")
	dunst.shows(`summary: 'laptop wants to'\s+body: 'run echo '&lt;b&gt;&amp;amp;&lt;/b&gt;'\nin: /`)
	desktop.ibeji("trace").shows(`desktop +answer`)

	long := laptop.run("echo " + strings.Repeat("harmless ", 60) + "; touch ran").start()
	desktop.pressButton("Deny")
	if long.fails(api.Declined); strings.Contains(desktop.read("buttons"), "llow") {
		t.Errorf("a long one has the buttons %q", desktop.read("buttons"))
	}

	// Neither a signal from another program nor closing the card is an answer.
	elsewhere := laptop.run("true").start()
	desktop.awaitCards("1")
	for id := range "123456789" {
		desktop.command("dbus-send", "--type=signal", "/org/freedesktop/Notifications", "org.freedesktop.Notifications.ActionInvoked", "uint32:"+"123456789"[id:id+1], "string:once").ok()
	}
	desktop.answers("deny")
	elsewhere.fails(api.Declined)
	desktop.awaitCards("0")
	dismissed := laptop.run("true").start()
	desktop.awaitCards("1")
	desktop.command("dunstctl", "close-all").ok()
	desktop.answers("approve")
	dismissed.ok()

	desktop.ibeji("mode", "bypass").ok()
	laptop.write("report.pdf", "")
	laptop.ibeji("send", "report.pdf").ok()
	dunst.shows(`laptop has sent you something'\s+body: 'report.pdf in ~/Ibeji/Inbox`)
	laptop.share(1)
	laptop.space("pause", "atlas").ok()
	laptop.write("atlas/file0", "mine")
	desktop.write("atlas/file0", "theirs")
	laptop.space("resume", "atlas").ok()
	dunst.shows(`1 new conflict in atlas'\s+body: 'file0 changed on both`)
}

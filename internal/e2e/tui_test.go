package e2e

import (
	"context"
	"regexp"
	"strings"
	"testing"
	"time"

	"ibeji/internal/api"
)

// window is `ibeji` by itself, in a tmux of its own.
type window struct{ *machine }

func (m *machine) window(env ...string) window {
	need(m.t, "tmux")
	w := window{m}
	m.t.Cleanup(func() { _ = m.Command(context.Background(), "tmux", "-S", m.path("tmux"), "kill-server").Run() })
	w.tmux("-f", "/dev/null", "new-session", "-d", "-x", "80", "-y", "24", "env TERM=xterm-256color "+strings.Join(env, " ")+" ibeji; echo ended with $?; exec cat")
	return w
}

func (w window) tmux(args ...string) string {
	w.t.Helper()
	return w.command("tmux", append([]string{"-u", "-S", w.path("tmux")}, args...)...).env("LANG=C.UTF-8").ok()
}

func (w window) press(keys ...string) window {
	w.t.Helper()
	w.tmux(append([]string{"send-keys"}, keys...)...)
	return w
}

func (w window) await(pattern string, flags ...string) string {
	w.t.Helper()
	for giveUp := time.Now().Add(patience); ; time.Sleep(30 * time.Millisecond) {
		screen := w.tmux(append([]string{"capture-pane", "-p"}, flags...)...)
		if match := regexp.MustCompile(pattern).FindString(screen); match != "" {
			return match
		} else if time.Now().After(giveUp) {
			w.t.Fatalf("the screen of %s never showed %q:\n%s", w.Name, pattern, screen)
		}
	}
}

func (w window) shows(pattern string) window {
	w.t.Helper()
	w.await(pattern)
	return w
}

// answer presses a key of a dialog that came unasked, once that has lit up.
func (w window) answer(key string) window {
	w.t.Helper()
	w.await(`(?m)│.*38;5;(75|25)m(\x1b\[\d+m)*`+key+`\x1b`, "-e")
	return w.press(key)
}

func TestFromNothingToACommand(t *testing.T) {
	l := newLAN(t)
	here := l.laptop.window().shows("None is pairing yet").shows(regexp.QuoteMeta(l.ends[0].Address))
	there := l.desktop.window()
	there.shows(here.await(sixDigits))
	here.answer("y")
	there.answer("y").shows("What may laptop do").answer("p").shows("paired with laptop")
	if screen := here.await("(?s).*What may desktop do.*"); strings.Contains(screen, "waiting for") {
		t.Errorf("it still says that it waits:\n%s", screen)
	}
	here.answer("p").shows("● live")

	here.press("r").shows("Run on desktop").press("echo $((6 * 7)) >answer; cat answer", "Enter")
	there.shows(`laptop asks · \d+ s`).shows(`run echo \$\(\(6 \* 7\)\)`).answer("y")
	here.shows(`(?m)^42\n(?s:.*)Press Enter`).press("Enter").shows("1 Devices").press("q").shows("ended with 0")
	there.press("C-c").shows("ended with 0")
	l.laptop.ibeji("ls").shows("answer")
}

func TestPairingByAddressInTheTUI(t *testing.T) {
	t.Parallel()
	laptop, desktop := newMachine(t, "laptop").up(), newMachine(t, "desktop").up()
	here, there := laptop.window().shows("add by address"), desktop.window().shows("add by address")
	here.press("a").shows("Type the address").press(desktop.address(), "Enter").shows(sixDigits)
	there.answer("n")
	here.shows("Not paired").shows("did not confirm").press("Enter").shows("None is pairing yet")
	if len(list[api.Device](laptop, "devices")) > 0 {
		t.Error("it was paired")
	}
}

func TestEveryView(t *testing.T) {
	l := pairedLAN(t)
	laptop, desktop := l.laptop, l.desktop
	w := laptop.window().shows(`\d ms round trip`).shows(`\[allow\] +list`)
	w.press("j", "j", "j").shows(`\[allow\] +commands`).press("Enter").shows("desktop: run").press("s").shows(`\[ask\] +commands`)

	w.press("2").shows("No folder is shared")
	laptop.write("atlas/a.txt", "base\n")
	w.press("+").shows("Share a folder").press("atlas", "Enter").shows(`atlas +in sync +1`).shows(`added +a.txt`)
	w.press("p").shows(`atlas +paused`)
	laptop.write("atlas/a.txt", "mine\n")
	desktop.write("atlas/a.txt", "theirs\x1b]2;stolen\a\n")
	w.press("p").shows("1 open conflict").press("Enter").shows(`-mine(?s:.*)\+theirs\\x1b\]2;stolen`)
	w.press("p").shows("Promote a.conflict").press("y").shows(`atlas +in sync +1`)
	laptop.holds("atlas/a.txt", "theirs\x1b]2;stolen\a\n")

	w.press("3").shows(`desktop +exit 0 +laptop +true`)
	id := laptop.detach("shell", "--", "echo in the shell; exec cat")
	w.shows(id+` +desktop +running`).press("Enter").shows("(?m)^in the shell").press("C-]", "d").shows("3 Jobs")
	w.press("x").shows("Kill " + id).press("y").shows(id + ` +desktop +signal`)

	w.press("4").shows("Ports on desktop")
	check(t, desktop.Stop())
	w.shows("cannot be listed")
	desktop.up()
	desktop.serves("127.0.0.1", 3000, "served")
	w.shows("3000 +perl").press("g").shows("▸ 3000").press("Enter").shows("http://localhost:3000")
	laptop.curl("localhost:3000").shows("served")
	w.shows("close its tunnel").press("Enter").shows(`3000 +perl +-`)

	// A prompt covers any view, and goes when it is answered elsewhere.
	asked := desktop.run("echo", "\x1b[2Jhidden").start()
	w.shows(`desktop asks`).shows(`\\x1b\[2Jhidden`)
	laptop.answers("deny")
	asked.fails(api.Declined)
	w.shows("that prompt has gone").press("5").shows(` ok +answer`)
	w.press("e").shows(`errors only`).shows(`▸.*declined +run echo`).press("e", "/").shows("Filter").press("tunnel.open", "Enter")
	w.shows(`(?s)REQUEST[^\n]*\n│▸[^\n]*tunnel.open port 3000[^\n]*\n│ +│`).shows(`request +tunnel.open`)

	check(t, laptop.Stop())
	w.shows("The daemon has stopped")
	laptop.up()
	w.shows("● live").press("Escape").shows(` ok +answer`)
	check(t, desktop.Stop())
	w.press("1").shows("○ unreachable")
	if title := w.tmux("display-message", "-p", "#{pane_title}"); strings.Contains(title, "stolen") {
		t.Errorf("the title is %q", title)
	}
}

func TestTUISaysThatTheTwinWasNotToldOfUnpairing(t *testing.T) {
	laptop, desktop := twins(t, api.PromptMode)
	desktop.down()
	laptop.window().shows("○ unreachable").press("u").shows("Unpair from desktop").press("y").shows("desktop could not be told")
}

func TestLimitingAnAgentLiftsNoDeny(t *testing.T) {
	laptop, _ := twins(t, api.PromptMode)
	laptop.ibeji("access", "set", "claude@desktop", "run", "deny").ok()
	laptop.window().shows("claude@desktop").press("+").shows("Type its name").press("claude", "Enter").shows("has a column already")
	laptop.ibeji("access").shows(`claude@desktop +allow +ask +ask +deny`)
}

func TestNoColour(t *testing.T) {
	laptop, _ := twins(t, api.BypassMode)
	if screen := laptop.window("NO_COLOR=1").await(`(?s).*live.*quit.*`, "-e"); regexp.MustCompile(`\x1b\[(3[0-8]|4[0-8]|9\d)[;m]`).MatchString(screen) {
		t.Errorf("there is colour in %q", screen)
	}
}

package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
)

// readmeCommands returns the lines of the README's shell blocks, without their comments.
func readmeCommands(t *testing.T) (commands []string) {
	readme, err := os.ReadFile("../../README.md")
	check(t, err)
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllSubmatch(readme, -1) {
		for line := range strings.Lines(string(block[1])) {
			command, _, _ := strings.Cut(line, "#")
			commands = append(commands, strings.TrimSpace(command))
		}
	}
	return commands
}

// Each command is typed as it stands. One that has no check here fails the test.
func TestReadmeCommands(t *testing.T) {
	l := pairedLAN(t)
	need(t, "make", "npm", "perl", "curl", "ssh")
	needWebApp(t)
	laptop, desktop := l.laptop, l.desktop
	laptop.write("code/atlas/Makefile", "test:\n\tpwd > tested\n")
	laptop.write("code/atlas/package.json", fmt.Sprintf(`{"scripts": {"dev": %q}}`, webServer("::1", 5173, "atlas")))
	laptop.write("code/atlas/.npmrc", "update-notifier=false\n")
	desktop.write("photos/cat.jpg", "a cat")
	desktop.write(".profile", "PATH='"+os.Getenv("PATH")+"'\n")

	checks := map[string]func(*process){
		"ibeji space add ~/code/atlas": func(p *process) {
			p.exits(0)
			desktop.holds("code/atlas/Makefile", laptop.read("code/atlas/Makefile"))
		},
		"ibeji run -- make test": func(p *process) {
			p.exits(0)
			laptop.holds("code/atlas/tested", desktop.path("code/atlas")+"\n")
		},
		"ibeji run -- npm run dev": func(p *process) {
			p.shows("desktop:5173 → localhost:5173")
			laptop.curl("localhost:5173").prints("atlas")
			p.types("\x03")
			p.status()
		},
		"ibeji shell": func(p *process) {
			p.shows(`[$#] `)
			p.types("echo $((6 * 7))\r")
			p.shows("42")
			p.types("exit\r")
			p.exits(0)
		},
		"ibeji cp -r desktop:photos .": func(p *process) {
			p.exits(0)
			laptop.holds("code/atlas/photos/cat.jpg", "a cat")
		},
		"ibeji mcp install claude":            func(p *process) { p.exits(0).shows(`\.claude\.json`) },
		"ibeji phone":                         func(p *process) { p.shows("https://") },
		"ibeji invite --level watch --for 1h": func(p *process) { p.exits(0).shows(`ibeji join \S+ \w{4}-\w{4}`) },
		"ibeji ssh-config --install": func(p *process) {
			p.exits(0)
			laptop.command("ssh", "-F", laptop.path(".ssh/config"), "desktop", "cat photos/cat.jpg").prints("a cat")
		},
	}
	folder := laptop.Home
	for _, command := range readmeCommands(t) {
		if target, ok := strings.CutPrefix(command, "make "); ok {
			// These work on the checkout. The demo and the installer have tests of their own.
			checkout, err := os.Getwd()
			check(t, err)
			laptop.command("make", "--dry-run", "-C", checkout+"/../..", "--old-file=web", target).env("PATH=" + os.Getenv("PATH")).ok()
		} else if inner, ok := strings.CutPrefix(command, "cd ~/"); ok {
			folder = laptop.path(inner)
		} else if verify := checks[command]; verify != nil {
			verify(laptop.sh(`ibeji() { exec "$IBEJI" "$@"; }; `+command).env("IBEJI="+binary).in(folder).onTerminal(120, 50))
		} else {
			t.Errorf("the README has %q, which this test does not check", command)
		}
	}
}

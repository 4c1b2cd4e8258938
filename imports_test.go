package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// layers lists the packages from the bottom up. Each may import only from the
// layers below its own, so a new package has to be given its place.
var layers = []string{
	"cores text lan nofollow plan watch trash",
	"paths",
	"api hints",
	"mcp tui hook host heap state event transport trace place",
	"userfile autostart lockout quota",
	"pair gate login scratch stockssh ignore transfer agents",
	"sshd client job op demo folder search copier ports desktop notify push",
	"sync sftpd tunnel",
	"space setup localapi",
	"cockpit",
	"service",
	"daemon",
	"cli",
	"ibeji bench darwincheck manpage e2e",
}

// banned are imports that the layers would allow, and the design does not.
var banned = map[string]string{
	"sshd gate":   "the server reaches the gate only through the table of operations",
	"sshd job":    "the server runs nothing itself",
	"cli service": "front ends know the daemon only through its API",
	"cli gate":    "front ends know the daemon only through its API",
	"cli op":      "front ends know the daemon only through its API",
	"cli client":  "front ends know the daemon only through its API",
	"cli space":   "front ends know the daemon only through its API",
	"cli pair":    "front ends know the daemon only through its API",
}

// slowToStart are libraries that cost every command as they are initialised.
var slowToStart = map[string]string{
	"charm.land/lipgloss/v2": "inside tmux it runs `tmux info`",
	"github.com/nicholas-fedor/shoutrrr/pkg/services/email/smtp": "its templates keep the linker from dropping any method",
	"github.com/atotto/clipboard":                                "it searches PATH for several programs",
}

func TestNoLibraryIsSlowToStart(t *testing.T) {
	listing, err := exec.Command("go", "list", "-deps", ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	for path := range strings.FieldsSeq(string(listing)) {
		if why := slowToStart[path]; why != "" {
			t.Errorf("%s is linked, and %s", path, why)
		}
	}
}

func TestImportDirection(t *testing.T) {
	listing, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...").Output()
	if err != nil {
		t.Fatal(err)
	}
	name := func(path string) string { return path[strings.LastIndex(path, "/")+1:] }
	layer := func(path string) int {
		return slices.IndexFunc(layers, func(names string) bool { return slices.Contains(strings.Fields(names), name(path)) })
	}
	for line := range strings.Lines(string(listing)) {
		paths := strings.Fields(line)
		if layer(paths[0]) < 0 {
			t.Errorf("%s is in no layer", paths[0])
		}
		for _, imported := range paths[1:] {
			if !strings.HasPrefix(imported, "ibeji/") {
				continue
			}
			if why := banned[name(paths[0])+" "+name(imported)]; why != "" || layer(imported) >= layer(paths[0]) {
				t.Errorf("%s may not import %s: %s", paths[0], imported, why)
			}
		}
	}
}

package autostart

import (
	"context"
	"encoding/xml"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
)

// fake notes each command, and fails those that hold one of some words.
func fake(ran *[]string, failing ...string) runner {
	return func(_ context.Context, words ...string) (string, error) {
		if *ran = append(*ran, words[1]); slices.ContainsFunc(words, func(word string) bool { return slices.Contains(failing, word) }) {
			return "", errors.New("access denied")
		}
		return "", nil
	}
}

const awkward = "/opt/100% a&b <c>/ibeji"

func TestLaunchAgent(t *testing.T) {
	var ran []string
	home := t.TempDir()
	service := serviceOn("darwin", home, fake(&ran, "print"))
	if _, err := service.Install(t.Context(), awkward); err != nil || strings.Join(ran, " ") != "enable print bootstrap kickstart" {
		t.Fatalf("it ran %q: %v", ran, err)
	}
	var plist struct {
		Keys      []string `xml:"dict>key"`
		Arguments []string `xml:"dict>array>string"`
	}
	content, _ := os.ReadFile(home + "/Library/LaunchAgents/ibeji.daemon.plist")
	if err := xml.Unmarshal(content, &plist); err != nil || !slices.Equal(plist.Arguments, []string{awkward, "daemon", "--service"}) || !slices.Contains(plist.Keys, "AbandonProcessGroup") {
		t.Errorf("it reads as %+v: %v", plist, err)
	}
	if got, installed := service.Executable(); got != awkward || !installed {
		t.Errorf("it starts %q", got)
	}
	ran = nil
	if _, err := serviceOn("darwin", home, fake(&ran)).Install(t.Context(), awkward); err != nil || strings.Join(ran, " ") != "enable print kickstart" {
		t.Errorf("over a loaded one it ran %q: %v", ran, err)
	}
}

func TestLingering(t *testing.T) {
	for _, c := range []struct{ display, failing, want string }{
		{"", "", "now on"}, {"", "enable-linger", "access denied"}, {":0", "", "while you are logged in"},
	} {
		t.Setenv("DISPLAY", c.display)
		t.Setenv("WAYLAND_DISPLAY", "")
		t.Setenv("SSH_CONNECTION", "")
		service := serviceOn("linux", t.TempDir(), fake(new([]string), c.failing))
		remark, err := service.Install(t.Context(), awkward)
		if got, _ := service.Executable(); err != nil || !strings.Contains(remark, c.want) || got != awkward {
			t.Errorf("%+v gave %q and %q: %v", c, remark, got, err)
		}
	}
}

func TestFailedInstallLeavesNothing(t *testing.T) {
	for _, failing := range []string{"systemctl", "start"} {
		service := serviceOn("linux", t.TempDir(), fake(new([]string), failing))
		_, err := service.Install(t.Context(), "/bin/ibeji")
		if _, installed := service.Executable(); err == nil || installed {
			t.Errorf("with %s failing: got %v, and installed is %v", failing, err, installed)
		}
	}
}

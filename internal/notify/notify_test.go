package notify

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"ibeji/internal/api"
)

func TestCardOffersOnlyWhatItShows(t *testing.T) {
	all := []api.Choice{api.Once, api.Always, api.ForATime, api.Refuse}
	for want, approval := range map[string]api.Approval{
		"Deny, Allow once, Always allow": {Action: "run make", Details: []api.Detail{{Label: "in", Text: "/home/a"}}, Choices: all},
		"Deny, Allow once":               {Action: "write a file", Details: []api.Detail{{Label: api.AlwaysLabel, Text: "would cover a folder"}}, Choices: all},
		"Deny":                           {Action: "run make", Details: []api.Detail{{Label: "sets", Text: strings.Repeat("A=1 ", 80)}}, Choices: all},
	} {
		var labels []string
		for _, button := range cardFor(approval, 48, 6).Buttons {
			labels = append(labels, button.Label)
		}
		if got := strings.Join(labels, ", "); got != want {
			t.Errorf("%+v has %s", approval, got)
		}
	}
}

// The stand-in for osascript notes its arguments, and then does as it is told.
func TestDialogTakesTextAsArguments(t *testing.T) {
	folder := t.TempDir()
	desktop := func(then string) appleScript {
		path := filepath.Join(folder, api.NewID())
		if err := os.WriteFile(path, []byte("#!/bin/sh\nprintf '%s\\0' \"$@\" >"+folder+"/args\n"+then), 0o700); err != nil {
			t.Fatal(err)
		}
		return appleScript{path}
	}
	const hostile = `-e " & (do shell script "id") & "`
	card := cardFor(api.Approval{Who: "laptop", Action: hostile, Expires: time.Now().Add(time.Minute)}, 50, 20)
	for then, want := range map[string]api.Choice{"echo Allow once": api.Once, "echo Deny": api.Refuse, "echo": "", "echo Always allow": "", "echo Allow once; exit 1": ""} {
		if got, _ := desktop(then).Show(t.Context(), card); got != want {
			t.Errorf("%q gave %q", then, got)
		}
	}
	noted, _ := os.ReadFile(folder + "/args")
	if args := strings.Split(string(noted), "\x00"); !slices.Equal(args[:4], []string{"-e", dialogScript, "--", "laptop wants to\n\n" + hostile}) || args[5] != "Deny" {
		t.Errorf("the arguments are %q", args)
	}
	answered, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if got, err := desktop("exec sleep 600").Show(answered, card); got != "" || err == nil {
		t.Errorf("an answer elsewhere gave %q, %v", got, err)
	}
}

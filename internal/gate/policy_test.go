package gate

import (
	"reflect"
	"testing"
	"time"

	"pgregory.net/rapid"

	"ibeji/internal/api"
)

var noon = time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)

func needing(capabilities ...api.Capability) Action { return Action{Needs: capabilities} }

func running(cwd string, words ...api.Raw) Action {
	return Action{Needs: []api.Capability{api.CanRun}, Command: &api.RunRequest{Command: words, Cwd: api.Raw(cwd)}}
}

func TestDecide(t *testing.T) {
	type P = Policy
	prompt, bypass := P{Twin: "laptop", Mode: api.PromptMode}, P{Twin: "laptop", Mode: api.BypassMode}
	grant := func(p P, who api.Asker, capability api.Capability, level api.Level) P {
		p.Grants = append(p.Grants, api.Grant{Who: who, Capability: capability, Level: level})
		return p
	}
	rule := func(p P, r api.Rule) P {
		r.Who, r.Capabilities = "laptop", []api.Capability{api.CanRun}
		p.Rules = append(p.Rules, r)
		return p
	}
	timed := func(p P, mode api.Mode, left time.Duration) P { p.TimedMode, p.Until = mode, noon.Add(left); return p }
	paused := func(p P) P { p.Paused = true; return p }
	makeTest := running("/a", "make", "test")
	withEnv, inSpace := running("/a", "make", "test"), running("/a", "anything")
	withEnv.Command.Env, inSpace.Space = []api.Raw{"CC=x"}, "atlas"
	piped := running("/a", "make", "test")
	piped.Command.Input = api.PipedInput
	overSSH := running("/a", "make", "test")
	overSSH.Command.Input = api.UnknownInput
	always := api.Rule{Kind: api.Always, Command: []api.Raw{"make", "test"}, Cwd: "/a"}
	forAnHour := api.Rule{Kind: api.ForATime, Expires: noon.Add(time.Hour)}

	for name, c := range map[string]struct {
		policy P
		who    api.Asker
		action Action
		want   api.Level
	}{
		"prompt: read":    {prompt, "laptop", needing(api.CanRead), api.Allow},
		"prompt: private": {prompt, "laptop", needing(api.CanRead, api.CanPrivate), api.Ask},
		"prompt: write":   {prompt, "laptop", needing(api.CanWrite), api.Ask},
		"prompt: run":     {prompt, "laptop", makeTest, api.Ask},
		"prompt: tunnel":  {prompt, "laptop", needing(api.CanTunnel), api.Allow},
		"prompt: watch":   {prompt, "laptop", needing(api.CanWatch), api.Ask},
		"prompt: control": {prompt, "laptop", needing(api.CanControl), api.Ask},
		"bypass: all":     {bypass, "laptop", needing(api.Capabilities...), api.Allow},
		"no mode":         {P{Twin: "laptop", Mode: api.NoMode}, "laptop", needing(api.CanRead), api.Deny},
		"no policy":       {P{}, "laptop", needing(api.CanRead), api.Deny},
		"no capability":   {bypass, "laptop", Action{}, api.Deny},

		"the mode is the twin's alone": {bypass, "guest", needing(api.CanRead), api.Deny},
		"a grant loosens the mode":     {grant(prompt, "laptop", api.CanRun, api.Allow), "laptop", makeTest, api.Allow},
		"a grant tightens the mode":    {grant(bypass, "laptop", api.CanRun, api.Ask), "laptop", makeTest, api.Ask},
		"deny beats ask":               {grant(prompt, "laptop", api.CanRead, api.Deny), "laptop", needing(api.CanPrivate, api.CanRead), api.Deny},
		"a timed mode":                 {timed(prompt, api.BypassMode, time.Second), "laptop", makeTest, api.Allow},
		"a timed mode that is over":    {timed(prompt, api.BypassMode, 0), "laptop", makeTest, api.Ask},

		"an agent has its machine's level": {bypass, "claude@laptop", makeTest, api.Allow},
		"an agent can be narrowed":         {grant(bypass, "claude@laptop", api.CanRun, api.Deny), "claude@laptop", makeTest, api.Deny},
		"which leaves other agents alone":  {grant(bypass, "claude@laptop", api.CanRun, api.Deny), "codex@laptop", makeTest, api.Allow},
		"an agent cannot be widened":       {grant(prompt, "claude@laptop", api.CanRun, api.Allow), "claude@laptop", makeTest, api.Ask},
		"pause stops agents":               {paused(bypass), "claude@laptop", needing(api.CanRead), api.Deny},
		"pause spares people":              {paused(bypass), "laptop", makeTest, api.Allow},

		"a rule answers an ask":         {rule(prompt, always), "laptop", makeTest, api.Allow},
		"a rule never answers a deny":   {rule(grant(prompt, "laptop", api.CanRun, api.Deny), always), "laptop", makeTest, api.Deny},
		"a rule is for one asker":       {rule(prompt, always), "claude@laptop", makeTest, api.Ask},
		"a rule is for one folder":      {rule(prompt, always), "laptop", running("/b", "make", "test"), api.Ask},
		"a rule is for exact words":     {rule(prompt, always), "laptop", running("/a", "make test"), api.Ask},
		"a rule is for one environment": {rule(prompt, always), "laptop", withEnv, api.Ask},
		"a rule is not for a new pipe":  {rule(prompt, always), "laptop", piped, api.Ask},
		"nor for what may be a pipe":    {rule(prompt, always), "laptop", overSSH, api.Ask},
		"unless it was made for one":    {rule(prompt, api.Rule{Kind: api.Always, Command: always.Command, Cwd: "/a", Piped: true}), "laptop", overSSH, api.Allow},
		"a space rule":                  {rule(prompt, api.Rule{Kind: api.InSpace, Space: "atlas"}), "laptop", inSpace, api.Allow},
		"a space rule, elsewhere":       {rule(prompt, api.Rule{Kind: api.InSpace, Space: "atlas"}), "laptop", makeTest, api.Ask},
		"a timed rule":                  {rule(prompt, forAnHour), "laptop", withEnv, api.Allow},
		"a timed rule that is over":     {rule(prompt, api.Rule{Kind: api.ForATime, Expires: noon}), "laptop", makeTest, api.Ask},
		"a timed rule, other needs":     {rule(prompt, forAnHour), "laptop", needing(api.CanRun, api.CanWrite), api.Ask},

		"widening asks in bypass":     {bypass, "laptop", Action{InPerson: true}, api.Ask},
		"widening asks despite rules": {rule(prompt, forAnHour), "laptop", Action{InPerson: true, Needs: []api.Capability{api.CanRun}}, api.Ask},
	} {
		if got := c.policy.Decide(c.who, c.action, noon).Level; got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestModeNeverUndoesADeny(t *testing.T) {
	p := Policy{Twin: "laptop", Mode: api.PromptMode}
	for _, edit := range []Edit{
		SetGrant(api.Grant{Who: "laptop", Capability: api.CanWrite, Level: api.Deny}),
		SetGrant(api.Grant{Who: "laptop", Capability: api.CanRun, Level: api.Allow}),
		SetMode(api.ModeRequest{Mode: api.BypassMode}),
		SetMode(api.ModeRequest{Mode: api.PromptMode}),
	} {
		var err error
		if p, err = edit(p, noon); err != nil {
			t.Fatal(err)
		}
	}
	if p.level("laptop", api.CanWrite, noon) != api.Deny || p.level("laptop", api.CanRun, noon) != api.Ask {
		t.Errorf("the grants are %v", p.Grants)
	}
}

func TestPauseOutlastsThePairing(t *testing.T) {
	p := Policy{Twin: "laptop", Mode: api.PromptMode, Paused: true}
	for _, twin := range []string{"", "laptop"} {
		if p, _ = Reset(twin, api.BypassMode)(p, noon); !p.Paused {
			t.Fatalf("agents were resumed when the twin became %q", twin)
		}
	}
}

func TestEditsAndWidening(t *testing.T) {
	askers := []api.Asker{"laptop", "claude@laptop"}
	anyEdit := rapid.Custom(func(t *rapid.T) Edit {
		who := rapid.SampledFrom(askers).Draw(t, "who")
		return rapid.SampledFrom([]Edit{
			SetGrant(api.Grant{Who: who, Capability: rapid.SampledFrom(api.Capabilities).Draw(t, "capability"), Level: rapid.SampledFrom(api.Levels).Draw(t, "level")}),
			SetMode(api.ModeRequest{Mode: rapid.SampledFrom(api.Modes).Draw(t, "mode"), For: api.Duration(rapid.IntRange(0, 2).Draw(t, "hours")) * api.Duration(time.Hour)}),
			RemoveAccess(api.RemoveAccessRequest{Who: who}),
			SetPaused(rapid.Bool().Draw(t, "paused")),
		}).Draw(t, "edit")
	})
	rapid.Check(t, func(t *rapid.T) {
		p := Policy{Twin: "laptop", Mode: api.PromptMode}
		for _, edit := range rapid.SliceOfN(anyEdit, 1, 12).Draw(t, "edits") {
			before := p.Access(noon)
			next, err := edit(p, noon)
			if err != nil || !reflect.DeepEqual(p.Access(noon), before) {
				t.Fatalf("the edit failed (%v), or changed what it was given", err)
			}
			for minutes := 0; minutes < 180; minutes += 30 {
				at := noon.Add(time.Duration(minutes) * time.Minute)
				for _, capability := range api.Capabilities {
					level := func(p Policy, who api.Asker) api.Level { return p.Decide(who, needing(capability), at).Level }
					if looser(level(next, "claude@laptop"), level(next, "laptop")) {
						t.Fatalf("an agent has more %s than its machine", capability)
					}
					for _, who := range askers {
						if looser(level(next, who), level(p, who)) && !p.widens(next, noon) {
							t.Fatalf("%s gained %s unnoticed", who, capability)
						}
					}
				}
			}
			p = next
		}
	})
}

package e2e

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"ibeji/internal/api"
)

const lingering = "echo begun; exec sleep 300"

func TestPromptSaysAllThatItGrants(t *testing.T) {
	laptop, desktop := twins(t, api.PromptMode)
	desktop.write("work/x", "")
	job := laptop.ibeji("run", "--cwd", "work", "-e", "MODE=a b", "--", "cat; rm -rf junk # \x1b[2K\u202e").input("piped").env("IBEJI_AGENT=claude")
	id := job.shows(`waiting .* desktop .*approve \w+`)
	listing := desktop.ibeji("approvals")
	for _, want := range []string{
		`claude@laptop \(through cli\) wants to run cat; rm -rf junk # \\x1b\[2K\\u202e\n`,
		`in +` + desktop.path("work"), `sets +MODE='a b'`, `reads piped input`, `RISK +deletes recursively`, `\(\d+ s left\)`,
	} {
		listing.shows(want)
	}
	desktop.ibeji("approve", id[strings.LastIndex(id, " ")+1:]).ok()
	job.prints("piped").exits(0)
	desktop.ibeji("approvals", "--json").prints("[]\n")
}

func TestRefusedRequestsNeverRun(t *testing.T) {
	laptop, desktop := twins(t, api.PromptMode)
	kill := func(p *process, _ string) { p.signal(syscall.SIGKILL) }
	for name, trial := range map[string]struct {
		client *process
		end    func(p *process, id string)
	}{
		"declined":          {laptop.run("touch ran"), func(p *process, id string) { desktop.ibeji("deny", id).ok(); p.fails(api.Declined) }},
		"declined over ssh": {laptop.ssh("desktop", "touch ran"), func(p *process, id string) { desktop.ibeji("deny", id).ok(); p.fails(api.Declined) }},
		"killed":            {laptop.run("touch ran"), kill},
		"ssh killed":        {laptop.ssh("desktop", "touch ran"), kill},
		"interrupted":       {laptop.run("touch ran"), func(p *process, _ string) { p.signal(syscall.SIGINT); p.exits(130) }},
		"out of time":       {laptop.ibeji("run", "--timeout", "4s", "--", "touch ran"), func(p *process, _ string) { p.fails(api.Deadline) }},
		"access changed": {laptop.run("touch ran"), func(p *process, _ string) {
			desktop.ibeji("access", "set", "laptop", "tunnel", "deny").ok()
			p.fails(api.Denied).shows("withdrew")
		}},
		"restart": {laptop.run("touch ran"), func(p *process, _ string) { desktop.down(); p.fails(api.Unreachable); desktop.up() }},
	} {
		t.Log(name)
		id := trial.client.shows(`approve \w+`)[len("approve "):]
		trial.end(trial.client, id)
		desktop.awaitPrompts(0)
		desktop.ibeji("approve", id).fails(api.NotFound)
	}

	typed := laptop.ssh("-t", "desktop", "touch ran").onTerminal(80, 24)
	typed.shows("waiting")
	typed.types("\x03")
	typed.fails(api.Abandoned)
	desktop.awaitPrompts(0)
	if desktop.has("ran") {
		t.Error("a refused command ran")
	}
}

func TestUnansweredPromptTimesOut(t *testing.T) {
	laptop, desktop := twins(t, api.PromptMode)
	job := laptop.run("touch ran").start()
	id := desktop.prompt().ID
	job.fails(api.TimedOut).shows("nobody at desktop")
	if desktop.ibeji("approve", id).fails(api.NotFound); desktop.has("ran") {
		t.Error("the command ran")
	}
}

func TestRefusalConsumesNoInput(t *testing.T) {
	laptop, desktop := twins(t, api.PromptMode)
	desktop.ibeji("access", "set", "laptop", "run", "deny").ok()
	laptop.sh("ibeji run -- cat; cat").input("still here").prints("still here")
}

func TestRules(t *testing.T) {
	laptop, desktop := twins(t, api.PromptMode)
	desktop.write("elsewhere/x", "")
	job := laptop.run("echo", "hi").start()
	desktop.ibeji("approve", desktop.prompt().ID, "--always").ok()
	job.prints("hi\n")
	laptop.run("echo", "hi").prints("hi\n")
	desktop.down()
	desktop.up()
	laptop.run("echo", "hi").prints("hi\n")

	for _, other := range []*process{
		laptop.run("echo", "hi", ""), laptop.run("echo", "hi").env("IBEJI_AGENT=claude"),
		laptop.ibeji("run", "--cwd", "elsewhere", "--", "echo", "hi"), laptop.ibeji("run", "-e", "A=1", "--", "echo", "hi"),
	} {
		other.start()
		desktop.ibeji("deny", desktop.prompt().ID).ok()
		other.fails(api.Declined)
	}
	rules := list[api.Rule](desktop, "rules")
	if len(rules) != 1 || rules[0].Uses != 2 {
		t.Fatalf("the rules are %+v", rules)
	}

	desktop.ibeji("access", "set", "laptop", "run", "deny").ok()
	laptop.run("echo", "hi").fails(api.Denied)
	desktop.ibeji("access", "set", "laptop", "run", "ask").ok()
	desktop.ibeji("rules", "revoke", rules[0].ID).ok()
	desktop.ibeji("rules", "revoke", rules[0].ID).fails(api.NotFound)
	laptop.run("echo", "hi").shows("waiting")
}

func TestRulesKeepNoValues(t *testing.T) {
	laptop, desktop := twins(t, api.PromptMode)
	withToken := func(value string) *process { return laptop.ibeji("run", "-e", "TOKEN="+value, "--", "true").start() }
	job := withToken("hunter2")
	desktop.ibeji("approve", desktop.prompt().ID, "--always").ok()
	job.ok()
	withToken("hunter2").ok()
	withToken("other").shows("waiting")
	if strings.Contains(desktop.read(".ibeji/access.json"), "hunter2") {
		t.Error("the value was stored")
	}
}

func TestTimedAccess(t *testing.T) {
	laptop, desktop := twins(t, api.PromptMode)
	first, second := laptop.run("echo", "1").start(), laptop.run("echo", "2").start()
	desktop.ibeji("approve", desktop.awaitPrompts(2)[0].ID, "--for", "1h").ok()
	first.prints("1\n")
	second.prints("2\n")
	job := laptop.run(lingering)
	job.shows("begun")
	desktop.ibeji("access").shows("laptop is not asked about any run until")
	desktop.ibeji("mode", "prompt").ok()
	job.fails(api.Denied)

	desktop.ibeji("mode", "bypass", "--for", "6s").shows("bypass until .*, then prompt")
	laptop.run(lingering).fails(api.Denied).prints("begun\n").shows("has ended")
	desktop.ibeji("mode").prints("prompt\n")
}

func TestTakingAccessAwayEndsLiveUse(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	for _, change := range [][]string{{"mode", "prompt"}, {"access", "remove", "laptop"}, {"access", "set", "laptop", "run", "deny"}, {"unpair"}} {
		desktop.ibeji("mode", "bypass").ok()
		desktop.ibeji("access", "set", "laptop", "run", "allow").ok()
		jobs := []*process{laptop.run("echo $$ > one; " + lingering), laptop.ssh("-tt", "desktop", "echo $$ > two; trap '' TERM HUP; "+lingering)}
		for _, job := range jobs {
			job.shows("begun")
		}
		desktop.ibeji(change...).ok()
		awaitDeath(t, desktop.pidIn("one"))
		awaitDeath(t, desktop.pidIn("two"))
		for _, job := range jobs {
			if status := job.status(); status != 254 && !slices.Equal(change, []string{"unpair"}) || status == 0 {
				t.Errorf("after %s, %s exited %d", change, job.Args, status)
			}
		}
	}
}

func TestAgents(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	asAgent := func(command string) *process { return laptop.run(command).env("IBEJI_AGENT=claude") }
	desktop.ibeji("access", "set", "claude@laptop", "run", "deny").shows(`claude@laptop +allow +allow +allow +deny`)
	asAgent("true").fails(api.Denied)
	laptop.ssh("desktop", "true").env("IBEJI_AGENT=claude").fails(api.Denied)
	laptop.run("true").ok()
	desktop.ibeji("access", "remove", "claude@laptop").ok()

	job := asAgent(lingering)
	job.shows("begun")
	desktop.ibeji("pause").ok()
	job.fails(api.Paused)
	asAgent("true").fails(api.Paused)
	laptop.run("true").ok()
	desktop.ibeji("resume").ok()
	asAgent("true").ok()
	laptop.run("true").env("IBEJI_AGENT=root@other\nmachine").fails(api.Usage)
}

func TestTheAskerNeverAnswersOrWidens(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode, func(m *machine) { m.write(".profile", "PATH="+strings.TrimSuffix(binary, "/ibeji")+":$PATH") })
	need(t, "curl")
	desktop.ibeji("access", "set", "claude@laptop", "run", "ask").ok()
	desktop.ibeji("access", "set", "laptop", "write", "deny").ok()
	laptop.run("touch ran").env("IBEJI_AGENT=claude").start()
	waiting := desktop.prompt()

	for line, wants := range map[string]string{
		"ibeji approve " + waiting.ID: "answer prompt " + waiting.ID + " once, in which claude@laptop wants to run touch ran",
		"exec env -i IBEJI_HOME=$IBEJI_HOME " + binary + " access set laptop write allow": "set access: laptop write allow",
		"ibeji access remove claude@laptop":                                               "remove the limits on claude@laptop",
		"ibeji run desktop -- ibeji access set laptop write ask":                          "set access: laptop write ask",
		"ibeji unpair":        "unpair this machine",
		"ibeji daemon --stop": "stop this machine's daemon",
		`curl -sf --unix-socket $IBEJI_HOME/api.sock -d '{"who":"laptop","capability":"write","level":"ask"}' http://ibeji/v1/access.set`: "set access: laptop write ask",
	} {
		attempt := laptop.run(line).start()
		prompt := desktop.awaitPrompts(2)[1]
		if prompt.Who != "laptop" || !strings.HasPrefix(prompt.Action, wants) || len(prompt.Choices) != 2 {
			t.Errorf("%s raised %+v", line, prompt)
		}
		if desktop.ibeji("deny", prompt.ID).ok(); attempt.status() == 0 {
			t.Errorf("%s succeeded", line)
		}
	}

	// A process that outlives its job is still the twin's doing.
	laptop.run(`(while [ ! -e go ]; do sleep 0.05; done; ibeji approve ` + waiting.ID + `) >/dev/null 2>&1 &`).ok()
	desktop.write("go", "")
	desktop.ibeji("deny", desktop.awaitPrompts(2)[1].ID).ok()

	laptop.run("ibeji", "access", "set", "laptop", "tunnel", "deny").ok()
	if desktop.has("ran") {
		t.Error("the twin approved its own request")
	}
}

func TestWaitingPromptStallsNothingElse(t *testing.T) {
	laptop, desktop := twins(t, api.PromptMode)
	connection := laptop.dialAsTwin(desktop)
	waiting, err := connection.NewSession()
	check(t, err)
	var screen output
	waiting.Stdout = &screen
	check(t, waiting.RequestPty("xterm", 24, 80, nil))
	check(t, waiting.Start(`until [ "$(stty size)" = "200 80" ]; do sleep 0.02; done; echo resized`))
	first := desktop.prompt()
	for rows := range 200 {
		check(t, waiting.WindowChange(rows+1, 80))
	}

	other, err := connection.NewSession()
	check(t, err)
	check(t, other.Start("true"))
	desktop.ibeji("approve", desktop.awaitPrompts(2)[1].ID).ok()
	check(t, other.Wait())
	laptop.ibeji("info").ok()

	desktop.ibeji("approve", first.ID).ok()
	if check(t, waiting.Wait()); screen.String() != "resized\r\n" {
		t.Errorf("the screen holds %q", screen.String())
	}
}

func TestTrace(t *testing.T) {
	laptop, desktop := twins(t, api.PromptMode)
	following := desktop.ibeji("trace", "-f", "--json").start()
	following.shows(`"op":"pair"`)
	const token = "ghp_" + "abcdefghijklmnopqrstuvwxyz0123456789"
	job := laptop.ibeji("run", "-e", "DATABASE=hunter2", "--", "cat; OTHER=swordfish true "+token+"; exit 3").input("file contents").env("IBEJI_AGENT=claude").start()
	desktop.ibeji("approve", desktop.prompt().ID).ok()
	job.exits(3)
	laptop.ssh("desktop", "uname").start()
	desktop.ibeji("deny", desktop.prompt().ID).ok()
	following.shows(`"code":"declined"`)

	var got []string
	for _, entry := range list[api.Entry](desktop, "trace", "--since", "10m") {
		if entry.Op == "run" {
			decision, _, _ := strings.Cut(entry.Decision, " ")
			got = append(got, strings.Join([]string{string(entry.Who), entry.Via, string(entry.Stage), decision, entry.Outcome}, "|"))
		}
		if entry.Stage == api.Ended && entry.DurationMS <= 0 {
			t.Errorf("no duration in %+v", entry)
		}
	}
	want := []string{
		"claude@laptop|cli|waiting|prompt|", "claude@laptop|cli|allowed|approved|", "claude@laptop|cli|ended|approved|exit 3",
		"laptop|ssh|waiting|prompt|", "laptop|ssh|ended|declined|the person at desktop said no",
	}
	if !slices.Equal(got, want) {
		t.Errorf("the trace has\n%s", strings.Join(got, "\n"))
	}
	if failures := list[api.Entry](desktop, "trace", "--errors", "-n", "1"); len(failures) != 1 || failures[0].Request != "uname" {
		t.Errorf("the last failure is %+v", failures)
	}
	laptop.ibeji("trace").shows(`claude@laptop → desktop  cli  run \(sets DATABASE\) cat; OTHER=\[hidden\] true \[hidden\]; exit 3  ⇒ exit 3 \(`)

	laptop.ibeji("grep", "desktop:.", "opensesame(").fails(api.Usage)
	for _, m := range []*machine{laptop, desktop} {
		stored, err := os.ReadFile(m.Dir().Path("trace", "trace.jsonl"))
		check(t, err)
		for _, secret := range []string{"hunter2", "swordfish", token, "file contents", "opensesame"} {
			if strings.Contains(string(stored), secret) {
				t.Errorf("the trace of %s holds %q", m.Name, secret)
			}
		}
	}
}

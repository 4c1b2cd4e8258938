package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"charm.land/cvt"
	"github.com/creack/pty"

	"ibeji/internal/api"
	"ibeji/internal/host"
)

// gated is a command line that prints a word, and goes on once a file is there.
func gated(word, file string) string {
	return fmt.Sprintf("echo %s; until [ -e %s ]; do sleep 0.05; done; ", word, file)
}

func (m *machine) detach(args ...string) (id string) {
	m.t.Helper()
	return strings.TrimSpace(m.ibeji(slices.Insert(args, 1, "--detach")...).ok())
}

func (m *machine) job(name string) api.Job {
	m.t.Helper()
	jobs := list[api.Job](m, "ps")
	i := slices.IndexFunc(jobs, func(job api.Job) bool { return job.ID == name || job.Name == name && job.Running() })
	if i < 0 {
		m.t.Fatalf("%s is not among %+v", name, jobs)
	}
	return jobs[i]
}

// screen returns what a terminal would show of all that a process has printed.
func (p *process) screen() string {
	terminal := cvt.NewEmulator(80, 24)
	go io.Copy(io.Discard, terminal) //nolint:errcheck // It only drains the replies to queries.
	defer terminal.InputPipe().(io.Closer).Close()
	_, _ = terminal.WriteString(p.stdout.String())
	return terminal.String()
}

func (p *process) displays(text string) {
	p.t.Helper()
	eventually(p.t, "the screen shows "+text, func() bool { return strings.Contains(p.screen(), text) })
}

func TestRunResumesAtTheExactByte(t *testing.T) {
	l := pairedLAN(t)
	laptop, desktop := l.laptop, l.desktop
	laptop.share(1)
	var want strings.Builder
	for i := 1; i <= 1_500_000; i++ {
		fmt.Fprintln(&want, i)
	}
	job := laptop.run("echo >>../starts; seq 200000; " + gated("begun >&2", "../cut") + "seq 200001 1500000; touch ../printed; " + gated("more >&2", "../back") + "echo made >made; exit 4").in(laptop.path("atlas"))
	job.shows("begun")
	piped := laptop.run("cat; touch whole")
	_, _ = piped.openInput().WriteString("half\n")
	piped.shows("half")
	left := laptop.run("echo $$ >pid; " + gated("begun", "back") + "exec sleep 300")
	left.shows("begun")

	cut := time.Now()
	desktop.firewall("drop")
	laptop.firewall("drop")
	desktop.write("cut", "")
	job.shows("the link is lost")
	eventually(t, "the job has run on", func() bool { return desktop.has("printed") && time.Since(cut) > 13*time.Second })
	desktop.firewall("")
	laptop.firewall("")
	job.shows("the link is back(?s:.*)more")
	desktop.write("back", "")
	job.exits(4).prints(want.String())
	laptop.holds("atlas/made", "made\n")
	desktop.holds("starts", "\n")

	if piped.fails(api.Abandoned).shows("piped input was cut off"); desktop.has("whole") {
		t.Error("input that was cut off passed for whole")
	}
	// A caller that has come back is still its caller.
	eventually(t, "the job is stopped", func() bool {
		if left.running() {
			left.signal(syscall.SIGINT)
			time.Sleep(time.Second)
		}
		return !alive(desktop.pidIn("pid"))
	})
}

func TestDetachedJobOutlivesBothDaemons(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	desktop.pinPort()
	id := laptop.detach("run", "--", "echo >>starts; echo out; echo err >&2; "+gated("begun", "go")+"seq 100000; exit 7")
	following := laptop.ibeji("attach", id)
	following.shows("begun")
	check(t, desktop.Process().Kill())
	_ = desktop.Stop()
	desktop.up().down()
	laptop.down()
	desktop.up()
	eventually(t, "the twin answers", func() bool { return laptop.ibeji("ps").status() == 0 })
	if job := laptop.job(id); !job.Running() || !alive(job.PID) {
		t.Fatalf("it is %+v", job)
	}
	desktop.write("go", "")
	again := laptop.ibeji("attach", "desktop", id).exits(7)
	desktop.down()
	later := desktop.up().ibeji("attach", "desktop", id).exits(7).prints(again.stdout.String())
	if out := later.stdout.String(); !strings.HasPrefix(out, "out\nbegun\n1\n") || !strings.HasSuffix(out, "\n100000\n") || later.stderr.String() != "err\n" {
		t.Error(later.printed())
	}
	desktop.ibeji("ps", "desktop").shows(id + " +exit 7")
	desktop.holds("starts", "\n")
	laptop.ibeji("run", "--detach", "--", "missing", "program").exits(127).prints("")
	laptop.ibeji("attach", "abcdef").fails(api.NotFound)
}

func TestKillEndsTheWholeFamily(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	const stubborn = `trap '' TERM; sh -c 'echo $$ >%s; exec sleep 300' & wait`
	id := laptop.detach("run", "--", fmt.Sprintf(stubborn, "child"))
	child := desktop.pidIn("child")
	laptop.ibeji("kill", id).prints(id + " has ended: signal KILL\n")
	awaitDeath(t, child)

	timed := laptop.detach("run", "--timeout", "3s", "--", fmt.Sprintf(stubborn, "timed"))
	laptop.ibeji("attach", timed).fails(api.Deadline)
	awaitDeath(t, desktop.pidIn("timed"))

	attended := laptop.run("echo $IBEJI_JOB; exec sleep 300")
	desktop.ibeji("kill", "desktop", strings.TrimSpace(attended.shows(`\w+\n`))).ok()
	attended.exits(143)

	// A job whose holder is killed is not reported as running, nor as a success.
	orphan := laptop.detach("run", "--", "echo $PPID >holder; echo $$ >orphan; exec sleep 300")
	check(t, errors.Join(syscall.Kill(desktop.pidIn("holder"), syscall.SIGSTOP), syscall.Kill(desktop.pidIn("orphan"), syscall.SIGKILL), syscall.Kill(desktop.pidIn("holder"), syscall.SIGKILL)))
	laptop.ibeji("attach", orphan).fails(api.Failed).shows("outcome is unknown")
}

func TestJobStartsAtMostOnce(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	for _, detach := range []bool{false, true} {
		request := api.RunRequest{ID: api.NewID(), Command: []api.Raw{"echo >>starts"}, Detach: detach}
		_, err := api.Run.Call(t.Context(), laptop.Client(), request)
		check(t, err)
		for _, request.Detach = range []bool{false, true} {
			if _, err = api.Run.Call(t.Context(), laptop.Client(), request); !api.Is(err, api.AlreadyRunning) {
				t.Errorf("the second try gave %v", err)
			}
		}
		laptop.ibeji("attach", request.ID).ok()
	}
	desktop.holds("starts", "\n\n")
}

func TestDetachRefusesInputThatItWouldDrop(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	laptop.write("input", "data")
	laptop.sh("ibeji run --detach -- 'cat >got' <input").fails(api.Usage)
	silent := laptop.ibeji("run", "--detach", "--", "true")
	silent.openInput()
	if silent.ok(); desktop.has("got") {
		t.Error("it ran without its input")
	}
}

func TestTakingAccessAwayEndsDetachedJobs(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	agent := func(m *machine, args ...string) *process { return m.ibeji(args...).env(api.AgentVariable + "=claude") }
	byGrant := laptop.detach("run", "--", lingering)
	own := desktop.detach("run", "desktop", "--", lingering)
	agents := []string{strings.TrimSpace(agent(laptop, "run", "--detach", "--", lingering).ok()), strings.TrimSpace(agent(desktop, "run", "--detach", "desktop", "--", lingering).ok())}
	desktop.down()
	desktop.up().ibeji("pause").ok()
	for _, id := range agents {
		desktop.ibeji("attach", "desktop", id).fails(api.Paused)
	}
	agent(desktop, "run", "--", "true").fails(api.Paused)
	agent(desktop, "resume").fails(api.Paused)
	desktop.ibeji("resume").ok()

	desktop.ibeji("mode", "prompt").ok()
	desktop.ibeji("attach", "desktop", byGrant).fails(api.Denied)
	laptop.awaitStatus(api.Live)
	asking := laptop.ibeji("run", "--detach", "--", lingering).start()
	desktop.answers("approve", "goes on by itself")
	approved := strings.TrimSpace(asking.ok())
	desktop.ibeji("mode", "prompt").ok()

	// Another's job is not listed, watched or stopped unasked.
	if listed := laptop.ibeji("ps").ok(); strings.Contains(listed, own) || !laptop.job(approved).Running() {
		t.Errorf("it lists\n%s", listed)
	}
	for capability, command := range map[string][]string{"watch": {"attach", own}, "control": {"kill", own}} {
		trying := laptop.ibeji(command...).start()
		desktop.answers("deny", capability)
		trying.fails(api.Declined)
	}
	pid := laptop.job(approved).PID
	desktop.ibeji("unpair").ok()
	awaitDeath(t, pid)
	desktop.ibeji("ps", "desktop").shows(own + " +running")
}

func TestShellLasts(t *testing.T) {
	need(t, "vim")
	laptop, desktop := twins(t, api.BypassMode)
	desktop.pinPort()
	desktop.write("notes", "first line\nsecond line\n")
	shell := laptop.ibeji("shell").onTerminal(80, 24)
	shell.shows(`[$#]`)
	shell.types("seq 50000; kept=$((6*7)); vim -u NONE notes\r")
	shell.displays("second line")

	check(t, desktop.Process().Kill())
	_ = desktop.Stop()
	shell.shows("the link is lost")
	desktop.up()
	watcher := desktop.ibeji("attach", "desktop", "main", "--watch").onTerminal(80, 24)
	watcher.displays("second line")
	watcher.types("iwatcher\x1b")
	eventually(t, "the viewer is back", func() bool { return laptop.ibeji("ps").status() == 0 && laptop.job("main").Driver == "laptop" })
	shell.types("ithird \x1b")
	watcher.displays("third first line")
	shell.types("\x1dd")
	shell.exits(0).shows("the job goes on")

	back := laptop.ibeji("shell").onTerminal(80, 24)
	if back.displays("third first line"); strings.Contains(back.stdout.String(), "49000") || strings.Contains(back.screen(), "watcher") {
		t.Errorf("it showed %.2000q", back.stdout.String())
	}
	back.types(":q!\r")
	eventually(t, "vim has gone", func() bool { return !strings.Contains(back.screen(), "third first") })
	back.types("echo kept=$kept; exit 3\r")
	back.exits(3).shows("kept=42")
	watcher.exits(3)

	laptop.ibeji("shell", "laptop", "--name", "here", "--", "echo $HOME").onTerminal(80, 24).exits(0).shows(laptop.Home)
	laptop.detach("shell", "--name", "busy", "--", lingering)
	laptop.ibeji("shell", "--name", "busy", "--", "true").fails(api.AlreadyRunning)
	laptop.ibeji("shell", "--name", "no/good").fails(api.Usage)
}

// viewer is one who attaches through the API.
type viewer struct {
	keys     *os.File
	controls api.Mailbox
	events   chan api.JobEvent
}

func (m *machine) view(agent, job string) viewer {
	reading, writing, err := os.Pipe()
	check(m.t, err)
	v, client := viewer{writing, api.NewMailbox(), make(chan api.JobEvent, 1024)}, m.Client()
	ctx, leave := context.WithCancel(context.Background())
	left := make(chan struct{})
	m.t.Cleanup(func() { leave(); <-left; reading.Close(); writing.Close() })
	client.Agent = agent
	go func() {
		defer close(left)
		_, _ = api.Attach.Stream(ctx, client, api.AttachRequest{Job: job}, api.Streams{
			Input: reading, Controls: v.controls, Event: api.OnEvent(func(event api.JobEvent) error { v.events <- event; return nil }),
		})
	}()
	return v
}

func (v viewer) awaitDriver(t *testing.T, wanted ...api.Asker) {
	t.Helper()
	for giveUp := time.After(patience); ; {
		select {
		case event := <-v.events:
			if slices.Contains(wanted, event.Driver) {
				return
			}
		case <-giveUp:
			t.Fatalf("the driver never became %q", wanted)
		}
	}
}

func TestOneDriverAtATime(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	starting := laptop.ibeji("shell", "--detach", "--", "stty raw -echo; echo $$ >pid; exec cat >typed").env(api.AgentVariable + "=claude")
	id := strings.TrimSpace(starting.ok())
	pid := desktop.pidIn("pid")
	agent := laptop.view("claude", id)
	agent.awaitDriver(t, "claude@laptop")
	person := laptop.view("", id)

	// The agent never stops typing.
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			select {
			case <-stop:
				return
			case <-time.After(time.Millisecond):
				_, _ = agent.keys.WriteString("a")
			}
		}
	}()
	const rounds = 50
	for round := 1; round <= rounds; round++ {
		person.awaitDriver(t, "laptop")
		for _, key := range []string{"<", ">"} {
			_, _ = person.keys.WriteString(key)
			eventually(t, "the key has arrived", func() bool { return strings.Count(desktop.read("typed"), key) == round })
		}
		if round == 1 {
			laptop.ibeji("kill", id).env(api.AgentVariable + "=claude").fails(api.Busy)
		}
		person.controls.Post(api.RunControl{HandBack: true})
		person.awaitDriver(t, "claude@laptop")
		eventually(t, "the agent types again", func() bool { return strings.HasSuffix(desktop.read("typed"), "a") })
		if round < rounds {
			person.controls.Post(api.RunControl{Take: true})
		}
	}
	close(stop)
	<-stopped
	if typed := desktop.read("typed"); strings.Count(typed, "<>") != rounds {
		t.Errorf("the agent typed in the person's turn: %s", typed)
	}
	holder := host.Lineage(pid)[1]
	laptop.ibeji("kill", id).ok()
	awaitDeath(t, pid)
	awaitDeath(t, holder)
	desktop.sh("ls .ibeji/j").prints("")
}

func TestStalledViewerHoldsNothingUp(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	stall := func(p *process) {
		reading, writing, err := os.Pipe()
		check(t, err)
		t.Cleanup(func() { reading.Close(); writing.Close() })
		p.Stdout = writing
		p.start()
	}
	id := laptop.detach("run", "-t", "--", gated("begun", "go")+`head -c 12000000 /dev/zero; touch done`)
	viewer := laptop.ibeji("attach", id)
	viewer.openInput()
	stall(viewer)
	eventually(t, "it drives", func() bool { return laptop.job(id).Driver == "laptop" })
	desktop.write("go", "")
	eventually(t, "the job has got to its end", func() bool { return desktop.has("done") })

	stall(laptop.run("echo $IBEJI_JOB >id; head -c 1000000 /dev/zero; echo $$ >pid; exec yes"))
	desktop.pidIn("pid")
	laptop.ibeji("kill", strings.TrimSpace(desktop.read("id"))).exits(0).shows("signal TERM")
}

func TestAttachingToARunLeavesItsCallerInCharge(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	for _, flags := range [][]string{{"run"}, {"run", "-t"}} {
		job := laptop.ibeji(append(flags, "--", "echo $IBEJI_JOB; cat; touch ended")...).onTerminal(80, 24)
		id := strings.TrimSpace(job.shows(`\w+\r?\n`))
		visitor := laptop.ibeji("attach", id).input("")
		visitor.shows(id)
		visitor.signal(syscall.SIGKILL)
		eventually(t, "the caller is heard", func() bool {
			job.types("x\n")
			return strings.Count(job.stdout.String(), "x\r\nx\r\n") > 0
		})
		job.types("\x03")
		if job.exits(130); desktop.has("ended") {
			t.Fatal("a visitor's end of input reached the job")
		}
	}
	desktop.ibeji("run", "desktop", "--", "printenv", api.AgentVariable).env(api.AgentVariable + "=claude").prints("claude\n")
}

func TestComingBackTakesNothingAndTypesNothing(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	first := laptop.ibeji("shell", "--", "stty raw; echo ready; exec cat >typed").onTerminal(80, 24)
	first.shows("ready")
	interrupted := laptop.run(lingering)
	interrupted.shows("begun")
	check(t, laptop.Process().Signal(syscall.SIGSTOP))
	interrupted.signal(syscall.SIGINT)
	desktop.awaitStatus(api.LinkStatus(api.Unreachable))
	second := desktop.ibeji("attach", "desktop", "main").onTerminal(80, 24)
	second.shows("ready")
	check(t, laptop.Process().Signal(syscall.SIGCONT))
	first.shows("control is with desktop")
	interrupted.exits(130)
	first.types("dropped")
	second.types("kept")
	eventually(t, "the driver's keys arrive", func() bool { return desktop.read("typed") == "kept" })
}

func TestComingBackKeepsTheTerminalsSize(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	desktop.pinPort()
	shell := laptop.ibeji("shell", "--", `trap "stty size" WINCH; `+gated("ready", "back")+"echo at last $(stty size)").onTerminal(80, 24)
	shell.shows("ready")
	check(t, pty.Setsize(shell.terminal, &pty.Winsize{Cols: 90, Rows: 30}))
	shell.shows("30 90")
	desktop.down()
	shell.shows("the link is lost")
	desktop.up()
	shell.shows("the link is lost(?s:.*)ready")
	desktop.write("back", "")
	shell.exits(0).shows("at last 30 90")
}

func TestRunWithATerminalCanBeLeftWhileTheLinkIsLost(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	job := laptop.ibeji("run", "-t", "--", "echo ready; exec cat").onTerminal(80, 24)
	job.shows("ready")
	check(t, desktop.Process().Signal(syscall.SIGSTOP))
	defer func() { _ = desktop.Process().Signal(syscall.SIGCONT) }()
	job.shows("the link is lost")
	eventually(t, "Ctrl-C has ended it", func() bool {
		_, _ = job.terminal.WriteString("\x03")
		return !job.running()
	})
	if status := job.status(); status == 255 {
		t.Error("it ended only once it had given up on the link")
	}
}

func TestViewerCanLeaveATerminalThatTakesNoKeys(t *testing.T) {
	laptop, _ := twins(t, api.BypassMode)
	job := laptop.ibeji("run", "-t", "--", "echo $IBEJI_JOB; exec sleep 300").input("piped")
	id := strings.TrimSpace(job.shows(`\w+\r\n`))
	for _, keys := range []string{"\x1dd", "\x03"} {
		visitor := laptop.ibeji("attach", id).onTerminal(80, 24)
		visitor.shows(id)
		visitor.types(keys)
		visitor.exits(0).shows("the job goes on")
	}
}

func TestAccessTakenAwayWhileAJobStartsEndsIt(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	// Counting the jobs waits for a holder that is stopped, which draws the start out.
	holder := host.Lineage(laptop.job(laptop.detach("run", "--", lingering)).PID)[1]
	check(t, syscall.Kill(holder, syscall.SIGSTOP))
	wake := func() { _ = syscall.Kill(holder, syscall.SIGCONT) }
	defer wake()
	starting := laptop.ibeji("run", "--detach", "--", "exec sleep 301").start()
	eventually(t, "it has passed the gate", func() bool { return strings.Contains(desktop.ibeji("trace", "--json").ok(), "sleep 301") })
	desktop.ibeji("mode", "prompt").ok()
	wake()
	starting.status()
	eventually(t, "no job runs", func() bool { return !slices.ContainsFunc(list[api.Job](desktop, "ps", "desktop"), api.Job.Running) })
}

func TestKillReachesChildrenInSessionsOfTheirOwn(t *testing.T) {
	need(t, "perl")
	laptop, desktop := twins(t, api.BypassMode)
	const apart = `perl -MPOSIX -e '%s; setsid; $SIG{TERM} = IGNORE; open F, q(>%s); print F "$$\n"; close F; sleep 300'`
	id := laptop.detach("run", "--", fmt.Sprintf(apart+"; "+apart+"; true", "fork and exit", "daemon", "1", "child"))
	daemon, child := desktop.pidIn("daemon"), desktop.pidIn("child")
	defer syscall.Kill(daemon, syscall.SIGKILL) //nolint:errcheck // It is gone if the test has failed.
	laptop.ibeji("kill", id).ok()
	if awaitDeath(t, child); !alive(daemon) {
		t.Error("a daemon that had left the job was ended with it")
	}
}

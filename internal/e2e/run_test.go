package e2e

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"ibeji/internal/api"
)

func randomBytes(size int, seed byte) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return string(data)
}

// slowReader is still reading long after the command has exited.
type slowReader struct{ got bytes.Buffer }

func (s *slowReader) Write(data []byte) (int, error) {
	time.Sleep(time.Duration(len(data)) * 300 * time.Nanosecond)
	return s.got.Write(data)
}

func TestTrailingOutputSurvivesASlowReader(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	content := randomBytes(5<<20, 1)
	desktop.write("big", content)
	for _, p := range []*process{
		laptop.run("cat", "big"), laptop.ssh("desktop", "cat big"),
		laptop.ibeji("run", "-t", "--", "stty -opost; cat big"), laptop.ssh("-tt", "desktop", "stty -opost; cat big"),
	} {
		reader := &slowReader{}
		p.Stdout = reader
		if p.exits(0); reader.got.String() != content {
			t.Errorf("%s delivered %d bytes that differ from the %d sent", p.Args, reader.got.Len(), len(content))
		}
	}
}

func TestShortOutputIsNeverLost(t *testing.T) {
	laptop, _ := twins(t, api.BypassMode)
	for range 200 {
		for want, terminal := range map[string]*api.Terminal{"word\n": nil, "word\r\n": {}} {
			var got output
			_, err := api.Run.Stream(t.Context(), laptop.Client(), api.RunRequest{Command: []api.Raw{"echo", "word"}, Terminal: terminal}, api.Streams{Stdout: &got})
			if err != nil || got.String() != want {
				t.Fatalf("got %q and %v, want %q", got.String(), err, want)
			}
		}
	}
}

func TestBackgroundChildDoesNotHoldTheCall(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	const script = "sleep 300 & echo $! > child; echo word; exit 3"
	for _, p := range []*process{laptop.run(script), laptop.ssh("desktop", script)} {
		p.exits(3).prints("word\n")
		child := desktop.pidIn("child")
		if !alive(child) {
			t.Error("the child was not left to run")
		}
		_ = syscall.Kill(child, syscall.SIGKILL)
	}
	// Nor does one that never stops printing.
	laptop.run("yes >&2 & echo word").exits(0).prints("word\n")
}

func TestInput(t *testing.T) {
	laptop, _ := twins(t, api.BypassMode)
	need(t, "shasum")
	data := randomBytes(5<<20, 2)
	want := fmt.Sprintf("%x  -\n", sha256.Sum256([]byte(data)))
	laptop.run("shasum", "-a", "256").input(data).prints(want).exits(0)
	laptop.ssh("desktop", "shasum -a 256").input(data).prints(want).exits(0)
	laptop.run("cat").input(data).prints(data)
	laptop.run("cat").prints("").exits(0)
	laptop.ibeji("run", "-t", "--", "wc", "-c").input("no newline").exits(0).shows(`^\s*10\r\n$`)
	laptop.run("head", "-c", "3").input(data).prints(data[:3]).exits(0)

	for _, p := range []*process{laptop.run("true"), laptop.ssh("desktop", "true")} {
		p.openInput()
		p.exits(0)
	}
}

func TestInputThatIsCutOffIsNoEndOfFile(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	const script = `(trap '' HUP TERM; sh -c 'echo $PPID' > pid; cat; touch acted); true`
	for _, p := range []*process{laptop.run(script), laptop.ssh("desktop", script)} {
		_, _ = p.openInput().WriteString("half")
		p.shows("half")
		p.signal(syscall.SIGKILL)
		awaitDeath(t, desktop.pidIn("pid"))
		if desktop.has("acted") {
			t.Fatalf("%s: the job acted on half its input", p.Args)
		}
	}
}

func TestCrashIsNoEndOfFile(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	scripts := []string{"echo $$ > pid0; cat; touch acted", "echo $$ > pid1; cat; touch acted"}
	for _, p := range []*process{laptop.run(scripts[0]), laptop.ssh("desktop", scripts[1])} {
		_, _ = p.openInput().WriteString("half")
		p.shows("half")
	}
	check(t, desktop.Process().Kill())
	_ = desktop.Stop()
	awaitDeath(t, desktop.pidIn("pid0"))
	if awaitDeath(t, desktop.pidIn("pid1")); desktop.has("acted") {
		t.Error("a job acted on half its input")
	}
}

func TestInterruptedPipelineIsNoEndOfFile(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	for range 30 {
		job := laptop.sh(`sh -c 'echo half; exec sleep 300' | ibeji run -- 'cat && touch acted'`)
		job.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		job.shows("half")
		check(t, syscall.Kill(-job.Process.Pid, syscall.SIGINT))
		if job.exits(130); desktop.has("acted") {
			t.Fatal("the job acted on half its input")
		}
	}
}

func TestInterruptStopsALoopAndAStubbornJob(t *testing.T) {
	need(t, "bash")
	laptop, _ := twins(t, api.BypassMode)
	loop := laptop.command("bash", "-c", "for i in 1 2; do ibeji run -- '"+lingering+"'; echo next; done").onTerminal(80, 24)
	loop.shows("begun")
	loop.types("\x03")
	loop.exits(130)

	stubborn := laptop.run(`trap 'echo heard $((n += 1))' INT; echo heard 0; while :; do sleep 0.05; done`)
	for _, heard := range "012" {
		stubborn.shows("heard " + string(heard))
		stubborn.signal(syscall.SIGINT)
	}
	stubborn.exits(130)
}

func TestTimeoutSparesOutputThatIsReadSlowly(t *testing.T) {
	laptop, _ := twins(t, api.BypassMode)
	laptop.run("true").ok()
	laptop.sh("ibeji run --timeout 3s -- head -c 1000000 /dev/zero | (sleep 8; wc -c)").shows(`\b1000000\n`)
}

func TestExitStatus(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	for _, status := range []int{0, 7, 255} {
		laptop.run(fmt.Sprint("exit ", status)).exits(status)
		laptop.ssh("desktop", fmt.Sprint("exit ", status)).exits(status)
	}
	laptop.run("no-such-program").exits(127)
	laptop.run("no-such-program", "x").exits(127).shows("no-such-program: command not found")
	laptop.ssh("desktop", "no-such-program").exits(127)
	laptop.run("kill -TERM $$").exits(143)
	laptop.ssh("-v", "desktop", "kill -TERM $$").exits(255).shows("exit-signal")

	check(t, os.Chmod(desktop.write("plain", "echo hi"), 0o644))
	laptop.run("./plain", "x").exits(126).shows("permission denied")
	desktop.write("bare", `echo "$1"`)
	laptop.run("./bare", "no #! line").prints("no #! line\n")
	desktop.write("crlf", "#!/bin/sh\r\necho hi\r\n")
	laptop.run("./crlf", "x").exits(127).shows("CRLF")

	streams := laptop.run("echo out; echo err >&2").prints("out\n")
	if got := streams.stderr.String(); got != "err\n" {
		t.Errorf("stderr was %q", got)
	}
}

func TestLostLinkIsNeverSuccess(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	job := laptop.run("echo $$ > pid; exec sleep 300").start()
	pid := desktop.pidIn("pid")
	desktop.pinPort()
	check(t, desktop.Process().Kill())
	_ = desktop.Stop()
	job.shows("the link is lost")
	laptop.run("true").fails(api.Unreachable).shows("desktop")
	desktop.up()
	job.fails(api.Unreachable).shows("outcome is unknown")
	// The new daemon ends what the old one left.
	awaitDeath(t, pid)
}

func TestRunGivesUpOnALinkThatStaysDown(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	job := laptop.run("echo $IBEJI_JOB; " + gated("begun", "go") + "echo ended; exit 5")
	id := strings.Fields(job.shows(`\w+\nbegun`))[0]
	check(t, desktop.Process().Signal(syscall.SIGSTOP))
	job.shows("the link is lost")
	job.fails(api.Unreachable).shows("ibeji attach " + id)
	check(t, desktop.Process().Signal(syscall.SIGCONT))
	desktop.write("go", "")
	laptop.awaitStatus(api.Live)
	laptop.ibeji("attach", id).exits(5).prints(id + "\nbegun\nended\n")
}

func TestArgumentsArriveExactly(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	desktop.write("a folder/caf\xe9/x", "")
	args := []string{"two words", `"double"`, "it's", "$HOME", "line\nbreak", "", "*", "-t", "--", "caf\xe9", `back\slash`, strings.Repeat("x", 100_000)}
	command := append([]string{"run", "--cwd", laptop.path("a folder/caf\xe9"), "--", "sh", "-c", `printf '[%s]' "$PWD" "$@"`, "sh"}, args...)
	laptop.ibeji(command...).prints("[" + desktop.path("a folder/caf\xe9") + "][" + strings.Join(args, "][") + "]")
	// One word is a command line, and stock ssh joins its words into one.
	laptop.run("echo $((1 + 2)) | tr 3 4").prints("4\n")
	laptop.ssh("desktop", "printf", "'[%s]'", "two words").prints("[two][words]")
}

func TestWorkingFolder(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	desktop.write("code/atlas/x", "")
	laptop.write("code/atlas/x", "")
	for cwd, want := range map[string]string{
		"":                            desktop.Home,
		laptop.Home:                   desktop.Home,
		laptop.path("code/atlas"):     desktop.path("code/atlas"),
		"~/code":                      desktop.path("code"),
		"code/atlas/":                 desktop.path("code/atlas"),
		"/usr":                        "/usr",
		"desktop:~/code":              desktop.path("code"),
		"desktop:":                    desktop.Home,
		"desktop:" + laptop.path("."): laptop.Home,
	} {
		laptop.ibeji("run", "--cwd", cwd, "--", "pwd").in(laptop.path("code")).prints(want + "\n")
	}
	laptop.ibeji("run", "--cwd", "missing", "--", "touch", desktop.path("ran")).fails(api.NotFound).shows("desktop has no folder .*/missing")
	laptop.ibeji("run", "desktop", "--cwd", "other:x", "--", "true").fails(api.Usage)
	laptop.ibeji("run", "other", "--", "true").fails(api.NotPaired)
	if desktop.has("ran") {
		t.Error("the command ran without its folder")
	}
}

func TestVariables(t *testing.T) {
	laptop, _ := twins(t, api.BypassMode)
	laptop.ibeji("run", "-e", "A=1,2=3", "-e", "EMPTY=", "-e", "PASSED", "--", `echo "$A|${EMPTY-unset}|$PASSED|$KEPT"`).
		env("PASSED=on", "KEPT=here").prints("1,2=3||on|\n")
	laptop.ibeji("run", "-e", "UNSET", "--", "true").fails(api.Usage)
}

func TestTimeoutEndsTheWholeFamily(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	laptop.run("true").ok()
	laptop.ibeji("run", "--timeout", "3s", "--", `trap '' TERM; sleep 300 & echo $! > child; echo $$ > parent; echo begun; wait`).
		fails(api.Deadline).prints("begun\n")
	awaitDeath(t, desktop.pidIn("parent"))
	awaitDeath(t, desktop.pidIn("child"))
	laptop.ibeji("run", "--timeout", "1m", "--", "exit 4").exits(4)
}

func TestInterruptReachesTheGroup(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	desktop.write("inner", `trap 'echo inner heard; exit' INT; echo ready; while :; do sleep 0.05; done`)
	job := laptop.run(`trap 'echo outer heard; exit 9' INT; sh inner`).onTerminal(80, 24)
	job.shows("ready")
	job.types("\x03")
	job.exits(9).shows(`inner heard\s+outer heard`)

	// Input that nobody reads must not stand in the signal's way.
	flooded := laptop.run("echo ready; exec sleep 300")
	input := flooded.openInput()
	flooded.shows("ready")
	_, err := input.WriteString(strings.Repeat("x", 1<<20))
	check(t, err)
	flooded.signal(syscall.SIGINT)
	flooded.exits(130)
}

func TestReaderThatQuitsEndsTheJob(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	need(t, "ssh")
	for _, client := range []string{"ibeji run --", "ssh -F " + laptop.sshConfig() + " desktop"} {
		p := laptop.sh(client + ` 'echo $$ > pid; exec yes' | head -n 1`).prints("y\n")
		awaitDeath(t, desktop.pidIn("pid"))
		if got := p.stderr.String(); strings.Contains(got, "ibeji") {
			t.Errorf("%s complained: %s", client, got)
		}
	}
}

func TestManyCommandsAtOnce(t *testing.T) {
	laptop, _ := twins(t, api.BypassMode)
	failures := make(chan error)
	for i := range 100 {
		go func() {
			var got output
			data := randomBytes(100_000, byte(i))
			request := api.RunRequest{Command: []api.Raw{"cat"}, Input: api.PipedInput}
			_, err := api.Run.Stream(t.Context(), laptop.Client(), request, api.Streams{Input: strings.NewReader(data), Stdout: &got})
			if err == nil && got.String() != data {
				err = io.ErrShortWrite
			}
			failures <- err
		}()
	}
	for range 100 {
		if err := <-failures; err != nil {
			t.Error(err)
		}
	}
}

func TestBothDirectionsAndSelf(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	laptop.ibeji("mode", "bypass").prints("bypass\n")
	desktop.run("pwd").prints(laptop.Home + "\n")
	desktop.ibeji("run", "desktop", "--", "pwd").prints(desktop.Home + "\n")
}

func TestANewcomersSlipsAreExplained(t *testing.T) {
	laptop, _ := shared(t, 1)
	for _, command := range [][]string{{"CI=1", "make"}, {"make test", "|", "tail"}, {"source", "env.sh"}} {
		laptop.run(command...).exits(127).shows("quote all of it as one word")
	}
	laptop.ibeji("status").fails(api.Usage).shows("did you mean .*devices")
	laptop.ibeji("approve").fails(api.Usage).shows("an argument is missing")
	laptop.ibeji("access", "set", "desktop").fails(api.Usage).shows("one argument is not enough")
	laptop.ibeji("ps", "a", "b").fails(api.Usage).shows("does not take 2 arguments")
	laptop.space("add", "x", "--merge", "--replace").fails(api.Usage).shows("--merge and --replace cannot")
	laptop.ibeji("run", "--help").shows("--detach +start it")
	laptop.ibeji("help", "space", "add").shows("--mirror +sync one way")
	laptop.space("status").shows("atlas")
	laptop.ibeji("cat", "desktop:file0").in(laptop.path("atlas")).fails(api.NotFound).shows("starts from home")

	for folder, explained := range map[string]bool{"atlas": false, "other": true} {
		laptop.write(folder+"/.git/HEAD", "")
		failed := laptop.run("exit 3").in(laptop.path(folder)).onTerminal(120, 24).exits(3)
		if explained {
			failed.shows("ran in the twin's home")
		} else if strings.Contains(failed.printed(), "no space") {
			t.Errorf("in a space it printed %q", failed.printed())
		}
	}
}

func TestACommandForThisMachineStartsWhereYouStand(t *testing.T) {
	laptop, desktop := shared(t, 1)
	laptop.write("atlas/inner/file", "")
	for cwd, want := range map[string]string{"": "atlas", "inner": "atlas/inner", "~/atlas/inner": "atlas/inner"} {
		laptop.ibeji("run", "laptop", "--cwd", cwd, "--", "pwd").in(laptop.path("atlas")).prints(laptop.path(want) + "\n")
	}
	desktop.down()
	laptop.ibeji("shell", "laptop", "--detach", "--", "echo $$ >pid").in(laptop.path("atlas")).ok()
	laptop.pidIn("atlas/pid")
}

func TestRunSaysThatItsJobOutlivesTheDaemonHere(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	job := laptop.run("echo $IBEJI_JOB; " + gated("begun", "go") + "exit 5")
	id := strings.Fields(job.shows(`\w+\nbegun`))[0]
	laptop.down()
	job.fails(api.Unreachable).shows("ibeji attach " + id)
	desktop.write("go", "")
	laptop.up().awaitStatus(api.Live)
	laptop.ibeji("attach", id).exits(5)
}

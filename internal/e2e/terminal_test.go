package e2e

import (
	"os"
	"reflect"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/crypto/ssh"

	"ibeji/internal/api"
	"ibeji/internal/host"
)

func TestTerminalModesAndSizes(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	session, err := laptop.dialAsTwin(desktop).NewSession()
	check(t, err)
	var screen output
	session.Stdout = &screen
	keys, err := session.StdinPipe()
	check(t, err)
	check(t, session.RequestPty("vt220", 40, 100, ssh.TerminalModes{ssh.ECHO: 0, ssh.VERASE: 8}))
	check(t, session.Start(`echo $TERM; stty size; stty -a | grep -o -e ' -echo ' -e ' erase = ^H'; echo go; read x; while [ "$(stty size)" = "40 100" ]; do sleep 0.02; done; stty size; stty -opost; printf '\n'`))
	const first = "vt220\r\n40 100\r\n"
	eventually(t, "the first half is printed", func() bool { return len(screen.String()) == len(first+" -echo \r\n erase = ^H\r\ngo\r\n") })
	before := screen.String()
	if before[:len(first)] != first {
		t.Fatalf("the terminal was %q", before)
	}
	check(t, session.WindowChange(50, 132))
	_, err = keys.Write([]byte("not echoed\n"))
	check(t, err)
	check(t, session.Wait())
	if got := screen.String()[len(before):]; got != "50 132\r\n\n" {
		t.Errorf("after the resize came %q", got)
	}
}

func TestSignalsOverSSH(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	session, err := laptop.dialAsTwin(desktop).NewSession()
	check(t, err)
	var screen output
	session.Stdout = &screen
	check(t, session.Start("echo ready; exec sleep 300"))
	eventually(t, "the job runs", func() bool { return screen.String() != "" })
	check(t, session.Signal(ssh.SIGUSR1))
	if exit, ok := session.Wait().(*ssh.ExitError); !ok || exit.Signal() != "USR1" {
		t.Errorf("the session ended with %v", exit)
	}
}

func TestRunWithATerminal(t *testing.T) {
	laptop, _ := twins(t, api.BypassMode)
	// The shell around it keeps the terminal open, so that its modes can be read afterwards.
	job := laptop.sh(`echo before; read x; ibeji run -t -- 'trap "stty size" WINCH; trap "exit 5" INT; echo $TERM; stty size; while :; do sleep 0.05; done'; echo status $?; read x`).onTerminal(100, 40)
	job.shows("before")
	cooked := host.TerminalModes(int(job.terminal.Fd()))
	job.types("\n")
	job.shows(`xterm-256color\r\n40 100\r\n`)
	check(t, pty.Setsize(job.terminal, &pty.Winsize{Cols: 90, Rows: 30}))
	job.shows(`30 90\r\n`)
	job.types("\x03")
	job.shows("status 5")
	if after := host.TerminalModes(int(job.terminal.Fd())); !reflect.DeepEqual(after, cooked) {
		t.Errorf("the terminal was left as %v, not %v", after, cooked)
	}
	job.types("\n")
}

func TestInteractiveShellOverStockSSH(t *testing.T) {
	laptop, desktop := twins(t, api.PromptMode, func(m *machine) { m.write(".profile", "echo welcome; PS1='there> '") })
	shell := laptop.ssh("desktop").onTerminal(80, 24)
	prompt := desktop.prompt()
	desktop.ibeji("approvals").shows(`laptop \(through ssh\) wants to open a shell(?s:.*)a full shell`)
	desktop.ibeji("approve", prompt.ID, "--always").fails(api.Usage)
	desktop.ibeji("approve", prompt.ID).ok()
	shell.shows("welcome\r\nthere> ")
	shell.types("echo $((6 * 7)); exit 3\r")
	shell.exits(3).shows("42")
}

func TestShellWithoutATerminalIsQuiet(t *testing.T) {
	laptop, _ := twins(t, api.BypassMode, func(m *machine) { m.write(".profile", "echo welcome; export SET=yes") })
	laptop.ssh("-T", "desktop").input("echo $SET\n").prints("yes\n")
}

func TestHangUpReachesGrandchildren(t *testing.T) {
	need(t, "flock")
	laptop, desktop := twins(t, api.BypassMode)
	desktop.write("script", "sh -c 'flock lock sh -c \"echo locked; sleep 300\"; true'; true")
	lockIsFree := func() bool {
		lock, err := os.Open(desktop.path("lock"))
		check(t, err)
		defer lock.Close()
		return syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil
	}
	kill := func(p *process) { p.signal(syscall.SIGKILL) }
	for _, trial := range []struct {
		client *process
		end    func(*process)
	}{
		{laptop.ssh("-tt", "desktop", "sh script"), kill},
		{laptop.ssh("desktop", "sh script"), kill},
		{laptop.ibeji("run", "-t", "--", "sh", "script"), kill},
		// With job control, the holder is in a group of its own.
		{laptop.ibeji("run", "-t", "--", "sh", "-mc", "sh script & wait"), kill},
		{laptop.run("sh", "script"), func(p *process) { p.signal(syscall.SIGTERM) }},
		{laptop.ibeji("run", "-t", "--", "sh", "script"), func(p *process) { desktop.down(); p.fails(api.Unreachable).shows("desktop stopped") }},
	} {
		if trial.client.shows("locked"); lockIsFree() {
			t.Fatal("the lock was never held")
		}
		trial.end(trial.client)
		eventually(t, "the lock is free", lockIsFree)
	}
}

func TestHangUpSparesNohup(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	job := laptop.run(`nohup sh -c 'echo $$ > spared; exec sleep 300' >/dev/null 2>&1 & echo $$ > leader; wait`).start()
	spared := desktop.pidIn("spared")
	defer syscall.Kill(spared, syscall.SIGKILL) //nolint:errcheck // Only tidying.
	job.signal(syscall.SIGKILL)
	eventually(t, "the job has ended", func() bool { return len(list[api.Entry](desktop, "trace", "--errors")) > 0 })
	if alive(desktop.pidIn("leader")) || !alive(spared) {
		t.Error("the hang-up should end the job and spare what ran under nohup")
	}
}

func TestTerminalOutlastsTheJobsOwnDescriptors(t *testing.T) {
	laptop, _ := twins(t, api.BypassMode)
	job := laptop.ibeji("run", "-t", "--", `exec </dev/null >log 2>&1; for i in 1 2 3; do echo "password $i:" >/dev/tty; word=$(head -n 1 /dev/tty); done; exit $word`).onTerminal(80, 24)
	for _, round := range []string{"1", "2", "3"} {
		job.shows("password " + round)
		job.types(round + "\r")
	}
	job.exits(3)
}

func TestJobThatStopsItselfCanBeWoken(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	stopping := func(name string) string { return "echo $$ >" + name + "; echo begun; kill -STOP $$; exit 5" }
	awaitStop := func(job *process, name string) {
		job.shows("begun")
		eventually(t, "it has stopped", func() bool { return host.Stopped(desktop.pidIn(name)) })
	}
	shell := laptop.ibeji("shell", "--", stopping("shell")).onTerminal(80, 24)
	awaitStop(shell, "shell")
	shell.types("\r")
	shell.exits(5)

	plain := laptop.run(stopping("plain"))
	awaitStop(plain, "plain")
	plain.signal(syscall.SIGINT)
	plain.exits(130)
}

func TestViewerCanLeaveAProgramThatAsksForEscapedKeys(t *testing.T) {
	laptop, _ := twins(t, api.BypassMode)
	laptop.detach("shell", "--", `printf '\033[>4;2m\033[>11uready'; exec cat`)
	for _, keys := range []string{"\x1b[27;5;93~d", "\x1b[93;5ud", "\x1b[93;133u\x1b[93;133:3u\x1b[57442;1:3u\x1b[100u"} {
		viewer := laptop.ibeji("shell").onTerminal(80, 24)
		viewer.shows("ready")
		viewer.types(keys)
		viewer.exits(0).shows(`\x1b\[>4m\x1b\[<\d+u(?s:.*)the job goes on`)
	}
}

package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"ibeji/internal/api"
	"ibeji/internal/host"
	"ibeji/internal/scratch"
)

// patience bounds every wait. Nothing that passes comes near it.
const patience = 90 * time.Second

var binary string

func TestMain(m *testing.M) {
	folder, err := os.MkdirTemp("", "ibeji-bin-")
	if err != nil {
		panic(err)
	}
	binary = filepath.Join(folder, "ibeji")
	status := 1
	if os.Chmod(folder, 0o755) == nil && build(binary, "") == nil {
		status = m.Run()
	}
	os.RemoveAll(folder)
	os.Exit(status)
}

func build(path, release string) error {
	build := exec.Command("go", "build", "-o", path, "-ldflags", "-X ibeji/internal/api.release="+release)
	if racing() {
		build.Args = append(build.Args, "-race")
	}
	build.Args, build.Stderr = append(build.Args, "ibeji"), os.Stderr
	return build.Run()
}

// racing reports whether the race detector is on.
func racing() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// newer is the same program as release 99.
var newer = sync.OnceValues(func() (string, error) {
	path := filepath.Join(filepath.Dir(binary), "99", "ibeji")
	return path, build(path, "99")
})

// lacking skips on a user's machine, and fails in CI.
func lacking(t *testing.T, what string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("this test needs %s", what)
	}
	t.Skipf("this test needs %s", what)
}

func need(t *testing.T, tools ...string) {
	t.Helper()
	for _, tool := range tools {
		if _, err := exec.LookPath(tool); err != nil {
			lacking(t, tool)
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for giveUp := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(giveUp) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// shortTempDir leaves room in a socket's path, which t.TempDir does not.
func shortTempDir(t *testing.T) string {
	t.Helper()
	root, err := os.MkdirTemp("", "ib")
	check(t, err)
	t.Cleanup(func() { os.RemoveAll(root) })
	root, err = filepath.EvalSymlinks(root)
	check(t, err)
	return root
}

type machine struct {
	*scratch.Machine
	t *testing.T
}

// newMachine makes a machine whose daemon has not started.
func newMachine(t *testing.T, name string) *machine {
	t.Helper()
	made, err := scratch.New(shortTempDir(t), name, binary)
	check(t, err)
	made.Env = append(made.Env, "GORACE=atexit_sleep_ms=0", "PATH="+filepath.Dir(binary)+":"+os.Getenv("PATH"))
	m := &machine{made, t}
	t.Cleanup(func() {
		if err := m.Stop(); err != nil {
			t.Errorf("the daemon of %s did not end cleanly: %v", name, err)
		}
		if m.Dir().Locked() {
			check(t, m.Command(context.Background(), "ibeji", "daemon", "--stop").Run())
		}
		if t.Failed() || strings.Contains(m.Log(), "panic") {
			t.Errorf("log of %s:\n%s", name, m.Log())
		}
	})
	return m
}

func (m *machine) up() *machine {
	m.t.Helper()
	check(m.t, m.Start(m.t.Context()))
	return m
}

// pinPort makes the daemon come back where it now listens.
func (m *machine) pinPort() {
	m.t.Helper()
	check(m.t, m.Configure(m.address(), false))
}

func (m *machine) down() {
	m.t.Helper()
	m.pinPort()
	check(m.t, m.Stop())
}

func (m *machine) address() string {
	m.t.Helper()
	status, err := api.Status.Call(m.t.Context(), m.Client(), api.None{})
	check(m.t, err)
	return status.Addresses[0]
}

// awaitDaemon waits until one answers that is as wanted.
func (m *machine) awaitDaemon(wanted func(api.Daemon) bool) (daemon api.Daemon) {
	m.t.Helper()
	eventually(m.t, "the daemon is the one wanted", func() bool {
		daemon, _ = api.Status.Call(m.t.Context(), m.Client(), api.None{})
		return daemon.PID != 0 && wanted(daemon)
	})
	return daemon
}

// twins returns a laptop in prompt mode, and a desktop in the mode given.
func twins(t *testing.T, mode api.Mode, prepareDesktop ...func(*machine)) (laptop, desktop *machine) {
	t.Helper()
	t.Parallel()
	laptop, desktop = newMachine(t, "laptop"), newMachine(t, "desktop")
	for _, prepare := range prepareDesktop {
		prepare(desktop)
	}
	pairUp(laptop.up(), desktop.up(), mode)
	return laptop, desktop
}

func pairUp(laptop, desktop *machine, mode api.Mode) {
	laptop.t.Helper()
	_, err := scratch.Pair(laptop.t.Context(), scratch.Side{Machine: laptop.Machine}, scratch.Side{Machine: desktop.Machine, Mode: mode})
	check(laptop.t, err)
}

func (m *machine) path(name string) string { return filepath.Join(m.Home, name) }

func (m *machine) write(name, content string) string {
	m.t.Helper()
	check(m.t, os.MkdirAll(filepath.Dir(m.path(name)), 0o755))
	// A process forked meanwhile would hold the file open, and it could not be run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	check(m.t, os.WriteFile(m.path(name), []byte(content), 0o755))
	return m.path(name)
}

func (m *machine) read(name string) string {
	content, _ := os.ReadFile(m.path(name))
	return string(content)
}

func (m *machine) has(name string) bool {
	_, err := os.Lstat(m.path(name))
	return err == nil
}

// pidIn waits for a file to hold a process ID.
func (m *machine) pidIn(name string) (pid int) {
	m.t.Helper()
	eventually(m.t, name+" holds a pid", func() bool {
		pid, _ = strconv.Atoi(strings.TrimSpace(m.read(name)))
		return pid > 0
	})
	return pid
}

func alive(pid int) bool { return len(host.Lineage(pid)) > 0 }

func awaitDeath(t *testing.T, pid int) {
	t.Helper()
	eventually(t, fmt.Sprint("process ", pid, " is gone"), func() bool { return !alive(pid) })
}

func (m *machine) prompt() api.Approval {
	m.t.Helper()
	ctx, cancel := context.WithTimeout(m.t.Context(), patience)
	defer cancel()
	approval, err := m.AwaitPrompt(ctx)
	check(m.t, err)
	return approval
}

func (m *machine) awaitPrompts(count int) (approvals []api.Approval) {
	m.t.Helper()
	eventually(m.t, fmt.Sprint(count, " prompts wait"), func() bool {
		approvals = list[api.Approval](m, "approvals")
		return len(approvals) == count
	})
	return approvals
}

func (m *machine) awaitStatus(status api.LinkStatus) {
	m.t.Helper()
	eventually(m.t, "the twin is "+string(status), func() bool { return list[api.Device](m, "devices")[0].Status == status })
}

func list[Item any](m *machine, args ...string) (items []Item) {
	m.t.Helper()
	check(m.t, json.Unmarshal([]byte(m.ibeji(append(args, "--json")...).ok()), &items))
	return items
}

// process is a command on a machine. It starts when it is first waited for.
type process struct {
	*exec.Cmd
	t              *testing.T
	stdout, stderr output
	terminal       *os.File
	finished       chan struct{}
}

type output struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.data.Write(data)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.data.String()
}

func (m *machine) command(program string, args ...string) *process {
	p := &process{Cmd: m.Command(m.t.Context(), program, args...), t: m.t}
	p.Stdout, p.Stderr, p.WaitDelay = &p.stdout, &p.stderr, 5*time.Second
	return p
}

func (m *machine) ibeji(args ...string) *process { return m.command("ibeji", args...) }
func (m *machine) sh(line string) *process       { return m.command("sh", "-c", line) }

func (m *machine) run(command ...string) *process {
	return m.ibeji(append([]string{"run", "--"}, command...)...)
}

func (m *machine) sshConfig() string { return m.Dir().Path("ssh", "config") }

func (m *machine) ssh(args ...string) *process {
	m.t.Helper()
	need(m.t, "ssh")
	return m.command("ssh", append([]string{"-F", m.sshConfig()}, args...)...)
}

func (p *process) env(pairs ...string) *process {
	p.Env = append(p.Env, pairs...)
	return p
}

func (p *process) in(dir string) *process {
	p.Dir = dir
	return p
}

func (p *process) input(data string) *process {
	p.Stdin = strings.NewReader(data)
	return p
}

// openInput gives the process a pipe that stays open until the test closes it.
func (p *process) openInput() *os.File {
	reading, writing, err := os.Pipe()
	check(p.t, err)
	p.t.Cleanup(func() { reading.Close(); writing.Close() })
	p.Stdin = reading
	return writing
}

func (p *process) start() *process {
	p.t.Helper()
	if p.finished == nil {
		check(p.t, p.Start())
		p.watch(func() {})
	}
	return p
}

func (p *process) watch(first func()) {
	p.finished = make(chan struct{})
	go func() {
		defer close(p.finished)
		first()
		_ = p.Wait()
	}()
	p.t.Cleanup(func() { <-p.finished })
}

// onTerminal starts the process on a terminal, whose screen is its stdout.
func (p *process) onTerminal(columns, rows uint16) *process {
	p.t.Helper()
	p.Stdout, p.Stderr = nil, nil
	var err error
	p.terminal, err = pty.StartWithSize(p.env("TERM=xterm-256color").Cmd, &pty.Winsize{Cols: columns, Rows: rows})
	check(p.t, err)
	p.t.Cleanup(func() { p.terminal.Close() })
	p.watch(func() { _, _ = io.Copy(&p.stdout, p.terminal) })
	return p
}

func (p *process) types(keys string) {
	p.t.Helper()
	_, err := p.terminal.WriteString(keys)
	check(p.t, err)
}

// shows waits for the pattern in what the process printed, and returns the match.
func (p *process) shows(pattern string) (match string) {
	p.t.Helper()
	p.start()
	for giveUp := time.Now().Add(patience); ; time.Sleep(5 * time.Millisecond) {
		over := !p.running() || time.Now().After(giveUp)
		if match = regexp.MustCompile(pattern).FindString(p.stdout.String() + p.stderr.String()); match != "" {
			return match
		} else if over {
			p.t.Fatalf("%s never showed %q:\n%s", p.Args, pattern, p.printed())
		}
	}
}

func (p *process) running() bool {
	select {
	case <-p.finished:
		return false
	default:
		return true
	}
}

func (p *process) printed() string {
	return fmt.Sprintf("stdout: %.2000q\nstderr: %.2000s", p.stdout.String(), p.stderr.String())
}

func (p *process) signal(signal syscall.Signal) { check(p.t, p.Process.Signal(signal)) }

func (p *process) status() int {
	p.t.Helper()
	select {
	case <-p.start().finished:
	case <-time.After(patience):
		p.t.Fatalf("%s did not end:\n%s", p.Args, p.printed())
	}
	if status := p.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal())
	}
	return p.ProcessState.ExitCode()
}

func (p *process) exits(want int) *process {
	p.t.Helper()
	if got := p.status(); got != want {
		p.t.Fatalf("%.200s exited %d, not %d:\n%s", p.Args, got, want, p.printed())
	}
	return p
}

// ok returns the stdout of a process that succeeds.
func (p *process) ok() string {
	p.t.Helper()
	return p.exits(0).stdout.String()
}

func (p *process) prints(want string) *process {
	p.t.Helper()
	if p.status(); p.stdout.String() != want {
		p.t.Fatalf("%.200s did not print %.2000q:\n%s", p.Args, want, p.printed())
	}
	return p
}

// fails expects a failure of ibeji's own: its status, its code and a hint.
func (p *process) fails(code api.Code) *process {
	p.t.Helper()
	p.exits(code.ExitStatus()).shows(`ibeji: ` + string(code) + `: .+\r?\n.+\n`)
	return p
}

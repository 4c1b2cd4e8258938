// Package scratch runs throwaway machines, each a real daemon with a home folder
// of its own, for the demo, the tests and the benchmarks.
package scratch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"ibeji/internal/api"
	"ibeji/internal/state"
)

const startTime = 30 * time.Second

// Machine is one scratch machine. Its fields may change while it is stopped.
type Machine struct {
	Name, Home string
	// Binary is ibeji's path.
	Binary string
	// Env is the whole environment of its processes.
	Env []string
	// Enter, if set, is put before every command, as to enter a network namespace.
	Enter []string
	// Notify lets the next Configure leave the desktop's dialogs on.
	Notify bool

	daemon *exec.Cmd
	exited chan error
	log    bytes.Buffer
}

// New makes a machine's home under root. It is set to stay on loopback.
func New(root, name, binary string) (*Machine, error) {
	m := &Machine{Name: name, Home: filepath.Join(root, name), Binary: binary}
	m.Env = []string{"HOME=" + m.Home, "IBEJI_HOME=" + string(m.Dir()), "SHELL=/bin/sh", "PATH=" + os.Getenv("PATH")}
	if err := os.MkdirAll(string(m.Dir()), 0o700); err != nil {
		return nil, err
	}
	return m, m.Configure("127.0.0.1:0", false)
}

// Dir is the machine's state folder.
func (m *Machine) Dir() state.Dir { return state.Dir(filepath.Join(m.Home, ".ibeji")) }

// Configure writes the settings, which also bind a daemon that starts by itself.
func (m *Machine) Configure(listen string, mdns bool) error {
	return os.WriteFile(m.Dir().Path("config.toml"), fmt.Appendf(nil, "name = %q\nlisten = %q\nmdns = %t\nnotify = %t\n", m.Name, listen, mdns, m.Notify), 0o600)
}

// Command returns a command that runs on the machine. "ibeji" means Binary.
func (m *Machine) Command(ctx context.Context, program string, args ...string) *exec.Cmd {
	if program == "ibeji" {
		program = m.Binary
	}
	words := slices.Concat(m.Enter, []string{program}, args)
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Dir, cmd.Env = m.Home, slices.Clone(m.Env)
	return cmd
}

// Client calls the machine's daemon.
func (m *Machine) Client() api.Client { return api.Client{Socket: m.Dir().APISocket(), Via: "api"} }

// Start starts the daemon, and returns once it answers.
func (m *Machine) Start(ctx context.Context) error {
	daemon, exited := m.Command(context.WithoutCancel(ctx), "ibeji", "daemon"), make(chan error, 1)
	daemon.Stderr = &m.log
	if err := daemon.Start(); err != nil {
		return err
	}
	go func() { exited <- daemon.Wait() }()
	m.daemon, m.exited = daemon, exited
	for giveUp := time.After(startTime); !m.Client().Answers(); {
		select {
		case how := <-exited:
			m.daemon = nil
			return fmt.Errorf("the daemon of %s ended (%v): %s", m.Name, how, m.Log())
		case <-giveUp:
			return fmt.Errorf("the daemon of %s does not answer", m.Name)
		case <-time.After(2 * time.Millisecond):
		}
	}
	return nil
}

// LimitWatches gives the machine's processes a user namespace of their own, with
// this many inotify watches. The limit of the real machine stays as it is.
func (m *Machine) LimitWatches(watches int) error {
	script := fmt.Sprintf(`echo %d > /proc/sys/user/max_inotify_watches && exec "$@"`, watches)
	enter := []string{"unshare", "--user", "--map-root-user", "sh", "-c", script, "sh"}
	m.Enter = append(m.Enter, enter...)
	return exec.Command(enter[0], append(enter[1:], "true")...).Run()
}

// Process is the running daemon.
func (m *Machine) Process() *os.Process { return m.daemon.Process }

// Stop ends the daemon, if it is running, and says if it did not end cleanly.
func (m *Machine) Stop() error {
	if m.daemon == nil {
		return nil
	}
	process := m.Process()
	m.daemon = nil
	_ = process.Signal(syscall.SIGTERM)
	_ = process.Signal(syscall.SIGCONT)
	defer time.AfterFunc(startTime, func() { _ = process.Kill() }).Stop()
	return <-m.exited
}

// Log is what the daemon printed. Read it only while the daemon is stopped.
func (m *Machine) Log() string { return m.log.String() }

// Side is one machine's part in a pairing.
type Side struct {
	*Machine
	Mode api.Mode
}

// Pair takes two machines through the real exchange, and does the people's part:
// it confirms if both show the same digits, which it returns.
func Pair(ctx context.Context, dialler, listener Side) (digits string, err error) {
	status, err := api.Status.Call(ctx, listener.Client(), api.None{})
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, startTime)
	defer cancel()
	shown := [2]chan string{make(chan string, 1), make(chan string, 1)}
	pairAs := func(i int, side Side, target string) error {
		controls := api.NewMailbox()
		_, err := api.Pair.Stream(ctx, side.Client(), api.PairRequest{Target: target, Mode: side.Mode}, api.Streams{
			Controls: controls,
			Event: api.OnEvent(func(event api.PairEvent) error {
				if event.Digits == "" {
					return errors.New("the other machine left the pairing")
				}
				shown[i] <- event.Digits
				select {
				case other := <-shown[1-i]:
					controls.Post(api.PairAnswer{Digits: event.Digits, Match: other == event.Digits})
				case <-ctx.Done():
				}
				if i == 0 {
					digits = event.Digits
				}
				return nil
			}),
		})
		if err != nil {
			cancel()
		}
		return err
	}
	listened := make(chan error, 1)
	go func() { listened <- pairAs(1, listener, "") }()
	err = errors.Join(pairAs(0, dialler, status.Addresses[0]), <-listened)
	return digits, err
}

// AwaitPrompt returns the oldest prompt on the machine, once there is one.
func (m *Machine) AwaitPrompt(ctx context.Context) (prompt api.Approval, err error) {
	found := errors.New("found")
	_, err = api.Events.Stream(ctx, m.Client(), api.None{}, api.Streams{Event: api.OnEvent(func(api.Event) error {
		waiting, err := api.Approvals.Call(ctx, m.Client(), api.None{})
		if len(waiting) > 0 {
			prompt, err = waiting[0], found
		}
		return err
	})})
	if errors.Is(err, found) {
		err = nil
	}
	return prompt, err
}

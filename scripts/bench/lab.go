package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"ibeji/internal/api"
	"ibeji/internal/host"
	"ibeji/internal/scratch"
)

// setting is what a lab is made from.
type setting struct {
	// binary is ibeji, and inputs the folder that keeps them.
	binary, inputs string
	// patience is how long a row goes on taking samples.
	patience time.Duration
	// delay, if set, is how long the link takes each way.
	delay time.Duration
}

// lab is two paired machines, with OpenSSH running beside ibeji on each.
type lab struct {
	setting
	root            string
	network         *scratch.Network
	laptop, desktop *scratch.Machine
	cleanups        []func()
}

func (s setting) inLab(ctx context.Context, measure measurement) (result, error) {
	l := &lab{setting: s}
	defer func() {
		for _, cleanup := range slices.Backward(l.cleanups) {
			cleanup()
		}
	}()
	if err := l.setUp(ctx); err != nil {
		return result{}, err
	}
	return measure(ctx, l)
}

func (l *lab) afterwards(cleanup func()) { l.cleanups = append(l.cleanups, cleanup) }

func (l *lab) setUp(ctx context.Context) (err error) {
	if l.root, err = os.MkdirTemp("", "ibeji-bench-"); err != nil {
		return err
	}
	l.afterwards(func() { os.RemoveAll(l.root) })
	l.network, err = scratch.NewNetwork()
	l.afterwards(l.network.Close)
	if err == nil && l.delay > 0 {
		err = l.startRelay(ctx)
	}
	if err != nil {
		return err
	}
	if l.laptop, err = l.startMachine(ctx, "laptop", l.network.Ends[0]); err != nil {
		return err
	}
	if l.desktop, err = l.startMachine(ctx, "desktop", l.network.Ends[1]); err != nil {
		return err
	}
	if _, err := scratch.Pair(ctx, scratch.Side{Machine: l.laptop}, scratch.Side{Machine: l.desktop, Mode: api.BypassMode}); err != nil {
		return err
	}
	return l.startOpenSSH(ctx)
}

func (l *lab) startMachine(ctx context.Context, name string, end scratch.End) (*scratch.Machine, error) {
	m, err := scratch.New(l.root, name, l.binary)
	if err != nil {
		return nil, err
	}
	// sshd takes the shell from the account, so ibeji is given the same one.
	os.Unsetenv("SHELL")
	m.Enter, m.Env = end.Enter(), append(m.Env, "SHELL="+host.CurrentAccount().Shell)
	l.afterwards(func() { _ = m.Stop() })
	if err := m.Configure(end.Address+":7749", true); err != nil {
		return nil, err
	}
	return m, m.Start(ctx)
}

// startOpenSSH gives it its best settings: a warm ControlMaster, AES-GCM, no PAM,
// and an empty profile.
func (l *lab) startOpenSSH(ctx context.Context) error {
	sshd, err := exec.LookPath("sshd")
	if err != nil {
		return err
	}
	key, address := l.path("key"), l.network.Ends[1].Address
	err = errors.Join(
		exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key).Run(),
		l.write("sshd_config", "ListenAddress %s\nHostKey %s\nAuthorizedKeysFile %[2]s.pub\nStrictModes no\nPidFile none\nSubsystem sftp internal-sftp\nSetEnv HOME=%s PATH=%s\n",
			address, key, l.desktop.Home, os.Getenv("PATH")),
		l.write("ssh_config", "HostName %s\nIdentityFile %s\nIdentitiesOnly yes\nCiphers aes128-gcm@openssh.com\nStrictHostKeyChecking accept-new\n"+
			"UserKnownHostsFile %s\nControlPath %s\nLogLevel error\nIgnoreUnknown ObscureKeystrokeTiming\nObscureKeystrokeTiming no\nConnectionAttempts 10\n", address, key, l.path("known_hosts"), l.path("master")),
	)
	if err != nil {
		return err
	}
	// sshd wants an account, and an empty folder at a path fixed when it was built.
	// `ip netns exec` gives it a view of its own, so these mounts are not the machine's.
	withFolder := `for d in /run /var; do mount -t tmpfs -o mode=755 none $d; done; mkdir /run/sshd /var/empty
		{ cat /etc/passwd; echo sshd:x:65533:65533::/var/empty:/bin/false; } >/run/passwd; mount --bind /run/passwd /etc/passwd; exec "$@"`
	err = errors.Join(
		l.background(l.desktop.Command(ctx, "sh", "-c", withFolder, "sh", sshd, "-D", "-f", l.path("sshd_config"), "-E", l.path("sshd.log"))),
		l.background(l.laptop.Command(ctx, "ssh", "-F", l.path("ssh_config"), "-MN", "desktop")),
	)
	if err != nil {
		return err
	}
	return until(ctx, "the ssh master", func() bool { return l.ssh(ctx, "true").Run() == nil })
}

// shape limits the cable to a rate, as tc spells one.
func (l *lab) shape(ctx context.Context, rate string) error {
	return l.shapeDevice(ctx, scratch.Device, rate)
}

func (l *lab) shapeDevice(ctx context.Context, device, rate string) error {
	return shell(ctx, `for end in "$1" "$2"; do tc -n "$end" qdisc add dev "$3" root tbf rate "$4" burst 256k latency 20ms || exit; done`,
		l.network.Ends[0].Namespace, l.network.Ends[1].Namespace, device, rate)
}

func (l *lab) path(name string) string { return filepath.Join(l.root, name) }

func (l *lab) write(name, format string, args ...any) error {
	return os.WriteFile(l.path(name), fmt.Appendf(nil, format, args...), 0o600)
}

func (l *lab) background(cmd *exec.Cmd) error {
	if err := cmd.Start(); err != nil {
		return err
	}
	l.afterwards(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		_ = cmd.Wait()
	})
	return nil
}

// client is a command on the laptop that needs only Unix sockets. It stays out of
// the namespace, since the time to enter would be counted for both sides.
func (l *lab) client(ctx context.Context, program string, args ...string) *exec.Cmd {
	outside := scratch.Machine{Home: l.laptop.Home, Binary: l.laptop.Binary, Env: l.laptop.Env}
	return outside.Command(ctx, program, args...)
}

// sshOptions go through the master or, by the ProxyCommand, nowhere.
func (l *lab) sshOptions() []string {
	return []string{"-F", l.path("ssh_config"), "-oProxyCommand=false"}
}

func (l *lab) ssh(ctx context.Context, command string) *exec.Cmd {
	return l.client(ctx, "ssh", append(l.sshOptions(), "desktop", command)...)
}

func until(ctx context.Context, what string, ready func() bool) error {
	for giveUp := time.Now().Add(2 * time.Minute); !ready(); time.Sleep(10 * time.Millisecond) {
		if ctx.Err() != nil || time.Now().After(giveUp) {
			return fmt.Errorf("gave up waiting for %s", what)
		}
	}
	return nil
}

func describeMachine() {
	for _, command := range []string{
		`echo "$(nproc) cores of$(grep -m1 'model name' /proc/cpuinfo | cut -d: -f2), $(uname -sr), $(df --output=fstype "${TMPDIR:-/tmp}" | tail -1)"`,
		"ssh -V", "rsync --version", "rg --version", "sshfs -V 2>&1 | grep SSHFS", "syncthing --version | cut -d' ' -f1,2",
	} {
		output, _ := exec.Command("sh", "-c", command).CombinedOutput()
		first, _, _ := strings.Cut(string(output), "\n")
		fmt.Println(first)
	}
}

package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"ibeji/internal/api"
)

const nobody = "65534"

// bootScript runs a user's own systemd, with mounts and a control group that nothing else sees or uses.
const bootScript = `set -e
mount -t tmpfs -o mode=755 none /run; mkdir -p /run/systemd/system /run/user/$1; chown $1 /run/user/$1
umount -R /sys/fs/cgroup 2>/dev/null || true; mount -t cgroup2 none /sys/fs/cgroup
group=/sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup)/ibeji-test-$$
mkdir $group; chown -R $1 $group
XDG_RUNTIME_DIR=/run/user/$1 sh -c 'echo $$ >$0/cgroup.procs; exec "$@"' $group setpriv --reuid $1 --regid $1 --clear-groups /lib/systemd/systemd --user &
echo booting
cat >/dev/null
kill $!; wait
while [ -d $group ]; do echo 1 >$group/cgroup.kill; find $group -depth -type d -delete 2>/dev/null || sleep 0.05; done`

// boot makes the machine a plain user's, with no IBEJI_HOME and a real service manager.
func (m *machine) boot() {
	if runtime.GOOS != "linux" || os.Geteuid() != 0 {
		lacking(m.t, "root on Linux, to run systemd as another user")
	}
	need(m.t, "/lib/systemd/systemd", "systemctl", "unshare", "nsenter", "setpriv")
	check(m.t, os.Chmod(filepath.Dir(m.Home), 0o755))
	m.command("chown", "-R", nobody, m.Home).ok()
	m.Env = slices.DeleteFunc(m.Env, func(pair string) bool { return strings.HasPrefix(pair, "IBEJI_HOME=") })
	init := &process{Cmd: m.Command(context.Background(), "unshare", "--mount", "sh", "-c", bootScript, "sh", nobody), t: m.t}
	init.Stdout, init.Stderr = &init.stdout, &init.stderr
	running := init.openInput()
	init.shows("booting")
	m.Enter = []string{"nsenter", "--mount", "--target", fmt.Sprint(init.Process.Pid), "--wd=" + m.Home, "setpriv", "--reuid", nobody, "--regid", nobody, "--clear-groups"}
	m.t.Cleanup(func() { running.Close() })
	eventually(m.t, "systemd runs", func() bool { return m.systemctl("is-active", "default.target").status() == 0 })
}

func (m *machine) systemctl(args ...string) *process {
	return m.command("systemctl", append([]string{"--user"}, args...)...).env("XDG_RUNTIME_DIR=/run/user/" + nobody)
}

// linkProgram points ~/bin/ibeji at a binary, as a package manager would, and has the machine use that.
func (m *machine) linkProgram(to string) {
	check(m.t, os.MkdirAll(m.path("bin"), 0o755))
	check(m.t, os.Symlink(to, m.path("bin/new")))
	check(m.t, os.Rename(m.path("bin/new"), m.path("bin/ibeji")))
	m.Binary, m.Env = m.path("bin/ibeji"), append(m.Env, "PATH="+m.path("bin")+":/usr/bin:/bin:/usr/sbin")
}

func isService(daemon api.Daemon) bool { return daemon.Service }

func TestServiceFromPairingToUninstall(t *testing.T) {
	t.Parallel()
	laptop, desktop := newMachine(t, "laptop").up(), newMachine(t, "desktop")
	desktop.linkProgram(binary)
	desktop.Env = append(desktop.Env, "SHELL=/bin/bash")
	for file, tool := range map[string]string{".profile": "brewed", ".bashrc": "managed"} {
		desktop.write(tool+"/"+tool, "#!/bin/sh\necho "+tool)
		desktop.write(file, "PATH=$HOME/"+tool+":$PATH\n")
	}
	desktop.write(".ssh/config", "Host mine\n")
	desktop.write(".cursor/mcp.json", `{"mcpServers": {"other": {}}}`)
	desktop.boot()
	// A daemon that systemd starts takes its shell from the account, and nobody has none.
	desktop.systemctl("set-environment", "SHELL=/bin/bash").ok()

	here := laptop.ibeji("pair", "--mode", "bypass").onTerminal(80, 24)
	there := desktop.ibeji("pair", laptop.address(), "--mode", "bypass").onTerminal(80, 24)
	for _, each := range []*process{here, there} {
		each.shows("same digits")
		each.types("y\n")
	}
	there.shows("Start ibeji at login")
	laptop.awaitStatus(api.Live)
	shell := laptop.job(laptop.detach("shell", "--", "cat"))
	there.types("\n")
	there.exits(0).shows(`installed .*ibeji.service(?s:.*)(log out|Lingering)`)
	first := desktop.awaitDaemon(isService)
	if unit := desktop.read(".config/systemd/user/ibeji.service"); !strings.Contains(unit, `"`+desktop.path("bin/ibeji")+`"`) {
		t.Errorf("the unit is %s", unit)
	}
	eventually(t, "both tools are found", func() bool {
		found := laptop.run("brewed; managed")
		return found.status() == 0 && found.stdout.String() == "brewed\nmanaged\n"
	})
	desktop.ibeji("doctor").exits(0).shows(`ok +service`)

	// Shells outlast a crash and a stop, and any command starts the service again.
	later := laptop.job(laptop.detach("shell", "--name", "later", "--", "cat"))
	check(t, syscall.Kill(first.PID, syscall.SIGKILL))
	desktop.awaitDaemon(func(daemon api.Daemon) bool { return daemon.Service && daemon.PID != first.PID })
	desktop.systemctl("stop", "ibeji").ok()
	desktop.ibeji("ps", "desktop").shows(shell.ID + ` +running(?s:.*)` + later.ID + ` +running`)
	desktop.systemctl("is-active", "ibeji").ok()

	desktop.systemctl("disable", "ibeji").ok()
	desktop.ibeji("doctor").exits(1).shows(`failed +service +.*will not start at login\s+→ run .ibeji install`)
	desktop.ibeji("doctor", "--fix").exits(0).shows(`fixed +service`)
	desktop.sh("sed -i s,bin/ibeji,gone, .config/systemd/user/ibeji.service").ok()
	desktop.ibeji("doctor").exits(1).shows(`failed +service +.*gone", which is not there`)
	desktop.ibeji("install").ok()

	laptop.awaitStatus(api.Live)
	laptop.share(2)
	desktop.ibeji("ssh-config", "--install").ok()
	desktop.ibeji("mcp", "install", "cursor").ok()
	desktop.ibeji("hooks", "install", "claude").ok()
	desktop.ibeji("uninstall", "--dry-run").exits(0).shows(`would remove the service(?s:.*)Include(?s:.*)MCP(?s:.*)hooks(?s:.*)job ` + shell.ID)
	desktop.systemctl("is-active", "ibeji").ok()
	desktop.ibeji("uninstall").exits(0).shows(later.ID + " of laptop goes on")
	desktop.holds(".ssh/config", "Host mine\n")
	desktop.holds(".cursor/mcp.json", `{"mcpServers": {"other": {}}}`)
	if desktop.Dir().Locked() || desktop.count(".config/systemd/user/default.target.wants") > 0 || !desktop.has(".ibeji/twin.json") || !alive(shell.PID) {
		t.Error("it removed too little, or too much")
	}
	desktop.ibeji("doctor").shows(`warning +service +it is not installed`)
	desktop.ibeji("daemon", "--stop").ok()
	desktop.ibeji("uninstall", "--delete-data").exits(0).shows("done: unpair")
	eventually(t, "the twin has unpaired too", func() bool { return len(list[api.Device](laptop, "devices")) == 0 })
	awaitDeath(t, shell.PID)
	if desktop.has(".ibeji") || desktop.count("atlas") != 2 {
		t.Errorf("the state has %d entries, and the space %d", desktop.count(".ibeji"), desktop.count("atlas"))
	}
}

func TestNoServiceForRootOrAnotherFolder(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "laptop")
	m.ibeji("install").fails(api.Usage).shows("IBEJI_HOME is set")
	if os.Geteuid() == 0 {
		m.ibeji("install").env("IBEJI_HOME=").fails(api.Usage).shows("never installed for root")
	}
	m.write(".ibeji/my notes", "kept")
	m.write(".cursor/mcp.json", `{"mcpServers": {"ibeji": {}}}`)
	m.ibeji("devices").ok()
	m.ibeji("uninstall", "--delete-data").ok()
	if m.has(".config") || m.count(".ibeji") != 1 || !strings.Contains(m.read(".cursor/mcp.json"), "ibeji") {
		t.Errorf("the state has %d entries, and the settings are %s", m.count(".ibeji"), m.read(".cursor/mcp.json"))
	}
}

func TestNewerBinaryTakesOver(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode, func(m *machine) { m.linkProgram(binary) })
	next, err := newer()
	check(t, err)
	shell := laptop.detach("shell", "--", "cat")
	viewer := laptop.ibeji("attach", shell).onTerminal(80, 24)
	build := laptop.run(gated("begun", "go") + "echo built")
	build.shows("begun")

	logged := func(words string) {
		eventually(t, "the log has "+words, func() bool { return strings.Contains(desktop.read(".ibeji/logs/daemon.log"), words) })
	}
	broken, _ := exec.LookPath("false")
	desktop.linkProgram(broken)
	logged("usable=false")
	desktop.linkProgram(next)
	logged("usable=true")
	desktop.ibeji("doctor").shows(`warning +daemon +the daemon is`)
	desktop.write("go", "")
	build.exits(0).prints("begun\nbuilt\n")
	if upgraded := desktop.awaitDaemon(func(daemon api.Daemon) bool { return daemon.Version == "99" }); upgraded.PID != desktop.Process().Pid {
		t.Errorf("it is now %+v", upgraded)
	}
	eventually(t, "the viewer is back", func() bool {
		viewer.types("#")
		return strings.Contains(viewer.stdout.String(), "#")
	})
	laptop.ibeji("doctor").shows(`warning +twin version +desktop has 99`)

	// From another path it takes over when it is asked to.
	laptop.Binary = next
	laptop.ibeji("doctor", "--fix").shows(`fixed +daemon +laptop, version 99`)
	eventually(t, "the shell is killed", func() bool { return laptop.ibeji("kill", shell).status() == 0 })
}

func TestUninstallNamesEachStepThatFailed(t *testing.T) {
	m := newMachine(t, "laptop")
	m.write(".ssh/config/in-the-way", "")
	m.write(".cursor/mcp.json/in-the-way", "")
	m.ibeji("uninstall").prints("").fails(api.Failed).shows("could not remove the Include line.*could not remove the MCP server")
}

func TestUninstallPassesOverALinkToNothing(t *testing.T) {
	m := newMachine(t, "laptop")
	check(t, os.Symlink(m.path("dotfiles/gone"), m.path(".claude.json")))
	m.ibeji("uninstall").prints("there is nothing to remove\n").exits(0)
}

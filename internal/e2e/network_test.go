package e2e

import (
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"ibeji/internal/api"
	"ibeji/internal/scratch"
)

// lan is two machines in network namespaces, with the default port and mDNS.
type lan struct {
	laptop, desktop *machine
	ends            [2]scratch.End
}

func newLAN(t *testing.T) lan {
	t.Helper()
	if runtime.GOOS != "linux" || os.Geteuid() != 0 {
		lacking(t, "root on Linux, for network namespaces")
	}
	need(t, "ip")
	t.Parallel()
	network, err := scratch.NewNetwork()
	t.Cleanup(network.Close)
	if err != nil {
		lacking(t, "network namespaces: "+err.Error())
	}
	l := lan{newMachine(t, "laptop"), newMachine(t, "desktop"), network.Ends}
	for i, m := range []*machine{l.laptop, l.desktop} {
		m.Enter = l.ends[i].Enter()
		m.write(".ibeji/config.toml", "name = '"+m.Name+"'\n")
	}
	return l
}

func pairedLAN(t *testing.T) lan {
	t.Helper()
	l := newLAN(t)
	pairUp(l.laptop.up(), l.desktop.up(), api.BypassMode)
	l.laptop.ibeji("mode", "bypass").ok()
	l.laptop.run("true").ok()
	return l
}

func (m *machine) firewall(rules string) {
	m.t.Helper()
	need(m.t, "nft")
	m.command("nft", "-f", "-").input("flush ruleset\ntable inet test { chain in { type filter hook input priority 0\n" + rules + "\n}\n}\n").ok()
}

func readdress(t *testing.T, end scratch.End, address string) {
	t.Helper()
	check(t, end.IP("addr flush dev "+scratch.Device))
	check(t, end.IP("addr add "+address+" dev "+scratch.Device))
}

func TestFirstDay(t *testing.T) {
	l := newLAN(t)
	need(t, "ssh", "go")
	laptop, desktop := l.laptop, l.desktop
	desktop.write(".profile", "export PATH='"+os.Getenv("PATH")+"' GOCACHE='"+goEnv(t, "GOCACHE")+"'")
	desktop.write("code/atlas/go.mod", "module atlas\n")
	desktop.write("code/atlas/atlas_test.go", "package atlas\nimport \"testing\"\nfunc TestAtlas(*testing.T) {}\n")

	// No daemon is running, and neither machine is told of the other.
	here, there := meet(laptop, desktop)
	confirm(t, here, there, "prompt")

	job := laptop.sh("ibeji run desktop --cwd ~/code/atlas -- go test ./...").start()
	job.shows("waiting")
	id := desktop.ibeji("approvals").shows(`^\w+`)
	desktop.ibeji("approve", id, "--for", "10m").ok()
	job.exits(0).shows(`ok\s+atlas`)

	laptop.ibeji("ssh-config", "--install").ok()
	laptop.command("ssh", "-F", laptop.path(".ssh/config"), "desktop", "uname", "-a").exits(0).shows("^Linux")
}

func TestPairingByName(t *testing.T) {
	l := newLAN(t)
	here, there := meet(l.laptop, l.desktop, "Desktop")
	confirm(t, here, there, "bypass")
}

func TestOnlyOneSideAcceptsConnections(t *testing.T) {
	l := newLAN(t)
	l.desktop.firewall("tcp dport 7749 drop")
	here, there := meet(l.laptop, l.desktop)
	confirm(t, here, there, "bypass")
	content := randomBytes(3<<20, 4)
	l.laptop.run("cat").input(content).prints(content)
	l.laptop.ssh("desktop", "cat").input(content).prints(content)

	l.laptop.share(2)
	l.desktop.holds("atlas/file1", "1")

	// After a restart, the laptop knows to wait for the desktop to dial in.
	eventually(t, "the laptop knows that it cannot dial", func() bool { return strings.Contains(l.laptop.read(".ibeji/twin.json"), `"inbound": true`) })
	l.laptop.ibeji("daemon", "--stop").ok()
	l.laptop.run("echo", "back").prints("back\n")
}

func TestLinkFollowsNewAddresses(t *testing.T) {
	l := pairedLAN(t)
	// Both move, so only discovery can help.
	readdress(t, l.ends[0], "192.168.77.10/24")
	readdress(t, l.ends[1], "192.168.77.20/24")
	eventually(t, "the new address is in use", func() bool {
		device := list[api.Device](l.laptop, "devices")[0]
		return device.Status == api.Live && device.Addresses[0] == "192.168.77.20:7749"
	})
	l.laptop.run("true").ok()
	l.laptop.ssh("desktop", "true").ok()
}

func TestSilentLinkIsNoticedAndComesBack(t *testing.T) {
	l := pairedLAN(t)
	l.laptop.share(2)
	job := l.laptop.run("echo $$ > pid; " + lingering)
	job.shows("begun")
	l.desktop.firewall("drop")
	l.laptop.firewall("drop")
	bounded := l.laptop.ibeji("run", "--timeout", "1s", "--", "touch late").start()
	late := l.laptop.run("touch late").start()
	job.shows("the link is lost")
	late.shows("the link is lost|unreachable")
	if status := bounded.status(); status != 124 && status != 255 {
		t.Errorf("the command with a time limit exited %d", status)
	}
	l.laptop.awaitStatus(api.LinkStatus(api.Unreachable))

	l.laptop.write("atlas/file0", "from the laptop")
	l.desktop.write("atlas/file1", "from the desktop")
	l.desktop.firewall("")
	l.laptop.firewall("")
	l.laptop.awaitStatus(api.Live)
	late.fails(api.Unreachable)
	if !job.running() || !alive(l.desktop.pidIn("pid")) {
		t.Error("the lost link ended the job")
	}
	eventually(t, "the edits merge", func() bool {
		return l.desktop.read("atlas/file0") == "from the laptop" && l.laptop.read("atlas/file1") == "from the desktop"
	})
	l.desktop.run("true").ok()
	if l.laptop.run("true").ok(); l.desktop.has("late") {
		t.Error("a command ran after its caller had given up")
	}
}

func TestRequestDoesNotOutliveSleep(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	laptop.run("true").ok()
	check(t, desktop.Process().Signal(syscall.SIGSTOP))
	late := laptop.run("touch late")
	late.shows("the link is lost, and the command may not have started")
	// The desktop's own clock has to pass the limit too.
	time.Sleep(time.Second)
	check(t, desktop.Process().Signal(syscall.SIGCONT))
	late.fails(api.Unreachable)
	laptop.awaitStatus(api.Live)
	if laptop.run("true").ok(); desktop.has("late") {
		t.Error("a command ran on waking, after its caller had given up")
	}
}

func TestAddressesThatAreNotLocalAreRefused(t *testing.T) {
	l := pairedLAN(t)
	need(t, "ssh")
	// The laptop gains a routed address, from the block that is kept for examples.
	check(t, l.ends[0].IP("addr add 203.0.113.5/32 dev "+scratch.Device))
	check(t, l.ends[1].IP("route add 203.0.113.5/32 dev "+scratch.Device))
	from := func(source string) *process {
		return l.laptop.ssh("-oProxyCommand=none", "-oHostName="+l.ends[1].Address, "-p7749", "-b", source, "desktop", "true")
	}
	from(l.ends[0].Address).ok()
	from("203.0.113.5").exits(255).shows("closed|reset")
	l.desktop.ibeji("pair", "203.0.113.5").fails(api.Unreachable).shows("not on a local network")

	// On the link, the same address is local.
	check(t, l.ends[1].IP("addr add 203.0.113.6/24 dev "+scratch.Device))
	from("203.0.113.5").ok()
}

func TestSecondUserGetsAnotherPort(t *testing.T) {
	l := newLAN(t)
	other := newMachine(t, "other")
	other.Enter = l.laptop.Enter
	other.write(".ibeji/config.toml", "")
	if first, second := l.laptop.up().address(), other.up().address(); first != "10.77.0.1:7749" || second == first {
		t.Errorf("they listen on %s and %s", first, second)
	}
}

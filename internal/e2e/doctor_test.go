package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"syscall"
	"testing"

	"ibeji/internal/api"
)

// finds expects each check's "status: detail → fix" to match, and an exit status that goes by them all.
func (m *machine) finds(patterns map[string]string, flags ...string) {
	m.t.Helper()
	doctor := m.ibeji(append([]string{"doctor", "--json"}, flags...)...)
	var findings []api.Finding
	status := doctor.status()
	check(m.t, json.Unmarshal([]byte(doctor.stdout.String()), &findings))
	if failed := slices.ContainsFunc(findings, func(each api.Finding) bool { return each.Status == api.Failing }); failed != (status == 1) {
		m.t.Fatalf("it exited %d with %+v", status, findings)
	}
	said := map[string]string{}
	for _, each := range findings {
		if said[each.Check] = fmt.Sprintf("%s: %s → %s", each.Status, each.Detail, each.Fix); (each.Status == api.Failing || each.Status == api.Warning) && each.Fix == "" {
			m.t.Errorf("%+v names no fix", each)
		}
	}
	for name, pattern := range patterns {
		if !regexp.MustCompile("^" + pattern).MatchString(said[name]) {
			m.t.Fatalf("%s is %q, not %q", name, said[name], pattern)
		}
	}
}

func TestDoctorOnOneMachine(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "laptop").up()
	m.ibeji("doctor").exits(0).shows(`skipped +link out +there is no twin yet`)

	check(t, os.Chmod(m.Dir().APISocket(), 0o666))
	m.finds(map[string]string{"permissions": "failed: .*api.sock → .*chmod"})
	m.finds(map[string]string{"permissions": "ok"}, "--fix")

	key := m.read(".ibeji/id_ed25519")
	check(t, os.Remove(m.path(".ibeji/id_ed25519")))
	m.finds(map[string]string{"key": "failed: .* → restore"}, "--fix")
	m.down()
	m.finds(map[string]string{"daemon": "failed: cannot use this machine's key"})
	check(t, os.WriteFile(m.path(".ibeji/id_ed25519"), []byte(key), 0o600))

	m.up().write(".profile", "exit 1")
	m.finds(map[string]string{"shell": "failed: .*/bin/sh.* → mend the profile", "key": "ok"})
	m.write(".profile", "sleep 300")
	m.finds(map[string]string{"shell": "failed: the profile of /bin/sh has not finished"})

	check(t, m.Process().Signal(syscall.SIGSTOP))
	m.finds(map[string]string{"daemon": "failed: .*does not answer"})
	m.ibeji("uninstall").fails(api.Unreachable).shows(fmt.Sprint("kill ", m.Process().Pid))
	m.write(".ibeji/config.toml", "\ufeff# mine\r\nmdns = false\r\nnotfiy = true\r\n")
	m.finds(map[string]string{"daemon": "failed: .*line 3: there is no setting notfiy"})
}

func TestDoctorOnWatchLimits(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode, func(m *machine) {
		if m.LimitWatches(5) != nil {
			lacking(t, "user namespaces")
		}
	})
	for i := range 10 {
		laptop.write(fmt.Sprintf("atlas/%d/file", i), "")
	}
	laptop.share(0)
	laptop.wait().ok()
	desktop.finds(map[string]string{"watching": "failed: atlas has to be polled.* → .*sysctl fs.inotify.max_user_watches="})
	laptop.finds(map[string]string{"watching": "ok"})
}

func TestDoctorOnTheNetwork(t *testing.T) {
	l := pairedLAN(t)
	laptop, desktop := l.laptop, l.desktop
	eventually(t, "mDNS answers", func() bool { return regexp.MustCompile(`ok +mdns`).MatchString(laptop.ibeji("doctor").ok()) })
	laptop.finds(map[string]string{"link out": "ok", "link in": "ok", "twin version": "ok"})

	desktop.firewall("udp dport 5353 drop\ntcp dport 7749 tcp flags & (syn | ack) == syn reject with tcp reset")
	laptop.finds(map[string]string{"mdns": "warning: desktop does not answer.*5353.*Local Network", "link out": "warning: .*firewall of desktop.*Local Network", "link in": "ok"})
	desktop.finds(map[string]string{"link out": "ok", "link in": "warning: .*firewall of this machine"})

	check(t, desktop.Stop())
	laptop.awaitStatus(api.LinkStatus(api.Unreachable))
	laptop.finds(map[string]string{"link out": "failed: desktop refuses.*start its daemon.*Local Network", "link in": "skipped", "mdns": "skipped"})

	// It comes back with a new key, and finds that another program has mDNS's port to itself.
	desktop.firewall("")
	check(t, desktop.Dir().Delete())
	need(t, "perl")
	desktop.command("perl", "-MSocket", "-e", `socket(S, AF_INET6, SOCK_DGRAM, 0); bind(S, pack_sockaddr_in6(5353, Socket::IN6ADDR_ANY)) or die; $| = 1; print "held"; sleep`).shows("held")
	desktop.up()
	eventually(t, "mDNS has failed", func() bool { return desktop.ibeji("doctor").status() == 1 })
	desktop.finds(map[string]string{"mdns": "failed: cannot answer queries.*5353"})
	laptop.finds(map[string]string{"link out": "failed: .*does not have desktop's key.*pair again"})
}

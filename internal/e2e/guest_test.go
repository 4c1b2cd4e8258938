package e2e

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/crypto/ssh"

	"ibeji/internal/api"
	"ibeji/internal/lockout"
	"ibeji/internal/transport"
)

const badCode = "that code is wrong, used or expired"

func (m *machine) invite(level api.GuestLevel, flags ...string) api.Invite {
	return report[api.Invite](m, append([]string{"invite", "--level", string(level)}, flags...)...)
}

func (m *machine) join(host *machine, code string) *process {
	return m.ibeji("join", host.address(), code)
}

func (m *machine) joins(host *machine, level api.GuestLevel, flags ...string) api.Invite {
	m.t.Helper()
	invite := host.invite(level, flags...)
	invite.Guest = report[api.Device](m, "join", host.address(), invite.Code).Hosting.As
	return invite
}

func (m *machine) grant(who api.Asker, capabilities ...string) {
	for _, capability := range capabilities {
		m.ibeji("access", "set", string(who), capability, "allow").ok()
	}
}

func TestAnHourWithAGuest(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	// It has a twin of its own, and the name of its host's.
	friend, other := newMachine(t, "laptop").up(), newMachine(t, "other").up()
	pairUp(friend, other, api.BypassMode)
	invite := desktop.ibeji("invite", "--level", "approve", "--for", "1d")
	code := strings.TrimSpace(invite.ok())
	invite.shows(`(?s)on screen in every shell.*ibeji join \S+ ` + code)
	friend.join(desktop, " "+strings.NewReplacer("-", "", "0", "o", "1", "l").Replace(strings.ToLower(code))).exits(0).shows("joined desktop as guest:laptop-2")
	friend.ibeji("devices").shows(`(?s)other.*GUEST OF.*desktop`)
	desktop.ibeji("invite", "list").shows(`approve +in use +guest:laptop-2`)

	build := laptop.detach("shell", "--", "echo the build fails; exec sh")
	friend.ibeji("ps", "desktop").shows(build)
	watching := friend.ibeji("attach", "desktop", build, "--watch").onTerminal(80, 24)
	watching.displays("the build fails")
	watching.types("\x1dd")
	watching.ok()
	asked := friend.ibeji("run", "desktop", "--", fmt.Sprintf("echo $IBEJI_ASKER; %s mode bypass; %[1]s run laptop -- touch reached", binary)).start()
	if prompt := desktop.answers("approve"); prompt.Who != "guest:laptop-2" {
		t.Errorf("the prompt is from %s", prompt.Who)
	}
	asked.fails(api.Denied).shows(`(?s)guest:laptop-2.*mode.set is not offered to guests.*run on another machine is not offered to guests`)
	desktop.ibeji("trace").shows(`guest:laptop-2.*mode.set bypass`)
	friend.run("echo $HOME").prints(other.Home + "\n")

	desktop.grant("guest:laptop-2", "run", "read")
	desktop.write("notes.txt", "shared\n")
	friend.ssh("desktop", "cat notes.txt").prints("shared\n")
	friend.ssh("other", "echo $HOME").prints(other.Home + "\n")
	claude := goAgent(friend, "")
	claude.call("read_remote_file", arguments{"device": "desktop", "path": "notes.txt"}).says("shared")
	claude.leave()
	friend.ibeji("cat", "desktop:.profile").fails(api.Denied)
	friend.write("atlas/a", "a")
	friend.ibeji("space", "add", "atlas").ok()

	// The host gains nothing.
	desktop.ibeji("run", "laptop-2", "--", "true").fails(api.NotPaired)
	if _, err := friend.dial(transport.LinkUser, ssh.PublicKeys(desktop.key())); err == nil || desktop.has("atlas") || laptop.has("reached") {
		t.Error("the host got in, or the guest got further than it may")
	}
	if found := desktop.command("grep", "-rliE", strings.Replace(code, "-", "-?", 1), desktop.Home, friend.Home); found.status() != 1 {
		t.Errorf("the code is stored: %s", found.printed())
	}

	desktop.down()
	friend.down()
	desktop.up()
	friend.up().ibeji("cat", "desktop:notes.txt").prints("shared\n")
	desktop.ibeji("access", "remove", "guest:laptop-2").ok()
	friend.ibeji("ps", "desktop").fails(api.Denied)
	desktop.grant("guest:laptop-2", "watch")
	friend.ibeji("ps", "desktop").shows(build)
	friend.ibeji("leave", "desktop").ok()
	friend.ibeji("ps", "desktop").fails(api.NotPaired)
}

func TestOneCodeLetsOneGuestIn(t *testing.T) {
	t.Parallel()
	desktop, first, second := newMachine(t, "desktop").up(), newMachine(t, "first").up(), newMachine(t, "second").up()
	first.join(desktop, "0000-0000").fails(api.Denied).shows(badCode)
	code, address := desktop.invite(api.ControlLevel).Code, desktop.address()
	racing := []*process{first.ibeji("join", address, code).start(), second.ibeji("join", address, code).start()}
	if racing[0].status() != 0 {
		slices.Reverse(racing)
		first, second = second, first
	}
	racing[0].ok()
	used := racing[1].fails(api.Denied).stderr.String()

	// Guests know nothing of each other.
	other := second.joins(desktop, api.ControlLevel)
	desktop.grant(other.Guest, "run")
	job := second.detach("run", "desktop", "--", "sleep 300")
	shell := desktop.detach("shell", "desktop", "--", "exec cat")
	second.ibeji("attach", "desktop", shell).onTerminal(80, 24)
	eventually(t, "a guest drives", func() bool { return desktop.onItself(shell).Driver == other.Guest })
	if seen := first.ibeji("ps", "desktop", "--json").ok(); strings.Contains(seen, second.Name) || strings.Contains(seen, job) || !strings.Contains(seen, shell) {
		t.Errorf("a guest sees %s", seen)
	}
	first.ibeji("kill", "desktop", job).fails(api.NotFound)

	brief, revoked, good := desktop.invite(api.WatchLevel, "--for", "1ms"), desktop.invite(api.WatchLevel), desktop.invite(api.WatchLevel)
	desktop.ibeji("invite", "revoke", revoked.ID).ok()
	wrong := []string{brief.Code, revoked.Code}
	for len(wrong) < lockout.Failures-1 {
		wrong = append(wrong, "0000-0000")
	}
	for _, code := range wrong {
		if refusal := second.join(desktop, code).fails(api.Denied).stderr.String(); refusal != used || !strings.Contains(used, badCode) {
			t.Errorf("one refusal is %q, and another %q", used, refusal)
		}
	}
	desktop.down()
	second.join(desktop.up(), good.Code).fails(api.Denied).shows("too many wrong codes")
	desktop.ibeji("invite", "list").shows(good.ID + " +watch +unused")
	first.ibeji("ps", "desktop").ok()
}

func TestMachineInTheMiddleCannotUseACode(t *testing.T) {
	t.Parallel()
	desktop, friend, key := newMachine(t, "desktop").up(), newMachine(t, "friend").up(), newKey(t)
	code, to := desktop.invite(api.ControlLevel).Code, netip.MustParseAddrPort(desktop.address())
	relay := func(hostKey ssh.Signer, answer func(offer []byte) []byte) string {
		config := &ssh.ServerConfig{PublicKeyCallback: func(ssh.ConnMetadata, ssh.PublicKey) (*ssh.Permissions, error) { return nil, nil }}
		config.AddHostKey(hostKey)
		return fmt.Sprint("127.0.0.1:", serve(t, "127.0.0.1:0", func(socket *net.TCPConn) {
			if _, _, requests, err := ssh.NewServerConn(socket, config); err == nil {
				for request := range requests {
					_ = request.Reply(true, answer(request.Payload))
				}
			}
		}))
	}
	passOnAs := func(identity ssh.Signer) func([]byte) []byte {
		return func(offer []byte) (reply []byte) {
			if onward, err := transport.Dial(context.Background(), to, transport.JoinUser, identity, nil); err == nil {
				defer onward.Close()
				_, reply, _ = onward.SendRequest(transport.JoinRequest, true, offer)
			}
			return reply
		}
	}
	friend.ibeji("join", relay(key, passOnAs(key)), code).fails(api.Denied).shows(badCode)
	// With both machines' keys, only the session differs.
	friend.ibeji("join", relay(desktop.key(), passOnAs(friend.key())), code).fails(api.Denied).shows(badCode)
	friend.ibeji("join", relay(key, func(offer []byte) []byte { return offer }), code).fails(api.KeyMismatch)
	friend.join(desktop, code).ok()
}

func TestRevokingEndsEverything(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	friend := newMachine(t, "friend").up()
	invite := friend.joins(desktop, api.ControlLevel, "--for", "forever")
	desktop.grant(invite.Guest, "run", "tunnel")
	own := laptop.detach("shell", "--", "echo $$ >own; echo ready; exec sh")
	driving := friend.ibeji("attach", "desktop", own).onTerminal(80, 24)
	driving.displays("ready")
	shell := friend.ibeji("shell", "desktop", "--name", "theirs", "--", "echo $$ >shell; exec sh").onTerminal(80, 24)
	friend.detach("run", "desktop", "--", "echo $$ >job; exec sleep 300")
	friend.ibeji("run", "desktop", "--", "perl -MPOSIX -e 'fork and exit; setsid; open F, q(>stray); print F $$; close F; sleep 300' >/dev/null 2>&1; until [ -s stray ]; do sleep 0.05; done").ok()
	stock := friend.ssh("desktop", "echo $$ >stock; exec sleep 300").start()
	tunnel := connect(t, friend.tunnel(serve(t, "127.0.0.1:0", func(conn *net.TCPConn) { greet(conn); _, _ = io.Copy(io.Discard, conn) })))
	_, err := io.ReadFull(tunnel, make([]byte, len("hello")))
	check(t, err)
	pids := []int{desktop.pidIn("shell"), desktop.pidIn("job"), desktop.pidIn("stock"), desktop.pidIn("stray")}

	// The guest's daemon is frozen as soon as the copy has been let in, which holds it in the middle.
	friend.write("large", strings.Repeat(randomBytes(1<<20, 1), 200))
	var copying *process
	eventually(t, "a copy is caught in the middle", func() bool {
		if copying != nil {
			check(t, friend.Process().Signal(syscall.SIGCONT))
			copying.ok()
			check(t, os.RemoveAll(desktop.path("Ibeji")))
		}
		copying = friend.ibeji("send", "--to", "desktop", "large").start()
		eventually(t, "the copy begins", func() bool { return desktop.has("Ibeji/Inbox") })
		check(t, friend.Process().Signal(syscall.SIGSTOP))
		return !desktop.has("Ibeji/Inbox/large")
	})
	revoking := desktop.ibeji("invite", "revoke", invite.ID)
	revoking.status()
	check(t, friend.Process().Signal(syscall.SIGCONT))
	revoking.ok()

	for _, cut := range []*process{copying, driving, shell, stock} {
		if cut.status() == 0 {
			t.Errorf("%s went on to its end", cut.Args)
		}
	}
	if _, err := io.ReadAll(tunnel); os.IsTimeout(err) || desktop.has("Ibeji/Inbox/large") {
		t.Error("the tunnel is open, or the file has landed")
	}
	for _, pid := range pids {
		awaitDeath(t, pid)
	}
	if _, err := desktop.dial(transport.LinkUser, ssh.PublicKeys(friend.key())); err == nil || !alive(desktop.pidIn("own")) {
		t.Error("the guest gets in, or the owner's shell has ended")
	}
	friend.ibeji("ps", "desktop").fails(api.NotPaired).shows("no longer a guest")
	eventually(t, "the guest's tunnel is closed", func() bool { return len(list[api.Tunnel](friend, "tunnel")) == 0 })
	if access := desktop.ibeji("access").ok(); strings.Contains(access, "friend") {
		t.Errorf("grants are left: %s", access)
	}
	if again := friend.joins(desktop, api.WatchLevel).Guest; again != invite.Guest {
		t.Errorf("it has come back as %s", again)
	}
	friend.ibeji("attach", "desktop", own).onTerminal(80, 24).fails(api.Denied).shows("add --watch")
	desktop.ibeji("invite", "revoke", "friend").shows("revoked")
}

func TestPairingEndsAnInvite(t *testing.T) {
	t.Parallel()
	desktop, namesake, friend := newMachine(t, "desktop").up(), newMachine(t, "desktop").up(), newMachine(t, "friend").up()
	friend.joins(namesake, api.WatchLevel)
	friend.joins(desktop, api.WatchLevel)
	pairUp(friend, desktop, api.BypassMode)
	desktop.ibeji("invite", "list").shows("revoked +guest:friend")
	if devices := list[api.Device](friend, "devices"); len(devices) != 2 || devices[1].Name != "desktop-2" || devices[1].Addresses[0] != namesake.address() {
		t.Errorf("the devices are %+v", devices)
	}
}

func TestInviteEndsByItself(t *testing.T) {
	t.Parallel()
	for _, daemon := range []string{"restarted", "stopped"} {
		t.Run(daemon, func(t *testing.T) {
			t.Parallel()
			desktop, friend := newMachine(t, "desktop").up(), newMachine(t, "friend").up()
			desktop.grant(friend.joins(desktop, api.WatchLevel, "--for", "40s").Guest, "run")
			friend.detach("run", "desktop", "--", "echo $$ >job; exec sleep 300")
			job := desktop.pidIn("job")
			if desktop.down(); daemon == "stopped" {
				awaitDeath(t, job)
				desktop.up()
			} else {
				_ = friend.dialAsTwin(desktop.up()).Wait()
				awaitDeath(t, job)
			}
			desktop.ibeji("invite", "list").shows("expired +guest:friend")
			if _, err := desktop.dial(transport.LinkUser, ssh.PublicKeys(friend.key())); err == nil {
				t.Error("the guest gets in")
			}
		})
	}
}

func TestGuestsFiles(t *testing.T) {
	t.Parallel()
	desktop, friend := newMachine(t, "desktop"), newMachine(t, "friend").up()
	desktop.write(".ibeji/config.toml", desktop.read(".ibeji/config.toml")+"guest_file_mb = 1\n")
	guest := friend.joins(desktop.up(), api.ControlLevel).Guest
	friend.write("folder/small", "small")
	friend.write("large", randomBytes(3<<20, 1))
	friend.ibeji("send", "--to", "desktop", "folder").ok()
	friend.ibeji("send", "--to", "desktop", "large").fails(api.Denied).shows(`large is 3.* limited to 1`)

	// Only new names in the inbox go unasked.
	friend.write("folder/more", "more")
	for _, words := range [][]string{{"folder/more", "desktop:Ibeji/Inbox/folder/"}, {"-r", "folder", "desktop:Ibeji/Inbox/"}, {"folder/more", "desktop:"}} {
		copying := friend.ibeji(append([]string{"cp"}, words...)...).start()
		desktop.answers("deny")
		copying.fails(api.Declined)
	}
	desktop.grant(guest, "read", "write")
	friend.scp("folder/more", "desktop:more").ok()
	for name, was := range map[string]string{"more": "more", "new": ""} {
		upload := friend.scp("large", "desktop:"+name)
		if upload.status() == 0 || desktop.read(name) != was || desktop.has("new") || strings.Count(upload.stderr.String(), "is over") != 1 {
			t.Errorf("%s holds %d bytes after %s", name, len(desktop.read(name)), upload.printed())
		}
	}
	if desktop.read("Ibeji/Inbox/folder/small") != "small" || desktop.has("Ibeji/Inbox/large") || desktop.has("Ibeji/Inbox/folder/more") {
		t.Errorf("the inbox holds %q", desktop.tree("Ibeji/Inbox"))
	}
}

func TestGuestsInTheTUI(t *testing.T) {
	_, desktop := twins(t, api.PromptMode)
	friend := newMachine(t, "friend").up()
	w := desktop.window().shows("6 Guests").press("6").shows("Nobody is invited").press("+").shows("on screen in every shell").press("w")
	friend.join(desktop, w.await(`\b[0-9A-Z]{4}-[0-9A-Z]{4}\b`)).ok()
	friend.window().shows("None is pairing yet").press("Tab").shows(`desktop +\w+ +watch`)
	w.press("Enter").shows(`guest:friend +watch +in use`).press("x").shows("Revoke").press("y").shows(`guest:friend +watch +revoked`)
}

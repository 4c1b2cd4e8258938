package e2e

import (
	"crypto/ed25519"
	"encoding/json"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"ibeji/internal/api"
	"ibeji/internal/transport"
)

func newKey(t *testing.T) ssh.Signer {
	_, private, err := ed25519.GenerateKey(nil)
	check(t, err)
	signer, err := ssh.NewSignerFromKey(private)
	check(t, err)
	return signer
}

func (m *machine) key() ssh.Signer {
	signer, err := ssh.ParsePrivateKey([]byte(m.read(".ibeji/id_ed25519")))
	check(m.t, err)
	return signer
}

func (m *machine) dial(user string, auth ...ssh.AuthMethod) (*ssh.Client, error) {
	client, err := ssh.Dial("tcp", m.address(), &ssh.ClientConfig{User: user, Auth: auth, HostKeyCallback: ssh.FixedHostKey(m.key().PublicKey())})
	if err == nil {
		m.t.Cleanup(func() { client.Close() })
	}
	return client, err
}

func (m *machine) dialAsTwin(other *machine) *ssh.Client {
	m.t.Helper()
	client, err := other.dial("anyone", ssh.PublicKeys(m.key()))
	check(m.t, err)
	return client
}

// claiming offers one public key, and signs with another.
type claiming struct {
	ssh.Signer
	claimed ssh.PublicKey
}

func (c claiming) PublicKey() ssh.PublicKey { return c.claimed }

func TestStrangersGetNothing(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	stranger := newKey(t)
	for name, auth := range map[string][]ssh.AuthMethod{
		"no key":                  nil,
		"a password":              {ssh.Password("")},
		"another key":             {ssh.PublicKeys(stranger)},
		"the machine's own key":   {ssh.PublicKeys(desktop.key())},
		"the twin's key, offered": {ssh.PublicKeys(claiming{stranger, laptop.key().PublicKey()}, stranger)},
	} {
		for _, user := range []string{"root", transport.LinkUser, transport.PairUser} {
			if _, err := desktop.dial(user, auth...); err == nil {
				t.Errorf("%s got in as %s", name, user)
			}
		}
	}
	need(t, "ssh-keygen")
	laptop.command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "other").ok()
	laptop.ssh("-oIdentityAgent=none", "-i", "other", "desktop", "touch ran").exits(255).shows("Permission denied")
	laptop.ssh("desktop", "true").ok()
}

func TestStrangerInTheWindowCanOnlyPair(t *testing.T) {
	t.Parallel()
	desktop, stranger := newMachine(t, "desktop").up(), ssh.PublicKeys(newKey(t))
	if _, err := desktop.dial(transport.PairUser, stranger); err == nil {
		t.Fatal("a stranger got in before the window")
	}
	window := desktop.ibeji("pair", "--mode", "bypass").onTerminal(80, 24)
	var client *ssh.Client
	eventually(t, "the window is open", func() bool { client, _ = desktop.dial(transport.PairUser, stranger); return client != nil })
	if _, err := desktop.dial(transport.LinkUser, stranger); err == nil {
		t.Error("a stranger got in as a twin would")
	}
	for _, kind := range []string{"session", "direct-tcpip", transport.CallChannel, transport.CarryChannel} {
		if _, _, err := client.OpenChannel(kind, nil); err == nil {
			t.Errorf("a stranger opened %s", kind)
		}
	}
	for _, kind := range []string{transport.HelloRequest, transport.GoodbyeRequest, "tcpip-forward"} {
		if ok, _, _ := client.SendRequest(kind, true, []byte("{}")); ok {
			t.Errorf("a stranger's %s was granted", kind)
		}
	}
	window.types("\x03")
	_ = client.Wait()
	if _, err := desktop.dial(transport.PairUser, stranger); err == nil {
		t.Error("a stranger got in after the window")
	}
}

func TestWhatIsNotOfferedLeavesTheConnectionUp(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	client := laptop.dialAsTwin(desktop)
	for _, kind := range []string{"x11", "direct-streamlocal@openssh.com", "tun@openssh.com", transport.PairChannel} {
		if _, _, err := client.OpenChannel(kind, nil); err == nil {
			t.Errorf("%s was opened", kind)
		}
	}
	if _, err := client.Listen("tcp", "127.0.0.1:0"); err == nil {
		t.Error("a remote forward was granted")
	}
	session, err := client.NewSession()
	check(t, err)
	for _, kind := range []string{"auth-agent-req@openssh.com", "x11-req", "break", "unheard-of"} {
		if ok, err := session.SendRequest(kind, true, nil); ok || err != nil {
			t.Errorf("%s gave %t and %v", kind, ok, err)
		}
	}
	if session.RequestSubsystem("netconf") == nil {
		t.Error("a subsystem was granted")
	}
	check(t, session.Run("true"))
	laptop.ssh("-A", "-R", "0:127.0.0.1:9", "desktop", `echo "[$SSH_AUTH_SOCK]"`).prints("[]\n")
	desktop.ibeji("trace", "--errors").shows("laptop → desktop  ssh  tcpip-forward")
}

// callAsTwin makes a call as a daemon would that had been changed to ask for anything.
func callAsTwin(t *testing.T, client *ssh.Client, header api.Header) error {
	frame, err := header.Frame()
	check(t, err)
	channel, requests, err := client.OpenChannel(transport.CallChannel, frame)
	check(t, err)
	_, err = api.Converse(t.Context(), new(transport.Conn).NewStream(channel, requests, api.ErrLinkLost, nil), api.Streams{})
	return err
}

func TestMalformedRequestsCannotCrashTheDaemon(t *testing.T) {
	laptop, desktop := twins(t, api.PromptMode)
	desktop.ibeji("access", "set", "laptop", "run", "deny").ok()
	client := laptop.dialAsTwin(desktop)
	random := rand.New(rand.NewPCG(1, 2))
	payloads := [][]byte{nil, {0}, {255, 255, 255, 255}, {255, 255, 255, 252, 1}, {0, 0, 0, 1}, []byte("null"), []byte("{}"), []byte(`{"addresses":[""],"protocol":1}`)}
	for i := range 40 {
		payloads = append(payloads, []byte(randomBytes(random.IntN(64), byte(i))))
	}
	for _, payload := range payloads {
		session, requests, err := client.OpenChannel("session", payload)
		check(t, err)
		go ssh.DiscardRequests(requests)
		for _, kind := range []string{"pty-req", "window-change", "env", "signal", "subsystem", "exec", "shell", "shell", "pty-req"} {
			_, _ = session.SendRequest(kind, true, payload)
		}
		session.Close()
		for _, opening := range [][]byte{payload, append([]byte{'H', 0, 0, 0, byte(len(payload))}, payload...)} {
			for _, kind := range []string{transport.CallChannel, transport.StreamChannel, transport.CarryChannel} {
				channel, requests, err := client.OpenChannel(kind, opening)
				check(t, err)
				go ssh.DiscardRequests(requests)
				for _, request := range []string{"data@ibeji", "credit@ibeji", "notice@ibeji", "failure@ibeji", "end@ibeji"} {
					_, _ = channel.SendRequest(request, false, payload)
				}
				_, _ = channel.Write(payload)
				_ = channel.CloseWrite()
				_, _ = io.Copy(io.Discard, channel)
			}
		}
		_, _, err = client.SendRequest(transport.HelloRequest, true, payload)
		check(t, err)

		raw, err := net.Dial("tcp", desktop.address())
		check(t, err)
		_, _ = raw.Write(append([]byte("SSH-2.0-x\r\n"), payload...))
		raw.Close()
	}
	for _, request := range []string{`[]`, `{"command":7}`, `{"command":["a\u0000"]}`, `{"env":["novalue"]}`, `{"ambient":["PATH=/x"]}`, `{"input":"?"}`, `{"unheard":1}`} {
		if err := callAsTwin(t, client, api.Header{Op: "run", Request: json.RawMessage(request)}); !api.Is(err, api.Usage) {
			t.Errorf("%s gave %v", request, err)
		}
	}
	client.Close()
	eventually(t, "the daemon still serves", func() bool { return laptop.ibeji("info").status() == 0 })
}

func TestSSHConfigInstall(t *testing.T) {
	need(t, "ssh")
	t.Parallel()
	laptop, desktop := newMachine(t, "laptop"), newMachine(t, "desktop").up()
	// A state folder with all that ssh's configuration treats specially.
	awkward := laptop.path("100% [odd] 'state'")
	check(t, os.Rename(string(laptop.Dir()), awkward))
	check(t, os.Symlink(awkward, string(laptop.Dir())))
	laptop.Env = append(laptop.Env, "IBEJI_HOME="+awkward)
	laptop.ibeji("ssh-config").fails(api.NotPaired)
	pairUp(laptop, desktop, api.BypassMode)

	const own = "Host *\n    StrictHostKeyChecking ask\n    User somebody\n"
	laptop.write("dotfiles/ssh", own)
	check(t, os.Mkdir(laptop.path(".ssh"), 0o700))
	check(t, os.Symlink("../dotfiles/ssh", laptop.path(".ssh/config")))
	laptop.ibeji("ssh-config", "--install").shows("added")
	laptop.ibeji("ssh-config", "--install").shows("already")
	if got := laptop.read("dotfiles/ssh"); strings.Count(got, "\n") != 4 || !strings.HasPrefix(got, "Include ") || !strings.HasSuffix(got, own) {
		t.Errorf("the configuration became\n%s", got)
	}

	// ssh needs neither ibeji's environment, nor the twin's old address, nor a running daemon.
	greets := func() {
		plain := laptop.command("ssh", "-F", laptop.path(".ssh/config"), "desktop", "echo hi").env("IBEJI_HOME=")
		if plain.prints("hi\n"); plain.stderr.String() != "" {
			t.Errorf("ssh said: %s", plain.stderr.String())
		}
	}
	check(t, desktop.Stop())
	moved := desktop.up().address()
	eventually(t, "the new address is in use", func() bool { return list[api.Device](laptop, "devices")[0].Addresses[0] == moved })
	greets()
	laptop.down()
	greets()
}

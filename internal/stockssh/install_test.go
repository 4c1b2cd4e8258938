package stockssh

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestWithInclude(t *testing.T) {
	const include = `Include "/s/config"`
	for given, want := range map[string]string{
		"":                                include + "\n",
		"Host a":                          include + "\nHost a",
		"Host a\r\n  User b\r\n":          include + "\r\nHost a\r\n  User b\r\n",
		"# mine\n  include=/s/config\r\n": "# mine\n  include=/s/config\r\n",
		"# " + include + "\n":             include + "\n# " + include + "\n",
		"Host a\n" + include + "\n":       include + "\nHost a\n" + include + "\n",
	} {
		got := withInclude(given, "/s/config")
		if got != want || withInclude(got, "/s/config") != got {
			t.Errorf("%q became %q", given, got)
		}
	}
	if !namesHost("host=a desktop\r\n", "desktop") || namesHost("Host desktop2\nHostName desktop", "desktop") {
		t.Error("an entry for the host was missed, or imagined")
	}
}

func TestSSHFindsWhatIsIncluded(t *testing.T) {
	if _, err := exec.LookPath("ssh"); err != nil && os.Getenv("CI") == "" {
		t.Skip("it needs ssh")
	}
	for _, name := range []string{`a "b" [c]*?`, `DOMAIN\me`, "100%d"} {
		included, config := filepath.Join(t.TempDir(), name), filepath.Join(t.TempDir(), "config")
		line := includeLine(included)
		if os.WriteFile(included, []byte("User found\n"), 0o600) != nil || os.WriteFile(config, []byte(line), 0o600) != nil {
			t.Fatal("cannot set up")
		}
		printed, err := exec.Command("ssh", "-G", "-F", config, "desktop").Output()
		if err != nil || !strings.Contains(string(printed), "user found\n") || strings.Contains(line, "%") {
			t.Errorf("not every ssh follows %s: %v", line, err)
		}
	}
}

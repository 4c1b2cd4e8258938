// Package host hides what differs between macOS and Linux.
package host

import (
	"cmp"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
)

// Account is the user that the daemon runs as.
type Account struct {
	User, Home, Shell string
}

// CurrentAccount goes by $HOME and $SHELL, or else by the account's record.
func CurrentAccount() Account {
	lookup := exec.Command("/usr/bin/getent", "passwd", strconv.Itoa(os.Getuid()))
	if runtime.GOOS == "darwin" {
		lookup = exec.Command("/usr/bin/id", "-P")
	}
	line, _ := lookup.Output()
	recorded := parseAccount(string(line))
	return Account{
		User:  cmp.Or(recorded.User, os.Getenv("USER"), strconv.Itoa(os.Getuid())),
		Home:  cmp.Or(os.Getenv("HOME"), recorded.Home, "/"),
		Shell: cmp.Or(os.Getenv("SHELL"), recorded.Shell, "/bin/sh"),
	}
}

// parseAccount reads a passwd line. macOS has more fields, in the middle.
func parseAccount(line string) Account {
	fields := strings.Split(strings.TrimSpace(line), ":")
	if len(fields) < 7 {
		return Account{}
	}
	return Account{User: fields[0], Home: fields[len(fields)-2], Shell: fields[len(fields)-1]}
}

// Name is the host name, cut down to something that can name a device.
func Name() string {
	name, _ := os.Hostname()
	return deviceName(name)
}

func deviceName(hostname string) string {
	label, _, _ := strings.Cut(strings.ToLower(hostname), ".")
	words := strings.FieldsFunc(label, func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
	name := strings.Join(words, "-")
	if name == "" || name == "localhost" {
		return "machine"
	}
	return name[:min(len(name), 60)]
}

// UTF8Locale names a UTF-8 locale that every machine of this kind has.
func UTF8Locale() string {
	if runtime.GOOS == "darwin" {
		return "en_US.UTF-8"
	}
	return "C.UTF-8"
}

// IsInstallerStub reports whether running path would only offer, in a dialog,
// to install the real program. macOS keeps such stand-ins in /usr/bin.
func IsInstallerStub(path string) bool {
	if runtime.GOOS != "darwin" || !strings.HasPrefix(path, "/usr/bin/") {
		return false
	}
	if path == "/usr/bin/java" {
		return exec.Command("/usr/libexec/java_home").Run() != nil
	}
	return exec.Command("/usr/bin/xcode-select", "-p").Run() != nil
}

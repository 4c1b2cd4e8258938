// Package host hides what differs between macOS and Linux.
package host

import (
	"os"
	"os/exec"
	"runtime"
	"strings"
)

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

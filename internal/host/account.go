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

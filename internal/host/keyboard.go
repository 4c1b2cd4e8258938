package host

import (
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// LastKey returns what tells when the terminal of this process, or of its nearest ancestor
// that has one, was last typed at. That is its device's time of access, as for w(1).
func LastKey() func() (time.Time, bool) {
	device := sync.OnceValue(func() string {
		for _, pid := range Lineage(os.Getpid()) {
			name, _ := exec.Command("ps", "-o", "tty=", "-p", strconv.Itoa(pid)).Output()
			if name := strings.Trim(string(name), " ?\n"); name != "" {
				return "/dev/" + name
			}
		}
		return ""
	})
	return func() (time.Time, bool) {
		var stat unix.Stat_t
		err := unix.Stat(device(), &stat)
		return time.Unix(stat.Atim.Unix()), err == nil
	}
}

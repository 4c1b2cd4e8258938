package host

import (
	"bytes"
	"errors"
	"net"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// Peer is the process at the other end of a Unix socket.
type Peer struct {
	PID, UID int
}

// PeerOf asks the kernel who connected.
func PeerOf(conn *net.UnixConn) (peer Peer, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return peer, err
	}
	controlErr := raw.Control(func(fd uintptr) { peer, err = peerOf(int(fd)) })
	return peer, errors.Join(controlErr, err)
}

// Lineage returns pid and then its ancestors. It is empty if pid is gone.
func Lineage(pid int) []int {
	var lineage []int
	for pid > 0 && !slices.Contains(lineage, pid) {
		parent, ok := parentOf(pid)
		if !ok {
			break
		}
		lineage, pid = append(lineage, pid), parent
	}
	return lineage
}

// SessionGroups returns the process groups that have a live member in one of some sessions.
// A shell with job control makes one for each pipeline.
func SessionGroups(sessions ...int) []int {
	var groups []int
	for _, pid := range Processes() {
		if sid, err := unix.Getsid(pid); err != nil || !slices.Contains(sessions, sid) {
			continue
		}
		group, err := unix.Getpgid(pid)
		if _, live := parentOf(pid); live && err == nil && !slices.Contains(groups, group) {
			groups = append(groups, group)
		}
	}
	return groups
}

// Getenv returns a variable of the environment that a process started with.
func Getenv(pid int, name string) string {
	for pair := range bytes.SplitSeq(environment(pid), []byte{0}) {
		if value, ok := bytes.CutPrefix(pair, []byte(name+"=")); ok {
			return string(value)
		}
	}
	return ""
}

// KeepDescriptorsPrivate stops the descriptors that this process inherited from
// passing to its children. A daemon would hold a pipe or a lock open for ever.
func KeepDescriptorsPrivate() {
	folder, err := os.Open("/dev/fd")
	if err != nil {
		return
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(0)
	for _, name := range names {
		if fd, _ := strconv.Atoi(name); fd > 2 {
			unix.CloseOnExec(fd)
		}
	}
}

package host

import (
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// StopPacing is for a loopback connection, which is never congested. Where the system's
// default is BBR, each of its packets would otherwise wait for a timer.
func StopPacing(socket *net.TCPConn) {
	if raw, err := socket.SyscallConn(); err == nil {
		// Every kernel has this one, and lets any user choose it.
		_ = raw.Control(func(fd uintptr) { _ = unix.SetsockoptString(int(fd), unix.IPPROTO_TCP, unix.TCP_CONGESTION, "reno") })
	}
}

// widen does nothing to a file that is no pipe. The size is modest, since a user's pipes share an allowance.
func widen(pipe *os.File) {
	if raw, err := pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, 256<<10) })
	}
}

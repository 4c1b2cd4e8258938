package host

import (
	"net"
	"os"
)

// StopPacing has nothing to do, since macOS does not pace.
func StopPacing(*net.TCPConn) {}

// widen has nothing to do, since macOS grows a busy pipe by itself.
func widen(*os.File) {}

package daemon

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"syscall"

	"ibeji/internal/api"
	"ibeji/internal/lan"
	"ibeji/internal/state"
)

// sockets is all that the daemon listens on.
type sockets struct {
	ssh, api, agent net.Listener
}

func (s *sockets) open(dir state.Dir, listen netip.AddrPort) (err error) {
	if s.ssh, err = listenTCP(listen); err != nil {
		return api.Errorf(api.Failed, "cannot listen for the twin: %v", err).Hintf("choose another address with --listen, or in %s", dir.Path("config.toml"))
	}
	if s.agent, err = listenUnix(dir.AgentSocket()); err != nil {
		return err
	}
	s.api, err = listenUnix(dir.APISocket())
	return err
}

func (s *sockets) close() {
	for _, listener := range []net.Listener{s.ssh, s.api, s.agent} {
		if listener != nil {
			listener.Close()
		}
	}
}

func listenTCP(listen netip.AddrPort) (net.Listener, error) {
	if listen.IsValid() {
		return net.Listen("tcp", listen.String())
	}
	listener, err := net.Listen("tcp", fmt.Sprint(":", lan.DefaultPort))
	if errors.Is(err, syscall.EADDRINUSE) {
		// Another user's daemon has it. The twin learns our port from us, so any will do.
		slog.Warn("the usual port is taken, so another is used", "port", lan.DefaultPort)
		return net.Listen("tcp", ":0")
	}
	return listener, err
}

// listenUnix may replace what it finds, since the lock says that its owner is dead.
func listenUnix(path string) (net.Listener, error) {
	_ = os.Remove(path)
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
	if err != nil {
		return nil, err
	}
	// If the folder has been replaced, the name is by then another daemon's.
	listener.SetUnlinkOnClose(false)
	return listener, os.Chmod(path, 0o600)
}

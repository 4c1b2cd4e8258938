package transport

import (
	"errors"
	"log/slog"
	"net"
	"time"
)

// Accept hands over each connection, until the listener is closed.
func Accept(listener net.Listener, take func(net.Conn)) {
	for {
		conn, err := listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			// Most likely out of descriptors, which passes.
			slog.Warn("accepting a connection", "error", err)
			time.Sleep(100 * time.Millisecond)
		default:
			take(conn)
		}
	}
}

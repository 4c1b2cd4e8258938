package ports

import (
	"context"
	"io"
	"net"
	"time"

	"ibeji/internal/api"
	"ibeji/internal/host"
)

// drainTime is how long what has arrived is still delivered, after the far end has gone.
const drainTime = 30 * time.Second

// relay copies to the end, and then ends that direction alone. It reports only a failed read.
// A failed write is left for the other direction to explain, since that fails too.
func relay(to io.Writer, from io.Reader) error {
	// A stream from the other daemon has its bytes in memory already.
	source, inMemory := from.(interface{ Next() ([]byte, error) })
	if !inMemory {
		chunks := &api.Chunks{Source: from}
		defer chunks.Release()
		source = chunks
	}
	for {
		data, err := source.Next()
		if len(data) > 0 {
			if _, err := to.Write(data); err != nil {
				return nil
			}
		}
		if err == io.EOF {
			if half, ok := to.(interface{ CloseWrite() error }); ok {
				_ = half.CloseWrite()
			}
			return nil
		} else if err != nil {
			return err
		}
	}
}

// Join carries a connection each way until both have ended, and closes it. A failure
// resets it, so that half a reply cannot pass for a whole one. If ctx ends as abandoned,
// the far end has gone. The caller then closes that end, which frees a read of it.
func Join(ctx context.Context, socket *net.TCPConn, in io.Reader, out io.Writer) (err error) {
	defer func() {
		if err != nil {
			_ = socket.SetLinger(0)
		}
		socket.Close()
	}()
	host.StopPacing(socket)
	inbound, outbound := make(chan error, 1), make(chan error, 1)
	carry := func(to io.Writer, from io.Reader, done chan<- error) { done <- relay(to, from) }
	go carry(socket, in, inbound)
	go carry(out, socket, outbound)
	for ended := ctx.Done(); err == nil && (inbound != nil || outbound != nil); {
		select {
		case err = <-inbound:
			inbound = nil
		case err = <-outbound:
			outbound = nil
		case <-ended:
			if !api.Is(context.Cause(ctx), api.Abandoned) {
				return context.Cause(ctx)
			}
			ended, outbound = nil, nil
			_ = socket.SetWriteDeadline(time.Now().Add(drainTime))
		}
	}
	return err
}

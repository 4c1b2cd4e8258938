package ports

import (
	"context"
	"io"
	"net"
	"net/netip"
	"strings"
	"time"

	"ibeji/internal/api"
	"ibeji/internal/host"
)

// drainTime is how long what has arrived is still delivered, after the far end has gone.
const drainTime = 30 * time.Second

// Both are what "localhost" means. A server often listens on only one of them.
var Both = []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}

// Loopback returns the addresses to try for a host, or none if it is not on loopback.
// No name is looked up, since the answer could be anywhere.
func Loopback(host string) []netip.Addr {
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	address, _ := netip.ParseAddr(strings.Trim(host, "[]"))
	switch address = address.Unmap(); {
	case host == "" || host == "localhost" || strings.HasSuffix(host, ".localhost") || address == Both[0] || address.IsUnspecified():
		return Both
	case address == Both[1]:
		return []netip.Addr{Both[1], Both[0]}
	case address.IsLoopback():
		return []netip.Addr{address}
	default:
		return nil
	}
}

// Dial connects to the first address that answers. Its error is the first one's.
func Dial(ctx context.Context, addresses []netip.Addr, port uint16) (_ *net.TCPConn, failure error) {
	for i, address := range addresses {
		var dialer net.Dialer
		if deadline, bounded := ctx.Deadline(); bounded {
			dialer.Timeout = time.Until(deadline) / time.Duration(len(addresses)-i)
		}
		socket, err := dialer.DialTCP(ctx, "tcp", netip.AddrPort{}, netip.AddrPortFrom(address, port))
		if err == nil {
			return socket, nil
		} else if failure == nil {
			failure = err
		}
	}
	return nil, failure
}

// relay copies to the end, and then ends that direction alone.
func relay(to io.Writer, from io.Reader) (readErr, writeErr error) {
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
				return nil, err
			}
		}
		if half, ok := to.(interface{ CloseWrite() error }); ok && err == io.EOF {
			return nil, half.CloseWrite()
		} else if err == io.EOF {
			return nil, nil
		} else if err != nil {
			return err, nil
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
	// A failed write is left for the other direction to explain, since it fails too.
	carry := func(to io.Writer, from io.Reader, done chan<- error) {
		cut, _ := relay(to, from)
		done <- cut
	}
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

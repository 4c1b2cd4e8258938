package transport

import (
	"net"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// Socket is the connection under an SSH connection, which can be told to give
// up on silence. SSH has no deadlines: only closing this frees its callers.
type Socket struct {
	net.Conn
	silence atomic.Int64
	// held is the first part of a packet that is being written.
	held []byte
}

// maxUnsent is how much may wait in the kernel for a slow link. Beyond that, a write waits instead.
// So a small message is not queued behind megabytes, and a sender learns early that compression would pay.
const maxUnsent = 512 << 10

// NewSocket takes over a connection.
func NewSocket(conn net.Conn) *Socket {
	if tcp, ok := conn.(*net.TCPConn); ok {
		if raw, err := tcp.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, maxUnsent) })
		}
	}
	return &Socket{Conn: conn}
}

// splitAt is where the SSH library cuts a longer packet into two writes. No whole
// packet, and no second part, has this length: with GCM each is 4 over a multiple of 16.
const splitAt = 4096

// Write sends each packet with one system call, which wakes the other end once.
func (s *Socket) Write(data []byte) (int, error) {
	switch {
	case len(s.held) > 0:
		parts := net.Buffers{s.held, data}
		s.held = s.held[:0]
		_, err := parts.WriteTo(s.Conn)
		return len(data), err
	case len(data) == splitAt:
		s.held = append(s.held, data...)
		return len(data), nil
	default:
		return s.Conn.Write(data)
	}
}

// ExpectTraffic makes the connection end once nothing has arrived for limit.
// Any bytes count, so a heartbeat stuck behind bulk data does no harm.
func (s *Socket) ExpectTraffic(limit time.Duration) {
	s.silence.Store(int64(limit))
	_ = s.SetReadDeadline(time.Now().Add(limit))
}

func (s *Socket) Read(buf []byte) (int, error) {
	limit, began := time.Duration(s.silence.Load()), time.Now()
	if limit > 0 {
		_ = s.SetReadDeadline(began.Add(limit))
	}
	n, err := s.Conn.Read(buf)
	// After sleep, requests may be waiting whose callers gave up long ago. Only
	// the wall clock has run meanwhile.
	if limit > 0 && time.Since(began.Round(0)) > limit {
		n, err = 0, os.ErrDeadlineExceeded
	}
	if os.IsTimeout(err) {
		// Nor may what we sent arrive later, when the network is back.
		if tcp, ok := s.Conn.(*net.TCPConn); ok {
			_ = tcp.SetLinger(0)
		}
		s.Close()
	}
	return n, err
}

package transport

import (
	"cmp"
	"net"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Socket is the connection under an SSH connection, which can be told to give
// up on silence. SSH has no deadlines: only closing this frees its callers.
type Socket struct {
	net.Conn
	// raw is nil for a connection that another carries.
	raw              syscall.RawConn
	silence, stalled atomic.Int64
	// held is the first part of a packet that is being written.
	held []byte
}

// maxUnsent is how much may wait in the kernel for a slow link. Beyond that, a write waits instead.
// So a small message is not queued behind megabytes, and a sender learns early that compression would pay.
const maxUnsent = 512 << 10

// NewSocket takes over a connection.
func NewSocket(conn net.Conn) *Socket {
	s := &Socket{Conn: conn}
	if tcp, ok := conn.(*net.TCPConn); ok {
		s.raw, _ = tcp.SyscallConn()
		_ = s.raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, maxUnsent) })
	}
	return s
}

// splitAt is where the SSH library cuts a longer packet into two writes. No whole
// packet, and no second part, has this length: with GCM each is 4 over a multiple of 16.
const splitAt = 4096

// Write sends each packet with one system call, which wakes the other end once.
func (s *Socket) Write(data []byte) (int, error) {
	switch {
	case len(s.held) > 0:
		head := s.held
		s.held = s.held[:0]
		return len(data), s.writeLong(head, data)
	case len(data) == splitAt && s.raw != nil:
		s.held = append(s.held, data...)
		return len(data), nil
	default:
		return s.Conn.Write(data)
	}
}

// writeLong times the waits for room in the socket. Timing the whole write would
// take a wait for a processor for one for the link.
func (s *Socket) writeLong(head, rest []byte) (err error) {
	var fullSince time.Time
	waitErr := s.raw.Write(func(fd uintptr) (done bool) {
		if !fullSince.IsZero() {
			s.stalled.Add(int64(time.Since(fullSince)))
		}
		for err = nil; len(rest) > 0 && (err == nil || err == unix.EINTR); {
			var n int
			if n, err = unix.Writev(int(fd), [][]byte{head, rest}); err == nil {
				head, rest = head[min(n, len(head)):], rest[max(n-len(head), 0):]
			}
		}
		fullSince = time.Now()
		return err != unix.EAGAIN
	})
	return cmp.Or(waitErr, err)
}

// Stalled is how long writes have waited for the link.
func (s *Socket) Stalled() time.Duration { return time.Duration(s.stalled.Load()) }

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

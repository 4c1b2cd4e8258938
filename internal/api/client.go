package api

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"time"
)

// Protocol is the HTTP upgrade after which the API socket carries one call's frames.
const Protocol = "ibeji-call"

// Switching is the daemon's answer to that upgrade.
const Switching = "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: " + Protocol + "\r\n\r\n"

// timeoutGrace lets the far machine stop the work and say so, before the client
// gives up on it.
const timeoutGrace = 4 * time.Second

// Client calls this machine's daemon. It is a value: copy it to vary a field.
type Client struct {
	// Socket is the path of the API socket.
	Socket string
	// StartDaemon, if set, is called when no daemon answers.
	StartDaemon func(context.Context) error

	// Device is the machine to act on. Empty means the twin.
	Device  string
	Via     string
	Agent   string
	Timeout time.Duration
	// Due, if set, is when the caller has to have its reply. It becomes each call's Patience.
	Due time.Time
	// OnScreen becomes each call's.
	OnScreen bool
	// Notice receives the notices of calls that do not set their own.
	Notice func(remark string)
	// OnCut, if set, is called when a job that is being followed is cut off.
	OnCut func()
}

// Call makes a call that has only a request and a reply.
func (op Op[Request, Reply]) Call(ctx context.Context, c Client, request Request) (Reply, error) {
	return op.Stream(ctx, c, request, Streams{})
}

// Stream makes a call with input, output, events or controls.
func (op Op[Request, Reply]) Stream(ctx context.Context, c Client, request Request, streams Streams) (reply Reply, err error) {
	encoded, err := json.Marshal(request)
	if err != nil {
		return reply, err
	}
	if streams.Notice == nil {
		streams.Notice = c.Notice
	}
	header := Header{Op: op.Name, Via: c.Via, Agent: c.Agent, Timeout: Duration(c.Timeout), OnScreen: c.OnScreen, Request: encoded}
	if encoded, err = c.call(ctx, header.DueAt(c.Due), streams); err != nil {
		return reply, err
	}
	err = json.Unmarshal(encoded, &reply)
	return reply, err
}

func (c Client) call(ctx context.Context, header Header, streams Streams) (json.RawMessage, error) {
	frames := &upgraded{}
	if c.Timeout > 0 {
		frames.deadline = time.Now().Add(c.Timeout)
	}
	frame, err := header.Frame()
	if err != nil {
		return nil, err
	}
	// The header travels with the upgrade, which saves a round trip.
	conn, err := c.request(ctx, "call", frame)
	if err != nil {
		return nil, err
	}
	frames.Conn = conn
	reply, err := converseUpTo(ctx, frames, streams, maxOwnReply)
	if errors.Is(err, ErrCut) && errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, Errorf(Deadline, "the %s allowed ran out, with no word on whether the work has stopped", c.Timeout).
			Hintf("see `ibeji devices`, and `ibeji trace` on the other machine")
	}
	if errors.Is(err, ErrCut) && Is(err, Failed) {
		return nil, &Error{Code: Unreachable, Message: "this machine's daemon stopped during the call", Hint: "try again, which starts it anew", Cut: true}
	}
	return reply, err
}

// request connects and sends an HTTP upgrade request, followed by first.
func (c Client) request(ctx context.Context, route string, first []byte) (*net.UnixConn, error) {
	conn, err := c.dial()
	if err != nil && c.StartDaemon != nil {
		if err := c.StartDaemon(ctx); err != nil {
			return nil, err
		}
		conn, err = c.dial()
	}
	if err != nil {
		return nil, Errorf(Unreachable, "this machine's daemon does not answer: %v", err).Hintf("start it with `ibeji daemon`")
	}
	head := fmt.Appendf(nil, "GET /v1/%s?device=%s HTTP/1.1\r\nHost: ibeji\r\nConnection: Upgrade\r\nUpgrade: %s\r\n\r\n",
		route, url.QueryEscape(c.Device), Protocol)
	if _, err := conn.Write(append(head, first...)); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

func (c Client) dial() (*net.UnixConn, error) {
	return net.DialUnix("unix", nil, &net.UnixAddr{Name: c.Socket, Net: "unix"})
}

// Answers reports whether a daemon is listening.
func (c Client) Answers() bool {
	conn, err := c.dial()
	return err == nil && conn.Close() == nil
}

// upgraded skips the HTTP response that comes before the frames.
type upgraded struct {
	net.Conn
	frames io.Reader
	// Past the deadline only silence ends the call, so that output which is merely
	// read slowly is not lost.
	deadline time.Time
}

func (u *upgraded) Read(buf []byte) (int, error) {
	if !u.deadline.IsZero() {
		_ = u.SetReadDeadline(time.Now().Add(max(time.Until(u.deadline), 0) + timeoutGrace))
	}
	if u.frames == nil {
		source := bufio.NewReader(u.Conn)
		if err := readUpgrade(source); err != nil {
			return 0, err
		}
		u.frames = source
	}
	return u.frames.Read(buf)
}

func readUpgrade(source *bufio.Reader) error {
	if _, err := source.Peek(1); err != nil {
		return err
	}
	// The usual answer is known to the byte, which spares a command the parser's start-up.
	if head, _ := source.Peek(min(source.Buffered(), len(Switching))); string(head) == Switching {
		_, err := source.Discard(len(head))
		return err
	}
	response, err := http.ReadResponse(source, nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusSwitchingProtocols {
		return nil
	}
	var failure Failure
	if json.NewDecoder(response.Body).Decode(&failure) != nil || failure.Error == nil {
		return fmt.Errorf("the daemon answered %s", response.Status)
	}
	return failure.Error
}

package ports

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"ibeji/internal/api"
)

const (
	stepTime     = 10 * time.Second
	maxAddresses = 4
	maxHeaders   = 1 << 20
)

// Target is what a check tries to reach. With no URL, it only connects.
type Target struct {
	Host string
	Port uint16
	URL  *url.URL
}

// ParseTarget reads an http(s) URL, or HOST:PORT.
func ParseTarget(spelled string) (Target, error) {
	isURL := strings.Contains(spelled, "://")
	whole := spelled
	if !isURL {
		whole = "//" + spelled
	}
	if parsed, err := url.Parse(whole); err == nil && parsed.Hostname() != "" {
		usual := map[string]string{"http": "80", "https": "443"}[parsed.Scheme]
		port, err := strconv.ParseUint(cmp.Or(parsed.Port(), usual), 10, 16)
		switch target := (Target{Host: parsed.Hostname(), Port: uint16(port)}); {
		case err != nil || port == 0:
		case usual != "":
			target.URL = parsed
			return target, nil
		case !isURL && parsed.Path == "":
			return target, nil
		}
	}
	return Target{}, api.Errorf(api.Usage, "%q is neither an http(s) URL nor HOST:PORT", spelled).Hintf("write it like https://example.com/health or localhost:5432")
}

// checker goes through the steps of one check.
type checker struct {
	ctx context.Context
	api.Checked
}

// step reports whether it went well.
func (c *checker) step(name string, try func(context.Context) error) bool {
	ctx, cancel := context.WithTimeout(c.ctx, stepTime)
	defer cancel()
	began := time.Now()
	err := try(ctx)
	step := api.CheckStep{Step: name, DurationMS: float64(time.Since(began).Microseconds()) / 1000}
	if failure, ok := errors.AsType[*net.DNSError](err); ok {
		step.Error = failure.Err
	} else if failure, ok := errors.AsType[*os.SyscallError](err); ok {
		step.Error = failure.Err.Error()
	} else if err != nil && (ctx.Err() != nil || os.IsTimeout(err)) {
		step.Error = fmt.Sprintf("no answer within %.0f s", time.Since(began).Seconds())
	} else if err != nil {
		step.Error = err.Error()
	}
	c.Steps, c.Reached = append(c.Steps, step), err == nil
	return c.Reached
}

// Check tries each step in turn. It uses no proxy, follows no redirect and reads no body.
// admitOwn is asked before any address of this machine's own is tried.
func Check(ctx context.Context, target Target, admitOwn func() error) (api.Checked, error) {
	c := &checker{ctx: ctx}
	addresses := Loopback(target.Host)
	if address, err := netip.ParseAddr(target.Host); err == nil && !address.IsUnspecified() {
		addresses = []netip.Addr{address.Unmap()}
	} else if addresses == nil && !c.step("dns", func(ctx context.Context) (err error) {
		addresses, err = net.DefaultResolver.LookupNetIP(ctx, "ip", target.Host)
		return err
	}) {
		return c.Checked, context.Cause(ctx)
	}
	if addresses = addresses[:min(len(addresses), maxAddresses)]; anyOwn(addresses) {
		if err := admitOwn(); err != nil {
			return api.Checked{}, err
		}
	}
	var socket *net.TCPConn
	if c.step("connect", func(ctx context.Context) (err error) {
		socket, err = Dial(ctx, addresses, target.Port)
		return err
	}) {
		defer socket.Close()
		if c.Address = socket.RemoteAddr().String(); target.URL != nil {
			c.request(socket, target)
		}
	}
	return c.Checked, context.Cause(ctx)
}

func anyOwn(addresses []netip.Addr) bool {
	own, err := net.InterfaceAddrs()
	for _, address := range addresses {
		if address = address.Unmap(); err != nil || address.IsLoopback() || address.WithZone("").IsUnspecified() {
			return true
		}
		for _, each := range own {
			if network, ok := each.(*net.IPNet); ok && network.IP.Equal(address.AsSlice()) {
				return true
			}
		}
	}
	return false
}

func (c *checker) request(conn net.Conn, target Target) {
	if target.URL.Scheme == "https" {
		secured := tls.Client(conn, &tls.Config{ServerName: target.Host})
		if conn = secured; !c.step("tls", secured.HandshakeContext) {
			return
		}
	}
	c.step("http", func(ctx context.Context) error {
		defer context.AfterFunc(ctx, func() { conn.Close() })()
		request := &http.Request{Method: http.MethodGet, URL: target.URL, Header: http.Header{"User-Agent": {"ibeji"}}, Close: true}
		if password, given := target.URL.User.Password(); given {
			request.SetBasicAuth(target.URL.User.Username(), password)
		}
		if err := request.Write(conn); err != nil {
			return err
		}
		for replies := bufio.NewReader(io.LimitReader(conn, maxHeaders)); ; {
			//nolint:bodyclose // Closing the body would read it. The connection is closed instead.
			response, err := http.ReadResponse(replies, request)
			if err != nil {
				// The library's error quotes what the server sent.
				return errors.New("it did not answer in HTTP")
			}
			// An interim reply, such as 103 Early Hints, comes before the real one.
			if status := response.StatusCode; status >= http.StatusOK || status == http.StatusSwitchingProtocols {
				c.Status = status
				return nil
			}
		}
	})
}

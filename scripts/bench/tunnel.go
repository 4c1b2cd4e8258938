package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"time"

	"ibeji/internal/api"
)

const (
	servedPort   = "3000"
	forwardedAt  = "3001"
	servedBlock  = 1 << 20
	servedBlocks = 1 << 10
)

// serve and fetch are the two ends of the tunnel's row. Each is this program again, inside a namespace.
func serve(port string) error {
	listener, err := net.Listen("tcp", "127.0.0.1:"+port)
	for block := make([]byte, servedBlock); err == nil; {
		var conn net.Conn
		if conn, err = listener.Accept(); err == nil {
			for range servedBlocks {
				_, _ = conn.Write(block)
			}
			conn.Close()
		}
	}
	return err
}

func fetch(port string) {
	conn, err := net.Dial("tcp", "127.0.0.1:"+port)
	total := 0
	for block := make([]byte, servedBlock); err == nil; {
		var n int
		n, err = conn.Read(block)
		total += n
	}
	fmt.Println(total)
}

// openTunnels brings the desktop's served port to the laptop twice: as itself through ibeji, and at forwardedAt through ssh.
func (l *lab) openTunnels(ctx context.Context) error {
	_, err := api.OpenTunnel.Call(ctx, l.laptop.Client(), api.TunnelRequest{Port: 3000})
	return errors.Join(err, l.client(ctx, "ssh", append(l.sshOptions(), "-O", "forward", "-L", forwardedAt+":127.0.0.1:"+servedPort, "desktop")...).Run())
}

func tunnelThroughput(ctx context.Context, l *lab) (result, error) {
	self, err := os.Executable()
	if err != nil {
		return result{}, err
	}
	err = errors.Join(l.openTunnels(ctx), l.background(l.desktop.Command(ctx, self, "-serve", servedPort)))
	fetching := func(port string) trial {
		return printing(fmt.Sprintln(servedBlock*servedBlocks), func() *exec.Cmd { return l.laptop.Command(ctx, self, "-fetch", port) })
	}
	if err == nil {
		err = until(ctx, "the server", func() bool { _, err := fetching(forwardedAt)(); return err == nil })
	}
	if err != nil {
		return result{}, err
	}
	return l.compare(15, fetching(servedPort), "`ssh -L`", fetching(forwardedAt))
}

// shortConnections makes the row for some HTTP requests, one after another, each on a connection of its own.
func shortConnections(count int) measurement {
	return func(ctx context.Context, l *lab) (result, error) {
		listener, err := inside(l.network.Ends[1], func() (net.Listener, error) { return net.Listen("tcp", "127.0.0.1:"+servedPort) })
		if err != nil {
			return result{}, err
		}
		server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.WriteString(w, r.URL.Path)
		})}}
		server.Start()
		defer server.Close()
		if err := l.openTunnels(ctx); err != nil {
			return result{}, err
		}
		asking := func(port string) trial {
			return func() (time.Duration, error) {
				return inside(l.network.Ends[0], func() (_ time.Duration, err error) {
					began := time.Now()
					for n := 0; n < count && err == nil; n++ {
						err = askOnce(port, fmt.Sprint("/", n))
					}
					return time.Since(began), err
				})
			}
		}
		return l.compare(40, asking(servedPort), "`ssh -L`", asking(forwardedAt))
	}
}

func askOnce(port, path string) error {
	conn, err := net.Dial("tcp", "127.0.0.1:"+port)
	if err != nil {
		return err
	}
	defer conn.Close()
	fmt.Fprintf(conn, "GET %s HTTP/1.0\r\n\r\n", path)
	_ = conn.SetReadDeadline(time.Now().Add(time.Minute))
	reply, err := io.ReadAll(conn)
	_, body, _ := strings.Cut(string(reply), "\r\n\r\n")
	return errors.Join(err, same(body, path))
}

package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"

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

func tunnelThroughput(ctx context.Context, l *lab) (result, error) {
	self, err := os.Executable()
	if err != nil {
		return result{}, err
	}
	_, err = api.OpenTunnel.Call(ctx, l.laptop.Client(), api.TunnelRequest{Port: 3000})
	err = errors.Join(err, l.background(l.desktop.Command(ctx, self, "-serve", servedPort)),
		l.client(ctx, "ssh", append(l.sshOptions(), "-O", "forward", "-L", forwardedAt+":127.0.0.1:"+servedPort, "desktop")...).Run())
	fetching := func(port string) trial {
		return printing(fmt.Sprintln(servedBlock*servedBlocks), func() *exec.Cmd { return l.laptop.Command(ctx, self, "-fetch", port) })
	}
	if err == nil {
		err = until(ctx, "the server", func() bool { _, err := fetching(forwardedAt)(); return err == nil })
	}
	if err != nil {
		return result{}, err
	}
	return compare(15, fetching(servedPort), "`ssh -L`", fetching(forwardedAt))
}

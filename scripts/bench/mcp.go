package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
)

// mcpRunTrue times a call from its line on the server's stdin to its reply's on stdout.
func mcpRunTrue(ctx context.Context, l *lab) (result, error) {
	server := l.client(ctx, "ibeji", "mcp")
	in, inErr := server.StdinPipe()
	out, outErr := server.StdoutPipe()
	if err := errors.Join(inErr, outErr, server.Start()); err != nil {
		return result{}, err
	}
	l.afterwards(func() {
		in.Close()
		_ = server.Wait()
	})
	replies, id := bufio.NewReader(out), 0
	ask := func(method, params, want string) (time.Duration, error) {
		id++
		began := time.Now()
		fmt.Fprintf(in, `{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`+"\n", id, method, params)
		reply, err := replies.ReadString('\n')
		if !strings.Contains(reply, want) {
			err = errors.Join(err, fmt.Errorf("%s gave %s", method, reply))
		}
		return time.Since(began), err
	}
	if _, err := ask("initialize", `{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}`, "ibeji"); err != nil {
		return result{}, err
	}
	fmt.Fprintln(in, `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	return compare(300, func() (time.Duration, error) {
		return ask("tools/call", `{"name":"run_remote_command","arguments":{"command":"true"}}`, `"exit 0"`)
	}, "ssh, ControlMaster", l.sshRuns(ctx, "", "true"))
}

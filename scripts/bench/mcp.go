package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"ibeji/internal/api"
)

// toolCaller times a call from its line on the server's stdin to its reply's on stdout, and returns the reply's first text.
type toolCaller func(tool, arguments string) (string, time.Duration, error)

func (l *lab) startMCP(ctx context.Context) (toolCaller, error) {
	server := l.client(ctx, "ibeji", "mcp")
	in, inErr := server.StdinPipe()
	out, outErr := server.StdoutPipe()
	if err := errors.Join(inErr, outErr, l.background(server)); err != nil {
		return nil, err
	}
	replies, id := bufio.NewReader(out), 0
	ask := func(method, params string) ([]byte, error) {
		id++
		fmt.Fprintf(in, `{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`+"\n", id, method, params)
		return replies.ReadBytes('\n')
	}
	_, err := ask("initialize", `{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}`)
	fmt.Fprintln(in, `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	return func(tool, arguments string) (string, time.Duration, error) {
		began := time.Now()
		line, err := ask("tools/call", fmt.Sprintf(`{"name":%q,"arguments":%s}`, tool, arguments))
		took := time.Since(began)
		var reply struct {
			Result struct {
				Content []struct{ Text string }
				IsError bool
			}
		}
		if json.Unmarshal(line, &reply) != nil || reply.Result.IsError || len(reply.Result.Content) == 0 {
			return "", 0, errors.Join(err, fmt.Errorf("%s gave %.500s", tool, line))
		}
		return reply.Result.Content[0].Text, took, nil
	}, err
}

func mcpRunTrue(ctx context.Context, l *lab) (result, error) {
	call, err := l.startMCP(ctx)
	if err != nil {
		return result{}, err
	}
	return l.compare(300, func() (time.Duration, error) {
		reply, took, err := call("run_remote_command", `{"command":"true"}`)
		return took, errors.Join(err, same(reply, "exit 0"))
	}, "ssh, ControlMaster", l.sshRuns(ctx, "", "true"))
}

var entryName = regexp.MustCompile(`entry-\d+`)

// firstEntries is as much of the wide folder as one reply is sure to hold.
func firstEntries(listing string) string {
	return strings.Join(entryName.FindAllString(listing, 500), " ")
}

// mcpReading makes the row for a tool that has to answer as a command does.
func mcpReading(what input, tool, arguments, command string, normal func(string) string) measurement {
	return func(ctx context.Context, l *lab) (result, error) {
		_, err := l.plant(ctx, l.desktop, what)
		call, startErr := l.startMCP(ctx)
		theirs, peer, want, peerErr := l.peerAnswers(ctx, command, normal)
		if err = errors.Join(err, startErr, peerErr); err != nil {
			return result{}, err
		}
		return l.compare(100, func() (time.Duration, error) {
			reply, took, err := call(tool, arguments)
			return took, errors.Join(err, same(normal(reply), normal(want)))
		}, peer, theirs)
	}
}

// mcpWriting makes the row for a tool that has to change a file as a command does. Both are given its old and new word.
func mcpWriting(tool, arguments, peer, command string) measurement {
	return func(ctx context.Context, l *lab) (result, error) {
		file := filepath.Join(l.desktop.Home, "note")
		call, err := l.startMCP(ctx)
		word := api.NewID()
		if err = errors.Join(err, os.WriteFile(file, []byte(word), 0o600)); err != nil {
			return result{}, err
		}
		changing := func(template string, change func(filled string) (time.Duration, error)) trial {
			return func() (time.Duration, error) {
				old := word
				word = api.NewID()
				took, err := change(strings.NewReplacer("OLD", old, "NEW", word).Replace(template))
				content, readErr := os.ReadFile(file)
				return took, errors.Join(err, readErr, same(string(content), word))
			}
		}
		return l.compare(100, changing(arguments, func(arguments string) (time.Duration, error) {
			_, took, err := call(tool, arguments)
			return took, err
		}), peer, changing(command, func(command string) (time.Duration, error) { return l.sshRuns(ctx, "", "cd && "+command)() }))
	}
}

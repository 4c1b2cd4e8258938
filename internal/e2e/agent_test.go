package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"ibeji/internal/api"
)

type arguments = map[string]any

// agent is an MCP client called claude, with an `ibeji mcp` of its own.
type agent struct {
	t        *testing.T
	send     func(context.Context, *sdk.CallToolParams) (*sdk.CallToolResult, error)
	leave    func()
	progress output
}

// connector starts an agent in a folder.
type connector func(m *machine, folder string) *agent

// withEachClient runs a test with the official Go client, and with the official TypeScript one.
func withEachClient(t *testing.T, test func(*testing.T, connector)) {
	t.Parallel()
	t.Run("go", func(t *testing.T) { test(t, goAgent) })
	t.Run("typescript", func(t *testing.T) { test(t, typeScriptAgent) })
}

func (m *machine) mcpSession(folder string, options *sdk.ClientOptions) *sdk.ClientSession {
	server := m.Command(context.Background(), "ibeji", "mcp")
	server.Dir = m.path(folder)
	session, err := sdk.NewClient(&sdk.Implementation{Name: "claude-code"}, options).Connect(m.t.Context(), &sdk.CommandTransport{Command: server}, nil)
	check(m.t, err)
	m.t.Cleanup(func() { session.Close() })
	return session
}

func goAgent(m *machine, folder string) *agent {
	a := &agent{t: m.t}
	session := m.mcpSession(folder, &sdk.ClientOptions{ProgressNotificationHandler: func(_ context.Context, note *sdk.ProgressNotificationClientRequest) {
		_, _ = a.progress.Write([]byte(note.Params.Message + "\n"))
	}})
	a.leave = func() { check(m.t, session.Close()) }
	a.send = func(ctx context.Context, params *sdk.CallToolParams) (*sdk.CallToolResult, error) {
		params.SetProgressToken(api.NewID())
		return session.CallTool(ctx, params)
	}
	return a
}

func typeScriptAgent(m *machine, folder string) *agent {
	need(m.t, "node")
	script, _ := filepath.Abs("testdata/mcpclient/client.js")
	if _, err := os.Stat("testdata/mcpclient/node_modules"); err != nil {
		lacking(m.t, "`npm ci` in internal/e2e/testdata/mcpclient")
	}
	type message struct {
		ID       string              `json:"id"`
		Params   *sdk.CallToolParams `json:"params,omitempty"`
		Progress string              `json:"progress,omitempty"`
		Result   *sdk.CallToolResult `json:"result,omitempty"`
		Error    string              `json:"error,omitempty"`
	}
	node := m.Command(context.Background(), "node", script)
	node.Dir, node.Stderr = m.path(folder), os.Stderr
	in, _ := node.StdinPipe()
	out, _ := node.StdoutPipe()
	check(m.t, node.Start())
	a, gone := &agent{t: m.t}, make(chan struct{})
	var waiting sync.Map
	go func() {
		defer close(gone)
		for decoder := json.NewDecoder(out); ; {
			var next message
			if decoder.Decode(&next) != nil {
				_ = node.Wait()
				return
			} else if reply, _ := waiting.Load(next.ID); next.Progress == "" {
				reply.(chan message) <- next
			}
			_, _ = a.progress.Write([]byte(next.Progress + "\n"))
		}
	}()
	a.leave = func() {
		in.Close()
		<-gone
	}
	m.t.Cleanup(a.leave)
	a.send = func(ctx context.Context, params *sdk.CallToolParams) (*sdk.CallToolResult, error) {
		id, reply := api.NewID(), make(chan message, 1)
		waiting.Store(id, reply)
		_ = json.NewEncoder(in).Encode(message{ID: id, Params: params})
		select {
		case <-ctx.Done():
			return nil, errors.Join(ctx.Err(), json.NewEncoder(in).Encode(message{ID: id}))
		case <-gone:
			return nil, errors.New("the client has ended")
		case got := <-reply:
			if got.Result == nil {
				return nil, errors.New(got.Error)
			}
			return got.Result, nil
		}
	}
	return a
}

// reply is a call that may still be under way.
type reply struct {
	t      *testing.T
	cancel func()
	wait   func() (*sdk.CallToolResult, error)
}

func (a *agent) call(tool string, given arguments) reply {
	ctx, cancel := context.WithTimeout(a.t.Context(), patience)
	a.t.Cleanup(cancel)
	wait := sync.OnceValues(func() (*sdk.CallToolResult, error) {
		return a.send(ctx, &sdk.CallToolParams{Name: tool, Arguments: given})
	})
	go wait() //nolint:errcheck // Whoever waits gets it.
	return reply{a.t, cancel, wait}
}

func (a *agent) run(command string) reply {
	return a.call("run_remote_command", arguments{"command": command})
}

func (r reply) result() *sdk.CallToolResult {
	r.t.Helper()
	result, err := r.wait()
	check(r.t, err)
	return result
}

// blocks holds every reply to what a model can take.
func (r reply) blocks() (blocks []string) {
	r.t.Helper()
	for _, content := range r.result().Content {
		if block, ok := content.(*sdk.TextContent); ok {
			blocks = append(blocks, block.Text)
		}
	}
	if all := strings.Join(blocks, ""); len(all) > 20_000 || strings.Contains(all, "\x1b") || r.result().StructuredContent != nil {
		r.t.Fatalf("a reply of %d bytes: %.300q", len(all), all)
	}
	return blocks
}

func (r reply) text() string {
	r.t.Helper()
	return strings.Join(r.blocks(), "\n")
}

// says expects a success that matches, and returns the pattern's last group.
func (r reply) says(pattern string) string {
	r.t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(r.text())
	if match == nil || r.result().IsError {
		r.t.Fatalf("expected %q, and got %.1500q … %q", pattern, r.text(), r.text()[max(len(r.text())-300, 0):])
	}
	return match[len(match)-1]
}

func (r reply) fails(code api.Code, pattern string) {
	r.t.Helper()
	var failure api.Failure
	blocks := r.blocks()
	err := json.Unmarshal([]byte(blocks[len(blocks)-1]), &failure)
	if err != nil || !r.result().IsError || failure.Error.Code != code || failure.Error.Hint == "" || !regexp.MustCompile(pattern).MatchString(r.text()) {
		r.t.Fatalf("expected %s with %q, and got %.1500q", code, pattern, blocks)
	}
}

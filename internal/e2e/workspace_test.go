package e2e

import (
	"context"
	"net/url"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"ibeji/internal/api"
)

//nolint:staticcheck // Roots are deprecated, but editors use them.
func TestEditorThatStartsInHomeWorksInItsRoot(t *testing.T) {
	laptop, _ := twins(t, api.BypassMode)
	laptop.write("my atlas/pkg/a.txt", "first")
	laptop.space("add", "my atlas", "desktop:elsewhere", "--name", "atlas").ok()
	editor := func(folder, root string) *agent {
		server := laptop.Command(context.Background(), "ibeji", "mcp")
		server.Dir = laptop.path(folder)
		client := sdk.NewClient(&sdk.Implementation{Name: "cursor"}, nil)
		client.AddRoots(&sdk.Root{URI: (&url.URL{Scheme: "file", Path: laptop.path(root)}).String()})
		session, err := client.Connect(t.Context(), &sdk.CommandTransport{Command: server}, &sdk.ClientSessionOptions{ProtocolVersion: "2025-11-25"})
		check(t, err)
		t.Cleanup(func() { session.Close() })
		return &agent{t: t, send: session.CallTool}
	}
	cursor := editor(".", "my atlas")
	cursor.run("pwd").says("/elsewhere\n?$")
	cursor.call("read_remote_file", arguments{"path": "pkg/a.txt"}).says("^first$")
	editor("my atlas/pkg", "my atlas").run("pwd").says("/elsewhere/pkg\n?$")
	editor(".", "gone").run(`test "$PWD" -ef ~`).says("^exit 0")
}

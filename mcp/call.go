package mcp

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"ibeji/internal/api"
	"ibeji/internal/text"
)

// call is one use of a tool, and its reply so far.
type call struct {
	*server
	// Folder stands in for the server's, which may not be the agent's.
	Folder  string
	client  api.Client
	content []sdk.Content

	mu      sync.Mutex
	notices []string
}

func (s *server) newCall(ctx context.Context, request *sdk.CallToolRequest) *call {
	c := &call{server: s, client: s.Client}
	c.client.Via, c.client.Due = "mcp", time.Now().Add(patience)
	c.Folder = s.workspace(ctx, request)
	c.client.Agent = cmp.Or(s.Client.Agent, agentName(cmp.Or(request.ClientInfo(), &sdk.Implementation{}).Name))
	c.client.Notice = func(notice string) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.notices = append(c.notices, notice)
	}
	return c
}

// agentName is what prompts and the trace call a client.
func agentName(client string) string {
	name := strings.Join(strings.FieldsFunc(strings.ToLower(client), func(r rune) bool { return !api.IsName(string(r)) }), "-")
	for _, known := range []string{"claude", "codex", "cursor", "gemini"} {
		if strings.HasPrefix(name, known) {
			return known
		}
	}
	if strings.HasPrefix(name, "visual-studio-code") {
		return "vscode"
	}
	return cmp.Or(name[:min(len(name), 40)], "agent")
}

// aim refuses this machine, where no gate would stand between a client and a shell.
func (c *call) aim(ctx context.Context, device string) error {
	if device == "" {
		return nil
	}
	self, err := api.Status.Call(ctx, c.client, api.None{})
	if err == nil && strings.EqualFold(device, self.Name) {
		err = api.Errorf(api.Usage, "%s is this machine, and these tools act only on the other", self.Name).Hintf("leave the device out, or use your own tools")
	}
	c.client.Device = device
	return err
}

// reportProgress tells a client that asked for it why the call is taking long.
func (c *call) reportProgress(ctx context.Context, request *sdk.CallToolRequest) (stop func()) {
	token := request.Params.GetProgressToken()
	if token == nil {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	var reporting sync.WaitGroup
	reporting.Go(func() {
		for began, reported := time.Now(), 0; api.Sleep(ctx, progressEvery); {
			c.mu.Lock()
			message := cmp.Or(strings.Join(c.notices[reported:], "; "), "still going")
			reported = len(c.notices)
			c.mu.Unlock()
			_ = request.Session.NotifyProgress(ctx, &sdk.ProgressNotificationParams{ProgressToken: token, Progress: time.Since(began).Seconds(), Message: message})
		}
	})
	return func() {
		cancel()
		reporting.Wait()
	}
}

// say adds a block to the reply.
func (c *call) say(format string, args ...any) {
	c.content = append(c.content, &sdk.TextContent{Text: fmt.Sprintf(format, args...)})
}

func (c *call) finish(err error) *sdk.CallToolResult {
	c.mu.Lock()
	defer c.mu.Unlock()
	if lasting := slices.DeleteFunc(slices.Clone(c.notices), api.IsPassing); len(lasting) > 0 {
		c.sayLines(lasting, "")
	}
	if err != nil {
		c.content = append(c.content, failure(err))
	}
	return &sdk.CallToolResult{Content: c.content, IsError: err != nil}
}

// sayLines says as many lines as fit, or with no lines says none.
func (c *call) sayLines(lines []string, none string) {
	switch joined, count := fitLines(lines); {
	case len(lines) == 0:
		c.say("%s", none)
	case count < len(lines):
		c.say("%s\n[%d more lines do not fit]", joined, len(lines)-count)
	default:
		c.say("%s", joined)
	}
}

func (c *call) sayPassedOver(why string, some api.Some) {
	if some.Count > 0 {
		c.say("[%s: %s]", why, text.Shorten(text.Visible(some.Brief().String()), 500))
	}
}

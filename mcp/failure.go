package mcp

import (
	"context"
	"encoding/json"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"ibeji/internal/api"
	"ibeji/internal/text"
)

var errNoReply = &api.Error{
	Code: api.Deadline, Message: "there was no reply within 50 s, so the outcome is unknown",
	Hint: "ask for less at once, or see with list_devices whether the link is up",
}

// nextSteps stand in for hints that speak to a person, who could approve or widen access.
var nextSteps = map[api.Code]string{
	api.TimedOut: "Nobody is there to approve it, and nothing was done. Do not retry in a loop: tell your user, and ask again once they say that someone is there.",
	api.Declined: "A person said no. Do not retry it or reach the same end another way: ask your user.",
	api.Paused:   "A person has paused all agents. Stop, and tell your user.",
}

// toolHints stand in for hints that name a command or a flag, where a tool has its like.
var toolHints = []struct{ naming, hint string }{
	{"ibeji access", "Do not retry. Tell your user, who can change what is granted."},
	{"ibeji pair", "Tell your user to run `ibeji pair` on both machines."},
	{"ibeji ps", "list_remote_processes lists the jobs."},
	{"ibeji attach", "Do not start it again: read_job with its ID says whether it ran."},
	{"ibeji ls", "Check the path with list_remote_dir."},
	{"ibeji run`", "Use run_remote_command."},
	{"ibeji space wait", "Call wait_for_sync until it passes."},
	{"--cwd", "Check cwd, or make the folder first."},
	{"--timeout", "Give it longer, if it needs that."},
}

func failure(err error) sdk.Content {
	worded := *api.AsError(err)
	for _, each := range toolHints {
		if strings.Contains(worded.Hint, each.naming) {
			worded.Hint = each.hint
			break
		}
	}
	if step, known := nextSteps[worded.Code]; known {
		worded.Hint = step
	}
	const longest = 900
	worded.Message, worded.Hint, worded.Cut = text.Shorten(text.Visible(worded.Message), longest), text.Shorten(text.Visible(worded.Hint), longest), false
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(api.Failure{Error: &worded})
	return &sdk.TextContent{Text: strings.TrimSpace(encoded.String())}
}

// wordBadArguments gives the SDK's own refusals a code and a next step.
func wordBadArguments(next sdk.MethodHandler) sdk.MethodHandler {
	return func(ctx context.Context, method string, request sdk.Request) (sdk.Result, error) {
		result, err := next(ctx, method, request)
		if called, ok := result.(*sdk.CallToolResult); ok && called != nil && called.GetError() != nil {
			called.Content = []sdk.Content{failure(api.Errorf(api.Usage, "%v", called.GetError()).Hintf("Nothing was done. Give the arguments as the tool's schema has them."))}
		}
		return result, err
	}
}

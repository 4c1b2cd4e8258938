package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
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
	{"ibeji access", "Do not retry. Tell your user: a person at that machine can change what is granted."},
	{"is a guest of", "Give device: list_devices names the hosts that this machine is a guest of."},
	{"`ibeji pair` on both", "Tell your user to pair the two machines, with `ibeji pair`."},
	{"its twin is", "Leave device out. Put ./ before a path that has a colon."},
	{"ibeji ps", "list_remote_processes lists the jobs. One is forgotten after many later ones, or if its daemon crashes, so this does not show that it never ran: look for its effects."},
	{"ibeji attach", "Do not start it again: use read_job once list_devices says live."},
	{"shows how far it got", "It may have been done. Once list_devices says live, look before you repeat it."},
	{"ibeji ls", "Check the path. list_remote_dir lists the twin's folders."},
	{"ibeji run`", "Use run_remote_command."},
	{"ibeji space wait", "Call wait_for_sync until it passes."},
	{"discard", "Merge what you want of each .conflict-from- copy into its original, and delete the copy."},
	{"ibeji tunnel", "list_remote_ports lists the tunnels."},
	{"--cwd", "Check cwd, or make the folder first."},
	{"--timeout", "Give it longer, if it needs that."},
}

// asArguments words a command's flags as a tool's arguments.
func asArguments(hint string) string {
	return strings.NewReplacer("-F", "literal", "--glob", "glob", " -C", " context", "`run --no-sync`", "no_sync").Replace(hint)
}

func failure(err error) sdk.Content {
	worded := *api.AsError(err)
	for _, each := range toolHints {
		if strings.Contains(worded.Hint, each.naming) {
			worded.Hint = each.hint
			break
		}
	}
	worded.Hint = asArguments(worded.Hint)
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

// withoutNulls drops them, since that is how some models leave an argument out.
func withoutNulls(arguments json.RawMessage) json.RawMessage {
	var byName map[string]json.RawMessage
	if json.Unmarshal(arguments, &byName) != nil {
		return arguments
	}
	maps.DeleteFunc(byName, func(_ string, value json.RawMessage) bool { return string(value) == "null" })
	arguments, _ = json.Marshal(byName)
	return arguments
}

// wordBadArguments gives the SDK's own refusals a code and a next step.
func wordBadArguments(next sdk.MethodHandler) sdk.MethodHandler {
	return func(ctx context.Context, method string, request sdk.Request) (sdk.Result, error) {
		if call, ok := request.GetParams().(*sdk.CallToolParamsRaw); ok && bytes.Contains(call.Arguments, []byte("null")) {
			call.Arguments = withoutNulls(call.Arguments)
		}
		result, err := next(ctx, method, request)
		if called, ok := result.(*sdk.CallToolResult); ok && called != nil && called.GetError() != nil {
			called.Content = []sdk.Content{failure(api.Errorf(api.Usage, "%v", called.GetError()).Hintf("Nothing was done. Give the arguments as the tool's schema has them."))}
		}
		return result, err
	}
}

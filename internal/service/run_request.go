package service

import (
	"slices"
	"strings"

	"ibeji/internal/api"
	"ibeji/internal/gate"
	"ibeji/internal/text"
)

// checkRun refuses a request that no front end would make.
func checkRun(request api.RunRequest) error {
	hasNUL := func(word api.Raw) bool { return strings.Contains(string(word), "\x00") }
	if slices.ContainsFunc(slices.Concat(request.Command, request.Env, []api.Raw{request.Cwd, request.From}), hasNUL) {
		return api.Errorf(api.Usage, "a command cannot hold a NUL byte").Hintf("pass such data as input")
	}
	if slices.ContainsFunc(request.Env, func(pair api.Raw) bool { return strings.Index(string(pair), "=") < 1 }) {
		return api.Errorf(api.Usage, "a variable lacks its name or its value").Hintf("write it as NAME=value")
	}
	if slices.ContainsFunc(request.Ambient, func(pair string) bool { return !api.IsAmbient(pair) }) {
		return api.Errorf(api.Usage, "only language and terminal variables can be ambient").Hintf("put the others in env")
	}
	if request.ID != "" && !api.IsJobID(request.ID) {
		return api.Errorf(api.Usage, "%q cannot be a job's ID", request.ID).Hintf("use six of the letters a to z and the digits 2 to 7")
	}
	if request.Name != "" && (!api.IsName(request.Name) || !request.Detach || request.Terminal == nil) {
		return api.Errorf(api.Usage, "%q cannot name this job", request.Name).Hintf("only a shell has a name, of up to 63 letters, digits, dashes and underscores")
	}
	if request.Detach && request.Input != api.NoInput {
		return api.Errorf(api.Usage, "a detached job takes no input from its caller").Hintf("put the input in a file there")
	}
	return api.OneOf("kind of input", request.Input, []api.Input{api.NoInput, api.TypedInput, api.PipedInput, api.UnknownInput})
}

// runAction says all that approving the request grants.
func runAction(request api.RunRequest) gate.Action {
	action := gate.Action{Needs: []api.Capability{api.CanRun}, Command: &request, Summary: "run " + request.Line()}
	if len(request.Command) == 0 {
		action.Summary = "open a shell"
	}
	action.AddDetail("in", string(request.Cwd))
	for _, pair := range request.Env {
		name, value, _ := strings.Cut(string(pair), "=")
		action.AddDetail("sets", text.Quote(name)+"="+text.Quote(value))
	}
	if request.Detach {
		action.AddDetail("lasts", "goes on by itself, until it ends or is stopped")
	}
	switch {
	case request.Terminal != nil && request.Input != api.PipedInput:
		action.AddDetail("input", "has a terminal, and reads what is typed there")
	case request.Input == api.PipedInput:
		action.AddDetail("input", "reads piped input, which is not shown here")
	case request.Input == api.UnknownInput:
		action.AddDetail("input", "may read piped input, which is not shown here")
	case request.Input == api.TypedInput:
		action.AddDetail("input", "reads what is typed there")
	}
	return action
}

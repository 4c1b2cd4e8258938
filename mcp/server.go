// Package mcp is the front end for coding agents: tools that speak the Model Context
// Protocol on stdio, each a call or two on the local API, with a reply made for a model.
package mcp

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"ibeji/internal/api"
)

const (
	// Clients give up after 60 s. The daemons answer by patience, and lastMoment is for when they cannot.
	patience      = 47 * time.Second
	lastMoment    = 50 * time.Second
	progressEvery = 2 * time.Second
)

const instructions = `ibeji joins this computer to one other, its twin, and these tools act on the twin. ` +
	`A space is a folder that is synced between the two: edit its files here with your usual tools, and ` +
	`run_remote_command runs there on exactly what you saved, and brings its changes back. ` +
	`A relative path starts from the twin's copy of your working folder if that is in a space, and otherwise from its home. ` +
	`A person at the twin may be asked to approve a call. As a guest of another machine, give its name as device.`

// Options says where the server stands.
type Options struct {
	// Client reaches this machine's daemon. If it names no Agent, the MCP client's name is taken.
	Client api.Client
	// Home and Folder, the real path of the working folder, are this machine's.
	Home, Folder string
}

type server struct {
	Options
	sdk *sdk.Server
	// told has, for each job, how much of its output the agent has been given.
	told sync.Map
}

// Serve speaks on stdin and stdout until the client leaves.
func Serve(ctx context.Context, options Options) error {
	return newServer(options).sdk.Run(ctx, &sdk.StdioTransport{MaxLineLength: 8 * api.MaxMessage})
}

func newServer(options Options) *server {
	s := &server{Options: options}
	s.sdk = sdk.NewServer(&sdk.Implementation{Name: "ibeji", Version: api.Version()}, &sdk.ServerOptions{
		Instructions: instructions, Capabilities: &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{}},
	})
	s.sdk.AddReceivingMiddleware(wordBadArguments)
	s.addMachineTools()
	s.addFileTools()
	s.addJobTools()
	return s
}

// effect is what a tool's annotations promise.
type effect int

const (
	reads effect = iota
	// probes reads, and from beyond the two machines.
	probes
	// sets destroys nothing, and overwrites may. Both come to the same if repeated.
	sets
	overwrites
	changes
	// commands can do anything.
	commands
)

func (e effect) annotations() *sdk.ToolAnnotations {
	return &sdk.ToolAnnotations{
		ReadOnlyHint: e <= probes, DestructiveHint: new(e >= overwrites), IdempotentHint: e <= overwrites, OpenWorldHint: new(e == probes || e == commands),
	}
}

// on is the argument that every tool takes, but for those about the pair.
type on struct {
	Device string `json:"device,omitempty" jsonschema:"Default: the twin"`
}

func (o on) device() string { return o.Device }

func (s *server) addTool[Arguments any](name string, effect effect, description string, do func(*call, context.Context, Arguments) error) {
	tool := &sdk.Tool{Name: name, Description: description, Annotations: effect.annotations()}
	sdk.AddTool(s.sdk, tool, func(ctx context.Context, request *sdk.CallToolRequest, arguments Arguments) (result *sdk.CallToolResult, _ any, _ error) {
		ctx, cancel := context.WithTimeoutCause(ctx, lastMoment, errNoReply)
		defer cancel()
		c := s.newCall(ctx, request)
		defer c.reportProgress(ctx, request)()
		defer func() {
			// The SDK would let it end the process, and every other call.
			if fault := recover(); fault != nil {
				slog.Error("a tool panicked", "tool", name, "panic", fault)
				result = c.finish(fmt.Errorf("%s hit a bug in ibeji", name))
			}
		}()
		var err error
		if aimed, ok := any(arguments).(interface{ device() string }); ok {
			err = c.aim(ctx, aimed.device())
		}
		if err == nil {
			err = do(c, ctx, arguments)
		}
		return c.finish(err), nil, nil
	})
}

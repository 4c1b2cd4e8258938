// Package hook is what a coding agent runs when it wants its person: it has ibeji ask, and gives
// the answer back. Whatever goes wrong, it decides nothing, and the agent asks as it always would.
package hook

import (
	"context"
	"encoding/json"
	"io"
	"slices"
	"time"

	"ibeji/internal/api"
)

const (
	// Patience is how long a request waits. The agent is told to allow a little more.
	Patience = time.Hour
	// awayTime is how long a keyboard has to have been still for nobody to be at it. Linux notes keys only every 8 s.
	awayTime   = 10 * time.Second
	reportTime = 2 * time.Second
)

// message is what an agent sends.
type message struct {
	Event    string                     `json:"hook_event_name"`
	Session  string                     `json:"session_id"`
	Cwd      string                     `json:"cwd"`
	Tool     string                     `json:"tool_name"`
	Input    map[string]json.RawMessage `json:"tool_input"`
	Subagent string                     `json:"agent_id"`
	Kind     string                     `json:"notification_type"`
}

// Hook serves one event of one agent.
type Hook struct {
	// Client names the agent, and starts no daemon.
	Client api.Client
	// LastKey returns when the agent's terminal was last typed at, if it has one.
	LastKey func() (time.Time, bool)
}

// Serve reads the event from in, and writes any decision to out.
func (h Hook) Serve(ctx context.Context, in io.Reader, out io.Writer) {
	var m message
	// A tool's input that is no object is left out, and then nothing is asked.
	unreadable := json.NewDecoder(io.LimitReader(in, 8*api.MaxMessage)).Decode(&m) != nil
	h.Client.Via = api.HookVia
	report := api.AgentReport{Session: m.Session}
	switch m.Event {
	case "PermissionRequest":
		if !unreadable && h.ask(ctx, m, out) {
			return
		}
		report.Call, report.State = m.call(), api.AtItsKeyboard
	case "Notification":
		if m.Kind != "ToolPermission" {
			return
		}
		report.State = api.AtItsKeyboard
	case "PostToolUse", "PostToolUseFailure":
		report.Call = m.call()
	case "Stop", "AfterAgent":
		report.State = api.Finished
	case "UserPromptSubmit", "SessionEnd":
	default:
		return
	}
	// Whoever has just typed there needs no telling.
	if report.State != "" && h.attended() {
		report.State = ""
	}
	ctx, cancel := context.WithTimeout(ctx, reportTime)
	defer cancel()
	_, _ = api.ReportAgent.Call(ctx, h.Client, report)
}

func (h Hook) attended() bool {
	typed, known := h.LastKey()
	return known && time.Since(typed) < awayTime
}

// ask reports whether the request was put to a person.
func (h Hook) ask(ctx context.Context, m message, out io.Writer) bool {
	request, showable := describe(m)
	if !showable || slices.Contains([]string{"AskUserQuestion", "ExitPlanMode"}, m.Tool) {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, Patience+reportTime)
	defer cancel()
	// Only Claude's main thread shows its own prompt while a hook runs.
	if h.Client.Agent != "claude" || m.Subagent != "" {
		typed, known := h.LastKey()
		if !known || time.Since(typed) < awayTime {
			return false
		}
		go h.yieldToKeys(ctx, typed, cancel)
	}
	request.AgentCall, request.For = api.AgentCall{Session: m.Session, Call: m.call()}, api.Duration(Patience)
	switch _, err := api.AskPermission.Call(ctx, h.Client, request); {
	case err == nil:
		decide(out, map[string]string{"behavior": "allow"})
	case api.Is(err, api.Declined):
		decide(out, map[string]string{"behavior": "deny", "message": "Your user denied this, through ibeji."})
	}
	return true
}

// yieldToKeys gives the question back as soon as someone is at the keyboard. It ends with ctx.
func (h Hook) yieldToKeys(ctx context.Context, before time.Time, yield func()) {
	for api.Sleep(ctx, 100*time.Millisecond) {
		if typed, known := h.LastKey(); !known || !typed.Equal(before) {
			yield()
		}
	}
}

func decide(out io.Writer, decision map[string]string) {
	_ = json.NewEncoder(out).Encode(map[string]any{"hookSpecificOutput": map[string]any{"hookEventName": "PermissionRequest", "decision": decision}})
}

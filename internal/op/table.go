// Package op holds the table of operations. Every call, from any client on
// either machine, goes through it, so none can skip the gate or the trace.
package op

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"ibeji/internal/api"
	"ibeji/internal/gate"
	"ibeji/internal/quota"
	"ibeji/internal/text"
	"ibeji/internal/trace"
)

// Table knows each operation, and takes each call through the steps it needs.
type Table struct {
	// Machine is this machine's name.
	Machine string
	Gate    *gate.Gate
	Trace   *trace.Log
	Relay   Relay
	// GuestFileLimit is the size of the largest file that a guest may put here.
	GuestFileLimit int64
	// StartedFor says whether a local process was started for another machine.
	StartedFor func(pid int) (api.Asker, bool)

	operations map[string]operation
	// working counts the calls that a restart would cut off.
	working atomic.Int64
	held    quota.Ledger
}

// Relay takes calls to other machines.
type Relay interface {
	// Resolve returns the name of the device meant. Empty means the twin.
	Resolve(device string) (string, error)
	// Call makes a call there. header.Timeout includes the time to connect.
	Call(ctx context.Context, device string, header api.Header, streams api.Streams) (json.RawMessage, error)
}

// Call is what a handler knows of its caller.
type Call struct {
	api.Streams
	// Who is the other machine or its agent. It is empty for this machine's person.
	Who api.Asker
	// Caller is whom the trace names, which can be this machine or a phone that acts as its person.
	Caller api.Asker
	// Agent is the name that the caller gave, if it is one.
	Agent string
	// Leave is what let the call through.
	Leave gate.Leave
	// Via names the caller's client.
	Via string
	// Due, if set, is when the caller can wait no longer.
	Due time.Time
	// FileLimit is the size of the largest file that a guest may put here.
	FileLimit int64
	// Admit passes the gate again, for what the handler has found out since. The leave
	// lasts as long as the call, which ends if it is taken away. inPerson is set if it
	// came from a person, and not from a grant or a rule.
	Admit func(gate.Action) (inPerson bool, err error)
	// Ask puts a question to this machine's person, whoever calls, and fails unless they say yes.
	Ask func(context.Context, gate.Action) error
}

// Fits refuses a guest's file that is over the limit.
func (c Call) Fits(name string, size int64) error {
	if c.Who.Guest() == "" || size <= c.FileLimit {
		return nil
	}
	return api.Errorf(api.Denied, "%s is %s (%d bytes), and a guest's files are limited to %s each", name, text.Size(size), size, text.Size(c.FileLimit)).
		Hintf("send a smaller one, or ask the host to raise guest_file_mb in its config.toml")
}

// Plan is a request, understood: what it would do, and the doing of it. One
// function makes both, so that what is approved is what runs.
type Plan[Reply any] struct {
	Action gate.Action
	Do     func(context.Context, Call) (Reply, error)
}

type kind int

const (
	query kind = iota
	change
	gated
)

// operation is an entry of the table, with its types erased.
type operation struct {
	kind                                       kind
	streams, passive, twinOnly, heavy, carries bool
	// read decodes a request. Its plan is made only on the machine acted upon.
	read func(json.RawMessage) (request any, plan func() (Plan[any], error), err error)
	// reply decodes a relayed reply, for the trace.
	reply func(json.RawMessage) any
}

// Gated adds an operation that other machines can ask for, through the gate.
func (t *Table) Gated[Request, Reply any](op api.Op[Request, Reply], plan func(Request) (Plan[Reply], error)) {
	t.add(gated, op, plan)
}

// Query adds a local operation that only reports. It is not traced.
func (t *Table) Query[Request, Reply any](op api.Op[Request, Reply], do func(context.Context, Call, Request) (Reply, error)) {
	t.add(query, op, local(nil, do))
}

// Change adds a local operation that changes something. If the request answers
// a prompt or widens access, guard says so in words for a prompt; else it gives "".
func (t *Table) Change[Request, Reply any](op api.Op[Request, Reply], guard func(Request) string, do func(context.Context, Call, Request) (Reply, error)) {
	t.add(change, op, local(guard, do))
}

func local[Request, Reply any](guard func(Request) string, do func(context.Context, Call, Request) (Reply, error)) func(Request) (Plan[Reply], error) {
	return func(request Request) (Plan[Reply], error) {
		plan := Plan[Reply]{Do: func(ctx context.Context, call Call) (Reply, error) { return do(ctx, call, request) }}
		if guard != nil {
			plan.Action.Summary = guard(request)
			plan.Action.InPerson = plan.Action.Summary != ""
		}
		return plan, nil
	}
}

func (t *Table) add[Request, Reply any](kind kind, op api.Op[Request, Reply], makePlan func(Request) (Plan[Reply], error)) {
	if t.operations == nil {
		t.operations = map[string]operation{}
	}
	t.operations[op.Name] = operation{
		kind:     kind,
		streams:  op.Streams,
		twinOnly: op.TwinOnly,
		heavy:    op.Heavy,
		carries:  op.Carries || op.Passive,
		passive:  op.Passive || kind == query,
		read: func(encoded json.RawMessage) (any, func() (Plan[any], error), error) {
			request, err := decode[Request](op.Name, encoded)
			return request, func() (Plan[any], error) {
				plan, err := makePlan(request)
				return Plan[any]{plan.Action, func(ctx context.Context, call Call) (any, error) { return plan.Do(ctx, call) }}, err
			}, err
		},
		reply: func(encoded json.RawMessage) any {
			var reply Reply
			_ = json.Unmarshal(encoded, &reply)
			return reply
		},
	}
}

// decode refuses a field that it does not know: to ignore one would be to do
// something other than what was asked.
func decode[Request any](name string, encoded json.RawMessage) (request Request, err error) {
	if len(encoded) == 0 {
		return request, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&request); err != nil {
		return request, api.Errorf(api.Usage, "bad request for %s: %v", name, err).Hintf("docs/api.md has its fields; check that both machines run the same ibeji")
	}
	return request, nil
}

// Shape says how an operation may be called over plain HTTP.
type Shape struct {
	ReadOnly, Streams bool
	// Local is set if it is never relayed to another machine.
	Local bool
}

// Shape returns an operation's shape, if there is such an operation.
func (t *Table) Shape(name string) (Shape, bool) {
	operation, known := t.operations[name]
	return Shape{ReadOnly: operation.kind == query, Streams: operation.streams, Local: operation.kind != gated}, known
}

// Idle reports whether no call is under way that a restart would cut off.
func (t *Table) Idle() bool { return t.working.Load() == 0 }

// Names lists the operations.
func (t *Table) Names() []string { return slices.Sorted(maps.Keys(t.operations)) }

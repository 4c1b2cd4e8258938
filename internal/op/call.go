package op

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"

	"ibeji/internal/api"
	"ibeji/internal/cores"
	"ibeji/internal/gate"
	"ibeji/internal/trace"
)

// call is one call on its way through the table.
type call struct {
	table   *Table
	header  api.Header
	streams api.Streams
	began   time.Time
	due     time.Time
	entry   api.Entry
	quiet   bool

	operation operation
	plan      func() (Plan[any], error)
}

// relayed is a reply that is already encoded.
type relayed json.RawMessage

func (t *Table) newCall(who api.Asker, device string, header api.Header, streams api.Streams) *call {
	header.Via = cmp.Or(header.Via, "api")
	c := &call{table: t, header: header, streams: streams, began: time.Now(), entry: newEntry(who, device, header)}
	if header.Patience > 0 {
		c.due = c.began.Add(time.Duration(header.Patience))
	}
	return c
}

// guarded counts the work, and keeps a fault in one handler from taking the daemon down.
func (c *call) guarded(work func() (any, error)) (reply any, err error) {
	if !c.table.operations[c.header.Op].passive {
		c.table.working.Add(1)
		defer c.table.working.Add(-1)
	}
	defer func() {
		if fault := recover(); fault != nil {
			slog.Error("a handler panicked", "op", c.header.Op, "panic", fault, "stack", string(debug.Stack()))
			err = fmt.Errorf("%s hit a bug in ibeji on %s", c.header.Op, c.table.Machine)
		}
	}()
	return work()
}

func (c *call) read() (err error) {
	if !api.IsName(c.header.Via) || c.header.Agent != "" && !api.IsName(c.header.Agent) {
		return api.Errorf(api.Usage, "the name of the agent or client is not valid").Hintf("use up to 63 letters, digits, dashes and underscores")
	}
	var known bool
	if c.operation, known = c.table.operations[c.header.Op]; !known {
		return api.Errorf(api.VersionMismatch, "the daemon on %s (ibeji %s) has no operation %q", c.table.Machine, api.Version(), c.entry.Op).
			Hintf("check the name, or upgrade ibeji on %s and run `ibeji daemon --stop` there", c.table.Machine)
	}
	var request any
	request, c.plan, err = c.operation.read(c.header.Request)
	if !c.quiet {
		c.entry.Request = describe(request)
	}
	return err
}

func (c *call) relay(ctx context.Context, device string) (any, error) {
	name, err := c.table.Relay.Resolve(device)
	if err != nil {
		return nil, err
	}
	c.entry.Device = name
	reply, err := c.table.Relay.Call(ctx, device, c.header, c.streams)
	return relayed(reply), err
}

// perform does the work here. It passes the gate unless asker names nobody,
// which means this machine's own person.
func (c *call) perform(ctx context.Context, asker func(gate.Action) api.Asker) (any, error) {
	if timeout := time.Duration(c.header.Timeout); timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, timeout, Overdue(c.table.Machine))
		defer cancel()
	}
	if !c.operation.carries {
		defer cores.Spread()()
	}
	plan, err := c.plan()
	if err != nil {
		return nil, err
	}
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	call := Call{Streams: c.streams, Who: asker(plan.Action), Agent: c.header.Agent, Via: c.header.Via, Due: c.due, Admit: func(gate.Action) (bool, error) { return true, nil }}
	call.Caller, call.Ask = cmp.Or(call.Who, c.entry.Who), c.ask
	if call.Leave.Own = call.Who == ""; call.Leave.Own {
		return plan.Do(ctx, call)
	}
	c.entry.Who, call.FileLimit = call.Who, c.table.GuestFileLimit
	ctx, pass, err := c.admit(ctx, plan.Action)
	if err != nil {
		return nil, err
	}
	defer pass.Release()
	c.record(api.Allowed)
	call.Leave = pass.Leave
	call.Admit = func(action gate.Action) (bool, error) { return c.admitMore(ctx, end, action) }
	return plan.Do(ctx, call)
}

// Overdue is why work ends when its time runs out.
func Overdue(machine string) *api.Error {
	return api.Errorf(api.Deadline, "the time allowed ran out, and the work on %s was stopped", machine).Hintf("give a longer --timeout, or none")
}

func (c *call) admit(ctx context.Context, action gate.Action) (context.Context, *gate.Pass, error) {
	ctx, pass, err := c.table.Gate.Admit(ctx, gate.Request{Who: c.entry.Who, Via: c.header.Via, Action: action, Due: c.due, Waiting: c.waiting})
	if err == nil {
		c.entry.Decision = pass.Reason
	} else if c.entry.Decision = string(api.AsError(err).Code); api.Is(err, api.Deadline) {
		err = api.Errorf(api.Deadline, "the time allowed ran out before anyone at %s answered, so nothing ran", c.table.Machine).Hintf("give a longer --timeout, or none")
	}
	return ctx, pass, err
}

// ask is Call.Ask.
func (c *call) ask(ctx context.Context, action gate.Action) error {
	action.InPerson = true
	_, pass, err := c.admit(ctx, action)
	if err == nil {
		pass.Release()
	}
	return err
}

// admitMore is Call.Admit. In the trace it is a request of its own.
func (c *call) admitMore(ctx context.Context, endCall context.CancelCauseFunc, action gate.Action) (inPerson bool, err error) {
	more := c.table.newCall(c.entry.Who, c.entry.Device, c.header, c.streams)
	more.entry.Request, more.due = trace.Clean(action.Summary), c.due
	ctx, pass, err := more.admit(ctx, action)
	if more.recordEnd(nil, err); err != nil {
		return false, err
	}
	context.AfterFunc(ctx, func() {
		endCall(context.Cause(ctx))
		pass.Release()
	})
	return pass.Approved, nil
}

func (c *call) waiting(approval api.Approval) {
	c.entry.Decision = "prompt " + approval.ID
	c.record(api.Waiting)
	c.streams.Noticef(api.WaitingFor+"%.0f s for the person at %s to approve (there: ibeji approve %s)", time.Until(approval.Expires).Seconds(), c.table.Machine, approval.ID)
}

func (c *call) finish(reply any, err error) (json.RawMessage, error) {
	encoded, isRelayed := reply.(relayed)
	if err == nil && isRelayed {
		reply = c.operation.reply(json.RawMessage(encoded))
	} else if err == nil {
		encoded, err = json.Marshal(reply)
	}
	c.recordEnd(reply, err)
	return json.RawMessage(encoded), err
}

package op

import (
	"cmp"
	"time"

	"ibeji/internal/api"
	"ibeji/internal/text"
	"ibeji/internal/trace"
)

// maxName bounds names that have not been checked yet.
const maxName = 128

func newEntry(who api.Asker, device string, header api.Header) api.Entry {
	return api.Entry{
		ID:     api.NewID(),
		Who:    api.Asker(text.Shorten(string(who), maxName)),
		Via:    text.Shorten(header.Via, maxName),
		Device: device,
		Op:     text.Shorten(header.Op, maxName),
	}
}

func describe(requestOrReply any) string {
	if describer, ok := requestOrReply.(api.Describer); ok {
		return trace.Clean(describer.Describe())
	}
	return ""
}

func (c *call) record(stage api.Stage) {
	if c.quiet {
		return
	}
	c.entry.Stage = stage
	c.entry.DurationMS = float64(time.Since(c.began).Microseconds()) / 1000
	c.table.Trace.Record(c.entry)
}

func (c *call) recordEnd(reply any, err error) {
	if c.operation.passive && api.Is(err, api.Abandoned) {
		// That is how looking on ends.
		c.entry.Outcome = "left"
	} else if err != nil {
		failure := api.AsError(err)
		c.entry.Failed, c.entry.Code, c.entry.Outcome = true, api.Code(text.Shorten(string(failure.Code), maxName)), trace.Clean(failure.Message)
		if c.header.Op == api.Search.Name && failure.Code == api.Usage {
			// The message can quote the pattern, which the trace never holds.
			c.entry.Outcome = "the search cannot be made as it was asked for"
		}
	} else {
		exit, _ := reply.(api.Exit)
		c.entry.Failed, c.entry.Outcome = exit.Status != 0, cmp.Or(describe(reply), "ok")
	}
	c.record(api.Ended)
}

// NotOffered traces an SSH request that ibeji turns away whoever makes it.
func (t *Table) NotOffered(machine, request string) {
	entry := newEntry(api.Asker(machine), t.Machine, api.Header{Op: request, Via: "ssh"})
	entry.Stage, entry.Failed, entry.Code, entry.Decision, entry.Outcome = api.Ended, true, api.Denied, string(api.Denied), "ibeji does not offer this"
	t.Trace.Record(entry)
}

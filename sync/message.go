package sync

import (
	"ibeji/internal/api"
	"ibeji/internal/transfer"
	"ibeji/sync/folder"
	"ibeji/sync/plan"
)

type wire = transfer.Wire[message]

// message has one of its fields set.
type message struct {
	Hello *hello

	// The master's requests, and the replica's answers.
	Scan    *scanRequest
	Report  *report
	Apply   *folder.Batch
	Results *[]folder.Result
	Fetch   *[]plan.Step
	// Took is steps that the master took without having to fetch anything.
	Took *[]plan.Step
	// Flush is answered by Flushed in the replica's own time, and Settled ends the round.
	Flush            *flushRequest
	Flushed, Settled bool
	Listen           *listen
	// Announce numbers a barrier that the replica has begun, so that both sides scan for it at once.
	Announce uint64
}

type hello struct {
	Epoch, Boot string
	Writes      []plan.Write
	// Settled is the last batch that the replica has settled.
	Settled uint64
}

type scanRequest struct {
	Exact bool
	Doubt []string
	// Tracked is set when it has changed, here and in a report.
	Tracked *tracked
}

type flushRequest struct{ Batch uint64 }

type tracked struct{ Paths []string }

// report says what changed on the replica. It answers a scanRequest or, once for
// each listen that permits it, comes unasked.
type report struct {
	Asked    bool
	Changes  []plan.Change
	Contents folder.Contents
	Tracked  *tracked
	// Barrier numbers the last of the replica's barriers whose changes these include.
	Barrier uint64
	Durable bool
}

// listen ends a cycle of the master's.
type listen struct {
	Permit       bool
	Problems     []plan.Problem
	ProblemCount int
	Verdicts     []verdict
}

type verdict struct {
	Barrier uint64
	Failure *api.Error
}

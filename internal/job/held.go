package job

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"ibeji/internal/api"
)

// answerTime is how long a holder has to say how its job is.
const answerTime = 3 * time.Second

// held is the daemon's way to a detached job: its holder while it runs, and its folder afterwards.
type held struct{ dir, socket string }

// hand starts a holder, and returns once that has started the job.
func (h held) hand(spec Spec, executable, runnerID string) (Record, error) {
	encoded, err := json.Marshal(charge{
		Spec: spec, Program: api.Raw(spec.Program), Words: api.Strings[api.Raw](spec.Args), Env: api.Strings[api.Raw](spec.Env),
		Folder: api.Raw(h.dir), Socket: api.Raw(h.socket), Runner: api.Raw(runnerID),
	})
	if err = errors.Join(err, os.MkdirAll(filepath.Dir(h.socket), 0o700)); err != nil {
		return Record{}, err
	}
	holder := exec.Command(executable, HoldCommand, spec.ID)
	holder.Dir, holder.Stdin, holder.SysProcAttr = "/", bytes.NewReader(encoded), &syscall.SysProcAttr{Setsid: true}
	// The mark is for a process that has cleared its own environment, and is known by its ancestors.
	holder.Env = append(marksOf(spec, runnerID), "GOMAXPROCS=1")
	replies, err := holder.StdoutPipe()
	if err == nil {
		err = holder.Start()
	}
	if err != nil {
		return Record{}, err
	}
	var reply answer
	err = json.NewDecoder(replies).Decode(&reply)
	replies.Close()
	// This ends with the holder, or with the daemon.
	go reap(holder.Process) //nolint:errcheck // How it ended is in the job's record.
	switch {
	case err != nil:
		return Record{}, api.Errorf(api.Failed, "the process that was to hold the job ended as it started").Hintf("check that %s can be run", executable)
	case reply.CannotRun != nil:
		return Record{}, reply.CannotRun
	case reply.Failure != nil:
		return Record{}, reply.Failure
	}
	return reply.Record, nil
}

// load returns the job as it was stored. One that still runs by its record has lost its holder.
func (h held) load() (*Job, error) {
	kept, found, err := storeIn(h.dir).Load()
	if err != nil || !found {
		return nil, errors.Join(err, os.ErrNotExist)
	}
	if kept.Record.Running() {
		kept.Record.Ended = kept.Record.Started
		kept.Record.Failure = api.Errorf(api.Failed, "the process that held the job is gone, as after a restart of the machine, so its outcome is unknown").Hintf("start it again if need be")
	}
	if kept.Output == nil || kept.Record.Exit == nil {
		kept.Output, kept.Record.Exit = &output{}, nil
	}
	kept.Output.middle, kept.Output.path, kept.Output.ended = kept.Output.End, filepath.Join(h.dir, outputFile), true
	return newJob(kept.Record, *kept.Output), nil
}

// ask makes a call on the holder. If that has gone, afterwards gets the stored job.
func (h held) ask[Request, Reply any](ctx context.Context, op api.Op[Request, Reply], request Request, streams api.Streams, afterwards func(*Job) (Reply, error)) (reply Reply, err error) {
	conn, missing := net.Dial("unix", h.socket)
	if errors.Is(missing, syscall.EAGAIN) {
		// Its queue is full, since it has been stopped for long.
		return reply, context.DeadlineExceeded
	} else if missing == nil {
		frame, _ := op.Header("", "", request).Frame()
		_, _ = conn.Write(frame)
		begun, event := false, streams.Event
		streams.Event = func(encoded json.RawMessage) error {
			begun = true
			return event(encoded)
		}
		encoded, err := api.Converse(ctx, conn, streams)
		switch {
		case err == nil:
			return reply, json.Unmarshal(encoded, &reply)
		case !errors.Is(err, api.ErrCut):
			return reply, err
		case begun:
			return reply, api.Errorf(api.Failed, "the process that held the job is gone, so its outcome is unknown").Hintf("start it again if need be")
		}
	}
	j, err := h.load()
	if err != nil {
		return reply, err
	}
	return afterwards(j)
}

func (h held) Describe(ctx context.Context) (Record, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	record, err := h.ask(ctx, describeOp, api.None{}, api.Streams{}, func(j *Job) (Record, error) { return j.Describe(ctx) })
	if errors.Is(err, context.DeadlineExceeded) {
		// A holder that is stopped still has its job.
		kept, _, err := storeIn(h.dir).Load()
		return kept.Record, err
	}
	return record, err
}

func (h held) Obey(ctx context.Context, order Order) (Record, error) {
	return h.ask(ctx, obeyOp, order, api.Streams{}, func(j *Job) (Record, error) { return j.Obey(ctx, order) })
}

// await returns once the job has ended.
func (h held) await(ctx context.Context) (Record, error) {
	return h.ask(ctx, awaitOp, api.None{}, api.Streams{}, func(j *Job) (Record, error) { return j.Describe(ctx) })
}

func (h held) Look(ctx context.Context, glance Glance) (api.Screen, error) {
	return h.ask(ctx, lookOp, glance, api.Streams{}, func(j *Job) (api.Screen, error) { return j.Look(ctx, glance) })
}

func (h held) View(ctx context.Context, visit Visit, streams api.Streams) (api.Exit, error) {
	return h.ask(ctx, viewOp, visit, streams, func(j *Job) (api.Exit, error) {
		// Only its last screen is stored, in which a place from before the cut means nothing.
		if visit.Again && j.record.Terminal {
			visit.From = 0
		}
		return j.View(ctx, visit, streams)
	})
}

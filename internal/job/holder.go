package job

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"ibeji/internal/api"
	"ibeji/internal/host"
	"ibeji/internal/state"
	"ibeji/internal/transport"
)

// HoldCommand is the hidden command that runs Hold.
const HoldCommand = "hold"

// What a job's folder holds.
const (
	recordFile = "job.json"
	outputFile = "output"
	toldFile   = "told"
)

// A holder may be older than the daemon that calls it, so these and their types only ever gain fields.
var (
	describeOp = api.Op[api.None, Record]{Name: "describe"}
	viewOp     = api.Op[Visit, api.Exit]{Name: "view"}
	obeyOp     = api.Op[Order, Record]{Name: "obey"}
	lookOp     = api.Op[Glance, api.Screen]{Name: "look"}
	awaitOp    = api.Op[api.None, Record]{Name: "await"}
)

// stored is a detached job on disk. It is written as the job starts, and as it ends.
type stored struct {
	Record Record  `json:"record"`
	Output *output `json:"output"`
}

func storeIn(dir string) state.File[stored] {
	return state.File[stored]{Path: filepath.Join(dir, recordFile), Version: 1}
}

// charge is what a daemon hands a new holder. Text is Raw, which keeps its bytes.
type charge struct {
	Spec            Spec
	Words, Env      []api.Raw
	Folder, Socket  api.Raw
	Program, Runner api.Raw
}

// answer is the holder's one reply.
type answer struct {
	Record    Record
	CannotRun *CannotRun
	Failure   *api.Error
}

// Hold is a process that keeps one detached job, so that the job needs no daemon. It reads
// its charge from in, answers on out, and returns once the job has ended.
func Hold(in io.Reader, out io.WriteCloser) error {
	var c charge
	if err := json.NewDecoder(in).Decode(&c); err != nil {
		return err
	}
	host.KeepDescriptorsPrivate()
	ctx, stop := context.WithCancelCause(context.Background())
	defer stop(nil)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	j, listener, err := c.start()
	var reply answer
	if cannot, ok := errors.AsType[*CannotRun](err); ok {
		reply.CannotRun = cannot
	} else if err != nil {
		reply.Failure = api.AsError(err)
	} else {
		reply.Record = j.record
	}
	// If the daemon has died meanwhile, the next one finds the job.
	_ = json.NewEncoder(out).Encode(reply)
	if out.Close(); err != nil {
		return err
	}
	run := j.launch(ctx, func() { j.putAway(string(c.Folder)) })
	var serving sync.WaitGroup
	defer serving.Wait()
	defer listener.Close()
	serving.Go(func() {
		transport.Accept(listener, func(conn net.Conn) { serving.Go(func() { api.Serve(context.Background(), conn, conn, j.handle) }) })
	})
	serving.Go(func() { stop(awaitDismissal(j, string(c.Folder), signals)) })
	run()
	return nil
}

func (c charge) start() (*Job, net.Listener, error) {
	spec, dir := c.Spec, string(c.Folder)
	spec.Program, spec.Args, spec.Env = string(c.Program), api.Strings[string](c.Words), api.Strings[string](c.Env)
	listener, err := net.Listen("unix", string(c.Socket))
	if err != nil {
		return nil, nil, err
	}
	// The record comes first, so that no job runs which nobody could find.
	spec.Started = time.Now()
	err = storeIn(dir).Save(stored{Record: spec.Record})
	var j *Job
	if err == nil {
		j, err = (&runner{id: string(c.Runner)}).startJob(spec, dir)
	}
	if err != nil {
		listener.Close()
	}
	return j, listener, err
}

// awaitDismissal returns why a job has to end, if it has not by itself.
func awaitDismissal(j *Job, dir string, signals <-chan os.Signal) error {
	for {
		select {
		case <-j.done:
			return nil
		case <-signals:
			return api.Errorf(api.Failed, "the job was stopped with the process that held it, as at a shutdown").Hintf("start it again")
		case <-time.After(3 * time.Second):
			// Whoever deletes the state does not expect what it allowed to run on.
			if _, err := os.Stat(dir); errors.Is(err, os.ErrNotExist) {
				return errKilled
			}
		}
	}
}

// putAway stores a job that has ended. Of one with a screen, that is the last of it.
func (j *Job) putAway(dir string) {
	kept := &j.output
	if j.screen != nil {
		kept = &output{path: filepath.Join(dir, outputFile)}
		last := j.screen.shown()
		if last.Scrolled {
			last.Text = "[earlier lines have scrolled off]\n" + last.Text
		}
		kept.add([]byte(strings.ReplaceAll(last.Text+"\n", "\n", "\r\n")), false)
	}
	if _, err := os.Stat(dir); err != nil {
		return
	}
	whole := kept.clone()
	if kept.shed(kept.End, 0); kept.file != nil {
		_ = kept.file.Sync()
	}
	_ = storeIn(dir).Save(stored{j.record, kept})
	if kept.path == "" {
		// The disk is full. A viewer who has yet to catch up still gets what was in memory.
		whole.Start, whole.path, whole.file = whole.middle, "", kept.file
		*kept = whole
	}
}

// handle serves the daemon's calls.
func (j *Job) handle(ctx context.Context, header api.Header, streams api.Streams) (json.RawMessage, error) {
	var reply any
	var err error
	switch header.Op {
	case viewOp.Name:
		var visit Visit
		if err = json.Unmarshal(header.Request, &visit); err == nil {
			reply, err = j.View(ctx, visit, streams)
		}
	case obeyOp.Name:
		var order Order
		if err = json.Unmarshal(header.Request, &order); err == nil {
			reply, err = j.Obey(ctx, order)
		}
	case lookOp.Name:
		var glance Glance
		if err = json.Unmarshal(header.Request, &glance); err == nil {
			reply, err = j.Look(ctx, glance)
		}
	case awaitOp.Name:
		select {
		case <-j.done:
		case <-ctx.Done():
		}
		reply, err = j.Describe(ctx)
	case describeOp.Name:
		reply, err = j.Describe(ctx)
	default:
		err = api.Errorf(api.VersionMismatch, "the job is held by an older ibeji, which cannot do that").Hintf("start it anew")
	}
	if err != nil {
		return nil, err
	}
	return json.Marshal(reply)
}

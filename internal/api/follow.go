package api

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// reconnectTime is how long a job is looked for after a cut. Its clock stands still during sleep.
	reconnectTime  = time.Minute
	reconnectPause = 250 * time.Millisecond
	reconnecting   = "the link is lost, and the job goes on; reconnecting (what is typed meanwhile is dropped)"
	lostAtStart    = "the link is lost, and the command may not have started; reconnecting, for up to a minute, to find out"
	reconnected    = "the link is back"
)

// RunThrough is Run that outlasts a lost link. The command starts at most once, and its
// output goes on at the exact byte.
func (c Client) RunThrough(ctx context.Context, request RunRequest, streams Streams) (Exit, error) {
	request.ID = cmp.Or(request.ID, NewID())
	f := &follower{client: c, streams: streams, request: AttachRequest{JobRequest: JobRequest{request.ID}, Resume: true}}
	if request.Input == PipedInput {
		f.piped, f.streams.Input = streams.Input, nil
	}
	return f.follow(ctx, func(ctx context.Context, streams Streams) (Exit, error) { return Run.Stream(ctx, c, request, streams) })
}

// AttachThrough is Attach that outlasts a lost link, and a restart of the daemon that has the job.
func (c Client) AttachThrough(ctx context.Context, request AttachRequest, streams Streams) (Exit, error) {
	f := &follower{client: c, streams: streams, request: request}
	return f.follow(ctx, f.attach)
}

// follower keeps its place in a job's output from one call to the next.
type follower struct {
	client  Client
	streams Streams
	request AttachRequest
	// piped is input that only the first call can take. Other input comes through typed.
	piped   io.Reader
	typed   chan typing
	reading sync.Once
	// offline is set while keys are dropped. Some were lost with the link, and later ones must not arrive without them.
	offline atomic.Bool
	// heard is set once the call in hand has reached the job, and missed once output was lost.
	heard, known, missed bool
	// yielded is set while another drives the job, so that coming back takes nothing from them.
	yielded bool
}

type typing struct {
	keys []byte
	err  error
}

func (f *follower) attach(ctx context.Context, streams Streams) (Exit, error) {
	client, request := f.client, f.request
	// The job keeps its own time limit.
	client.Timeout, request.Watch = 0, request.Watch || f.yielded
	return Attach.Stream(ctx, client, request, streams)
}

func (f *follower) follow(ctx context.Context, call func(context.Context, Streams) (Exit, error)) (Exit, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	began := time.Now()
	f.typed = make(chan typing)
	exit, err := f.try(ctx, call)
	for cut := err != nil && AsError(err).Cut; cut; {
		f.offline.Store(true)
		if f.request.Again = true; f.client.OnCut != nil {
			f.client.OnCut()
		}
		if f.known {
			f.notice(reconnecting)
		} else {
			f.notice(lostAtStart)
		}
		for giveUp, unreachable := time.Now().Add(reconnectTime), true; unreachable; {
			select {
			case <-ctx.Done():
				return exit, context.Cause(ctx)
			case <-time.After(reconnectPause):
			}
			if limit := f.client.Timeout; time.Now().After(giveUp) || limit > 0 && time.Since(began) > limit+timeoutGrace {
				return exit, f.gaveUp(err)
			}
			exit, err = f.try(ctx, f.attach)
			unreachable = !f.heard && Is(err, Unreachable)
		}
		if cut = err != nil && AsError(err).Cut; !f.heard && Is(err, NotFound) {
			return exit, Errorf(Unreachable, "the link was lost, and now the job is not there, so its outcome is unknown: it never started, or its daemon has restarted").
				Hintf("`ibeji trace` on that machine shows how far it got")
		}
	}
	if err == nil && f.missed && exit.Status == 0 {
		err = Errorf(Failed, "the command succeeded, but more of its output came while the link was down than is kept").Hintf("have it write to a file there")
	}
	return exit, err
}

func (f *follower) gaveUp(last error) error {
	if !f.known {
		return Errorf(Unreachable, "the link was lost as the job was being started, so its outcome is unknown").
			Hintf("once it is back, `ibeji attach %s` follows the job, if there is one", f.request.Job)
	}
	return Errorf(Unreachable, "the link has not come back (%v), and the job may still be running", last).Hintf("follow it later with: ibeji attach %s", f.request.Job)
}

func (f *follower) notice(remark string) {
	if f.streams.Notice != nil {
		f.streams.Notice(remark)
	} else if f.client.Notice != nil {
		f.client.Notice(remark)
	}
}

// try makes one call, with streams that keep count.
func (f *follower) try(ctx context.Context, call func(context.Context, Streams) (Exit, error)) (Exit, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	streams := f.streams
	streams.Stdout, streams.Stderr, f.heard = counter{f, streams.Stdout}, counter{f, streams.Stderr}, false
	if streams.Input, f.piped = f.piped, nil; f.streams.Input != nil {
		streams.Input = &keyboard{follower: f, ctx: ctx}
	}
	streams.Event = func(encoded json.RawMessage) error {
		var event JobEvent
		if err := json.Unmarshal(encoded, &event); err != nil {
			return err
		}
		if event.Serving == 0 {
			f.missed = f.missed || f.request.Resume && event.Offset > f.request.From
			f.request.Job, f.request.From, f.heard, f.known, f.yielded = event.Job, event.Offset, true, true, event.Yielded
			// On a terminal the remark would land in the job's screen.
			if f.offline.Swap(false) && !event.Terminal {
				f.notice(reconnected)
			}
		}
		if f.streams.Event == nil {
			return nil
		}
		return f.streams.Event(encoded)
	}
	return call(ctx, streams)
}

type counter struct {
	follower *follower
	to       io.Writer
}

func (c counter) Write(data []byte) (int, error) {
	if c.follower.request.From += int64(len(data)); c.to == nil {
		return len(data), nil
	}
	return c.to.Write(data)
}

// keyboard is one call's share of what is typed. Without it, a call that was cut off
// would still be reading, and would swallow the next keys.
type keyboard struct {
	*follower
	ctx  context.Context
	rest typing
}

// offer waits for a call to take keys, unless the link is lost. The end of input waits for the next call.
func (f *follower) offer(next typing) {
	for next.err != nil || !f.offline.Load() {
		select {
		case f.typed <- next:
			return
		case <-time.After(reconnectPause):
		}
	}
}

func (k *keyboard) Read(buf []byte) (int, error) {
	k.reading.Do(func() {
		// Nothing waits for this: it may be stuck reading a silent terminal.
		go func() {
			for next := (typing{}); next.err == nil; {
				keys := make([]byte, 4096)
				n, err := k.streams.Input.Read(keys)
				next = typing{keys[:n], err}
				k.offer(next)
			}
		}()
	})
	if len(k.rest.keys) == 0 && k.rest.err == nil {
		select {
		case k.rest = <-k.typed:
		case <-k.ctx.Done():
			return 0, context.Cause(k.ctx)
		}
	}
	n := copy(buf, k.rest.keys)
	if k.rest.keys = k.rest.keys[n:]; n > 0 {
		return n, nil
	}
	return 0, k.rest.err
}

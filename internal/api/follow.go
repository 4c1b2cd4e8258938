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
	began   time.Time
	// piped is input that only the first call can take. Other input comes through typed.
	piped   io.Reader
	typed   chan []byte
	reading sync.Once
	// typedEnd says why typed was closed.
	typedEnd error
	// offline is set while keys are dropped. Some were lost with the link, and later ones must not arrive without them.
	offline atomic.Bool
	// heard is set once the call in hand has reached the job, known once any has, and missed once output was lost.
	heard, known, missed bool
	// yielded is set while another drives the job, so that coming back takes nothing from them.
	yielded bool
}

func (f *follower) attach(ctx context.Context, streams Streams) (Exit, error) {
	client, request := f.client, f.request
	// The job keeps its own time limit.
	client.Timeout, request.Watch = 0, request.Watch || f.yielded
	return Attach.Stream(ctx, client, request, streams)
}

func (f *follower) follow(ctx context.Context, call func(context.Context, Streams) (Exit, error)) (Exit, error) {
	f.began, f.typed = time.Now(), make(chan []byte)
	exit, err := f.try(ctx, call)
	for IsCut(err) {
		f.goOffline()
		exit, err = f.reconnect(ctx, err)
	}
	if f.heard && f.request.Resume && Is(err, Unreachable) {
		// A daemon has stopped. If it was the caller's, the job goes on.
		err = AsError(err).Hintf("the job had started, so before you run it again see what became of it: ibeji attach %s", f.request.Job)
	}
	if err == nil && f.missed && exit.Status == 0 {
		err = Errorf(Failed, "the command succeeded, but more of its output came while the link was down than is kept").Hintf("have it write to a file there")
	}
	return exit, err
}

func (f *follower) goOffline() {
	f.offline.Store(true)
	f.request.Again = true
	if f.client.OnCut != nil {
		f.client.OnCut()
	}
	if f.known {
		f.notice(reconnecting)
	} else {
		f.notice(lostAtStart)
	}
}

// reconnect attaches until it gets through, and returns how that call ended. err is how the last one did.
func (f *follower) reconnect(ctx context.Context, err error) (exit Exit, _ error) {
	for giveUp := time.Now().Add(reconnectTime); ; {
		if !Sleep(ctx, reconnectPause) {
			return exit, context.Cause(ctx)
		}
		if limit := f.client.Timeout; time.Now().After(giveUp) || limit > 0 && time.Since(f.began) > limit+timeoutGrace {
			return exit, f.gaveUp(err)
		}
		exit, err = f.try(ctx, f.attach)
		if !f.heard && Is(err, NotFound) {
			return exit, Errorf(Unreachable, "the link was lost, and now the job is not there, so its outcome is unknown: it never started, or its daemon has restarted").
				Hintf("`ibeji trace` on that machine shows how far it got")
		} else if f.heard || !Is(err, Unreachable) {
			return exit, err
		}
	}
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
	var steering sync.WaitGroup
	defer steering.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	streams := f.streams
	if streams.Controls != nil {
		streams.Controls = NewMailbox()
	}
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
			// Controls wait until now, since a call that does not get through would lose them.
			if !f.heard && streams.Controls != nil {
				steering.Go(func() { f.steer(ctx, streams.Controls) })
			}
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

// steer passes controls on, and keeps the latest size for the next call.
func (f *follower) steer(ctx context.Context, to Mailbox) {
	for {
		select {
		case encoded := <-f.streams.Controls:
			var control RunControl
			_ = json.Unmarshal(encoded, &control)
			f.request.Size = cmp.Or(control.Resize, f.request.Size)
			to.Post(encoded)
		case <-ctx.Done():
			return
		}
	}
}

// counter moves the follower's place on as output passes.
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

package job

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"ibeji/internal/api"
)

// Visit is one viewer's stay at a job.
type Visit struct {
	api.AttachRequest
	Who api.Asker `json:"who"`
	// MayDrive is set if the gate has let the viewer type.
	MayDrive bool `json:"may_drive,omitempty"`
	// Caller is set for the one whose leaving hangs the job up.
	Caller bool `json:"caller,omitempty"`
	// Resumable is set if it can come back after a lost link.
	Resumable bool `json:"resumable,omitempty"`
	// Skims is set if it keeps only the ends of long output, and may come back for the rest.
	Skims bool `json:"skims,omitempty"`
	// Until, if set, is when it goes, and leaves the job to run on.
	Until time.Time `json:"until,omitzero"`
}

// viewer is a visit under way. The job's lock guards the fields that change.
type viewer struct {
	Visit
	id      int
	streams api.Streams
	// at is the next offset to send, and stale is set if the screen has to be drawn first.
	at          int64
	stale, gone bool
	// stalled is set from when it has kept the job waiting too long, until it has caught up.
	stalled bool
	// backlog is where the output ended when it came, and late is set once its time is up.
	backlog int64
	late    bool
}

// View sends a viewer the job's output, and takes its input, until either ends.
func (j *Job) View(ctx context.Context, visit Visit, streams api.Streams) (api.Exit, error) {
	v := j.arrive(visit, streams)
	defer j.depart(v)
	leave := func(why error) {
		j.mu.Lock()
		defer j.mu.Unlock()
		// A caller stays to see the job end, unless it has gone itself.
		hangsUp := j.caller == v.id && j.record.Running() && (!visit.Resumable || !errors.Is(why, api.ErrLinkLost))
		if v.gone = v.gone || !hangsUp || api.Is(why, api.Abandoned); hangsUp {
			j.end(why)
		}
		j.changed.Broadcast()
	}
	defer context.AfterFunc(ctx, func() { leave(context.Cause(ctx)) })()
	// One who comes back after a cut takes nothing from another who has come since.
	if now, _ := j.Describe(ctx); v.MayDrive && !v.Watch && (!v.Again || now.Driver == "" || now.Driver == v.Who) {
		j.take(v)
	}
	var steering sync.WaitGroup
	defer steering.Wait()
	over := make(chan struct{})
	defer close(over)
	steering.Go(func() { j.steer(v, over) })
	if j.takesKeys() && v.MayDrive {
		// This ends with the call, which closes Input. Waiting for it would keep a finished command from returning.
		go j.readKeys(v)
	}

	defer j.timeUp(v)()
	if err := j.send(v); err == errTimeUp {
		return api.Exit{Running: true}, nil
	} else if err != nil {
		why := error(api.ErrCallerLeft)
		if visit.Resumable {
			// Whether the caller has gone or only the link is known once ctx ends.
			<-ctx.Done()
			why = context.Cause(ctx)
		}
		leave(why)
		return api.Exit{}, why
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	switch j.record.Seen = j.record.Seen || !v.gone && j.caller == v.id && (!v.Skims || j.output.End < inMemory/2); {
	case v.gone:
		return api.Exit{}, context.Cause(ctx)
	case j.record.Failure != nil:
		return api.Exit{}, j.record.Failure
	default:
		return *j.record.Exit, nil
	}
}

var errTimeUp = errors.New("the viewer's time is up")

// timeUp has a viewer marked as late when its time comes.
func (j *Job) timeUp(v *viewer) (cancel func() bool) {
	if v.Until.IsZero() {
		return func() bool { return false }
	}
	return time.AfterFunc(time.Until(v.Until), func() { j.change(func() { v.late = true }) }).Stop
}

func (j *Job) takesKeys() bool { return j.process != nil && j.record.TakesKeys }

func (j *Job) arrive(visit Visit, streams api.Streams) *viewer {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.visits++
	// Without a terminal, input is the caller's alone. Another's end of it would be taken for the caller's.
	visit.MayDrive = visit.MayDrive && (visit.Caller || j.record.Terminal)
	v := &viewer{Visit: visit, id: j.visits, streams: streams, at: min(max(visit.From, 0), j.output.End), stale: j.screen != nil, backlog: j.output.End}
	if j.viewers[v.id] = v; visit.Caller {
		j.caller = v.id
		j.changed.Broadcast()
	}
	return v
}

func (j *Job) depart(v *viewer) {
	j.reseat(func(s seat) seat {
		v.gone = true
		delete(j.viewers, v.id)
		j.shed()
		s = s.leave(v.id, time.Now())
		if caller := j.viewers[j.caller]; caller != nil && s.who == "" && j.takesKeys() {
			s, _ = s.take(caller.Who, caller.id, false, time.Now())
		}
		return s
	})
}

// send returns once the viewer has had all there will be, or has gone.
func (j *Job) send(v *viewer) error {
	var fromDisk []byte
	var told *api.JobEvent
	j.mu.Lock()
	defer j.mu.Unlock()
	for !v.gone {
		event := api.JobEvent{Job: j.record.ID, Written: v.backlog, Terminal: j.record.Terminal, Driver: j.seat.driver(time.Now()), Yielded: j.takesKeys() && j.record.Terminal && j.seat.viewer != v.id}
		if j.screen != nil {
			event.Size = j.screen.size()
		}
		var deliver func() error
		switch {
		case v.stale || v.at < j.output.Start && j.screen != nil:
			redraw := j.screen.redraw()
			v.at, v.stale, event.Offset, told = j.output.End, false, j.output.End, new(event)
			deliver = func() error { return errors.Join(v.streams.Emit(event), write(v.streams.Stdout, redraw)) }
		case told == nil || told.Driver != event.Driver || told.Size != event.Size || told.Yielded != event.Yielded || v.at < j.output.Start:
			missed := max(j.output.Start-v.at, 0)
			v.at += missed
			event.Offset, told = v.at, new(event)
			deliver = func() error {
				if missed > 0 {
					v.streams.Noticef("%d bytes of output are no longer kept", missed)
				}
				return v.streams.Emit(event)
			}
		case v.late && v.at >= v.backlog && j.record.Running() && !j.ending:
			if j.caller == v.id {
				j.caller = 0
			}
			return errTimeUp
		case v.at < j.output.End:
			if fromDisk == nil && v.at < j.output.middle {
				fromDisk = make([]byte, api.ChunkSize)
			}
			data, stderr, err := j.output.read(v.at, fromDisk)
			if err != nil {
				j.output.Start = j.output.middle
				continue
			}
			v.at += int64(len(data))
			j.changed.Broadcast()
			to := v.streams.Stdout
			if stderr {
				to = v.streams.Stderr
			}
			deliver = func() error { return write(to, data) }
		case j.record.Running():
			v.stalled = false
			j.changed.Wait()
			continue
		default:
			return nil
		}
		j.mu.Unlock()
		err := deliver()
		if j.mu.Lock(); err != nil {
			v.gone = true
			j.changed.Broadcast()
			return err
		}
	}
	return nil
}

func write(to io.Writer, data []byte) error {
	_, err := to.Write(data)
	return err
}

package job

import (
	"context"
	"errors"
	"math"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"ibeji/internal/api"
	"ibeji/internal/gate"
)

// driverTime is how long a job waits for a driver who is not its caller to read on.
const driverTime = 2 * time.Second

// errKilled ends a job as its own exit, and not as a failure.
var errKilled = errors.New("killed")

// Record is what is known of a job.
type Record struct {
	api.Job
	// Leave is what let another machine start it.
	Leave gate.Leave `json:"leave"`
	// Wait names the spaces that its changes have to come home through.
	Wait Wait `json:"wait,omitzero"`
	// TakesKeys is set if its input is what a driver types.
	TakesKeys bool `json:"takes_keys,omitempty"`
	// Seen is set once its caller has had all of it.
	Seen bool `json:"-"`
}

// Wait is the barrier after a job.
type Wait struct {
	Spaces         []string `json:"spaces"`
	AllowConflicts bool     `json:"allow_conflicts,omitempty"`
}

// Job is a process with its output, its screen and its viewers. It is the same in the
// daemon and in a holder.
type Job struct {
	process *process
	end     context.CancelCauseFunc
	done    chan struct{}
	// typing is held during each write of input, so that a new driver can wait out the last.
	typing sync.Mutex
	// attended is set while a terminal drives, and so answers the program's queries itself.
	attended atomic.Bool

	mu      sync.Mutex
	changed sync.Cond
	record  Record
	output  output
	screen  *screen
	seat    seat
	viewers map[int]*viewer
	// caller is the viewer whose leaving hangs the job up, and visits counts all there have been.
	caller, visits int
	// ending is set once it is being stopped, which no viewer may hold up.
	ending bool
}

func newJob(record Record, kept output) *Job {
	j := &Job{record: record, output: kept, done: make(chan struct{}), viewers: map[int]*viewer{}}
	j.changed.L = &j.mu
	return j
}

// startJob starts a job, whose output goes in dir. The caller then has to launch it.
func (r *runner) startJob(spec Spec, dir string) (j *Job, err error) {
	j = newJob(spec.Record, output{})
	hasScreen := spec.Detached && spec.Terminal != nil
	if !hasScreen {
		j.output.path = filepath.Join(dir, outputFile)
	}
	if j.process, err = r.start(spec, stream{j, false}, stream{j, true}); err != nil {
		return nil, err
	}
	j.record.PID, j.record.Started = j.process.pid(), time.Now()
	if hasScreen {
		replies := make(chan []byte, 16)
		j.screen = newScreen(spec.Terminal.Size, func(reply []byte) {
			if !j.attended.Load() && len(replies) < cap(replies) {
				replies <- append([]byte{}, reply...)
			}
		})
		go j.answerQueries(replies)
	}
	return j, nil
}

func (j *Job) answerQueries(replies <-chan []byte) {
	for {
		select {
		case reply := <-replies:
			_, _ = j.process.plumbing.input.Write(reply)
		case <-j.done:
			return
		}
	}
}

// launch returns what carries the job to its end, or ctx's. finish gets the job's lock before any viewer learns of that.
func (j *Job) launch(ctx context.Context, finish func()) (run func()) {
	ctx, j.end = context.WithCancelCause(ctx)
	return func() {
		defer j.end(nil)
		if deadline := j.process.spec.Deadline; !deadline.IsZero() {
			defer time.AfterFunc(time.Until(deadline), func() { j.end(j.process.spec.Overdue) }).Stop()
		}
		defer context.AfterFunc(ctx, func() { j.change(func() { j.ending = true }) })()
		exit, why := j.process.wait(ctx)
		j.mu.Lock()
		defer j.mu.Unlock()
		if j.record.Ended, j.record.Exit = time.Now(), &exit; why != nil && why != errKilled {
			j.record.Failure = api.AsError(why)
		}
		if j.screen != nil {
			j.screen.close()
		}
		finish()
		j.output.end()
		close(j.done)
		j.changed.Broadcast()
	}
}

func (j *Job) change(apply func()) {
	j.mu.Lock()
	defer j.mu.Unlock()
	apply()
	j.changed.Broadcast()
}

// wake has all who wait for a change look again.
func (j *Job) wake() { j.change(func() {}) }

// stream is a job's stdout or stderr.
type stream struct {
	*Job
	stderr bool
}

// Write waits for the viewers that count, as a pipe would. With none it never waits.
func (s stream) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.awaitViewers()
	if s.output.add(data, s.stderr); s.screen != nil {
		s.screen.write(data)
	}
	s.shed()
	s.changed.Broadcast()
	return len(data), nil
}

// awaitViewers returns once the job is not too far ahead of them. A driver that reads nothing for a while stops counting.
func (j *Job) awaitViewers() {
	lead := int64(maxLead)
	if j.record.Terminal {
		lead = terminalLead
	}
	for j.output.End-j.slowest() > lead {
		driver, reached := j.viewers[j.seat.viewer], j.slowest()
		impatient := time.AfterFunc(driverTime, func() {
			if driver != nil {
				j.change(func() { driver.stalled = true })
			}
		})
		for j.slowest() == reached && j.viewers[j.seat.viewer] == driver {
			j.changed.Wait()
		}
		impatient.Stop()
	}
}

// slowest returns how far the caller and the driver have come. A watcher holds up nothing.
func (j *Job) slowest() int64 {
	least := int64(math.MaxInt64)
	for _, id := range [...]int{j.caller, j.seat.viewer} {
		if v := j.viewers[id]; v != nil && !v.gone && !j.ending && (id == j.caller || !v.stalled) {
			least = min(least, v.at)
		}
	}
	return least
}

func (j *Job) shed() {
	keep := int64(inMemory)
	if j.output.path == "" {
		// With no file, this is all that a watcher can catch up from.
		keep *= 8
	} else if j.output.onDisk && j.output.ended && len(j.viewers) == 0 {
		keep = 0
	}
	j.output.shed(j.slowest(), keep)
}

// Describe returns the job's record as it now stands.
func (j *Job) Describe(context.Context) (Record, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	record := j.record
	if record.Running() {
		record.Driver = j.seat.driver(time.Now())
	}
	return record, nil
}

// Started reports whether a process is the job's own, or one of its offspring.
func (j *Job) Started(pid int) bool { return j.process.started(pid) }

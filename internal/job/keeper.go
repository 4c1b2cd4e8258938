package job

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"ibeji/internal/api"
	"ibeji/internal/host"
	"ibeji/internal/state"
)

// Handle is a job, wherever it is kept.
type Handle interface {
	Describe(context.Context) (Record, error)
	View(context.Context, Visit, api.Streams) (api.Exit, error)
	Obey(context.Context, Order) (Record, error)
	Look(context.Context, Glance) (api.Screen, error)
}

// Keeper starts this machine's jobs, and finds them again. A job that has a caller lives
// in the daemon, where it starts soonest, and a detached one in a holder.
type Keeper struct {
	runner
	ctx        context.Context
	dir        state.Dir
	roll       roll
	executable string
	publish    func(api.Event)
	workers    sync.WaitGroup
	// folders is held while a name or a job's folder is taken, or given up.
	folders sync.Mutex

	jobsMu sync.Mutex
	jobs   map[string]*Job
	// ended has the IDs of those that have, oldest first.
	ended []string
}

// Start returns a keeper whose own jobs end with ctx. id tells its jobs from another daemon's.
func Start(ctx context.Context, dir state.Dir, executable, id string, publish func(api.Event)) *Keeper {
	k := &Keeper{id: id, ctx: ctx, dir: dir, executable: executable, publish: publish, jobs: map[string]*Job{}}
	k.roll = roll(dir.Path("running"))
	k.roll.endOrphans(&k.workers)
	k.workers.Go(func() {
		for k.prune(); api.Sleep(ctx, pruneEvery); {
			k.prune()
		}
	})
	return k
}

// Close waits until the context has ended the jobs that live in the daemon. It stores
// those that it stopped, or that nobody has seen to the end, for the next daemon to tell of.
func (k *Keeper) Close() {
	k.workers.Wait()
	k.jobsMu.Lock()
	defer k.jobsMu.Unlock()
	for id, j := range k.jobs {
		j.change(func() {
			if dir := k.held(id).dir; (!j.record.Seen || j.record.Failure != nil) && !j.record.Running() {
				// One level at a time, so as not to bring back a state folder that was deleted.
				_ = os.Mkdir(filepath.Dir(dir), 0o700)
				_ = os.Mkdir(dir, 0o700)
				j.putAway(dir)
			}
		})
	}
}

// Idle reports whether every job that runs would outlast the daemon.
func (k *Keeper) Idle() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return len(k.sessions) == 0
}

// Adopt takes up the detached jobs of earlier daemons, and tells of those that have ended meanwhile.
func (k *Keeper) Adopt() {
	for _, record := range k.List(k.ctx) {
		if !record.Detached {
			continue
		}
		k.announceEnd(record.ID)
		// After an upgrade in place they are still this process's children.
		if lineage := host.Lineage(record.PID); record.Running() && len(lineage) > 2 && lineage[2] == os.Getpid() {
			holder, _ := os.FindProcess(lineage[1])
			go reap(holder) //nolint:errcheck // It ends with the holder or the daemon.
		}
	}
}

func (k *Keeper) announceEnd(id string) {
	k.workers.Go(func() {
		record, err := k.held(id).await(k.ctx)
		if err != nil || record.Running() {
			return
		}
		// Whichever daemon makes this file is the one to tell.
		if told, err := os.OpenFile(filepath.Join(k.held(id).dir, toldFile), os.O_CREATE|os.O_EXCL, 0o600); err == nil {
			told.Close()
			k.publish(api.Event{Kind: api.JobEnded, Job: &record.Job})
		}
	})
}

func (k *Keeper) held(id string) held { return held{k.dir.Path("jobs", id), k.dir.JobSocket(id)} }

func errRepeated(id string) error {
	return api.Errorf(api.AlreadyRunning, "the job %s has been started already", id).Hintf("follow it with `ibeji attach %s`", id)
}

// Run starts a job that lives in the daemon. Its caller then has to view it.
func (k *Keeper) Run(spec Spec) (*Job, error) {
	k.jobsMu.Lock()
	defer k.jobsMu.Unlock()
	dir := k.held(spec.ID).dir
	if _, missing := os.Lstat(dir); k.jobs[spec.ID] != nil || missing == nil {
		return nil, errRepeated(spec.ID)
	}
	entered := k.roll.enter(spec.ID)
	j, err := k.startJob(spec, dir)
	if err != nil {
		entered.leave()
		return nil, err
	}
	k.jobs[spec.ID] = j
	run := j.launch(k.ctx, func() {})
	k.workers.Go(func() {
		entered := entered.withPID(j.process.pid())
		run()
		entered.leave()
		k.retire(j)
	})
	return j, nil
}

// Detach starts a job in a holder.
func (k *Keeper) Detach(ctx context.Context, spec Spec) (Record, error) {
	k.folders.Lock()
	defer k.folders.Unlock()
	running := slices.DeleteFunc(k.List(ctx), func(record Record) bool { return !record.Running() })
	if ctx.Err() != nil {
		return Record{}, context.Cause(ctx)
	} else if len(running) >= maxJobs {
		return Record{}, errTooMany
	} else if spec.Name != "" && slices.ContainsFunc(running, func(other Record) bool { return other.Name == spec.Name }) {
		return Record{}, api.Errorf(api.AlreadyRunning, "there is a shell called %s already", spec.Name).Hintf("attach to it, or choose another --name")
	}
	h, elsewhere := k.handle(spec.ID).(held)
	if !elsewhere {
		return Record{}, errRepeated(spec.ID)
	}
	err := os.MkdirAll(filepath.Dir(h.dir), 0o700)
	if err == nil {
		err = os.Mkdir(h.dir, 0o700)
	}
	if errors.Is(err, fs.ErrExist) {
		return Record{}, errRepeated(spec.ID)
	} else if err != nil {
		return Record{}, err
	}
	record, err := h.hand(spec, k.executable, k.id)
	if err != nil {
		os.RemoveAll(h.dir)
	} else {
		k.announceEnd(spec.ID)
	}
	k.workers.Go(k.prune)
	return record, err
}

func (k *Keeper) handle(id string) Handle {
	k.jobsMu.Lock()
	defer k.jobsMu.Unlock()
	if j := k.jobs[id]; j != nil {
		return j
	}
	return k.held(id)
}

func (k *Keeper) ids() []string {
	folders, _ := os.ReadDir(k.dir.Path("jobs"))
	k.jobsMu.Lock()
	defer k.jobsMu.Unlock()
	ids := slices.Collect(maps.Keys(k.jobs))
	for _, folder := range folders {
		if k.jobs[folder.Name()] == nil && api.IsJobID(folder.Name()) {
			ids = append(ids, folder.Name())
		}
	}
	return ids
}

// describe tells of a job whose record is damaged or newer as one that failed for that reason.
func (k *Keeper) describe(ctx context.Context, id string) (record Record, found bool) {
	record, err := k.handle(id).Describe(ctx)
	if !api.Is(err, api.BadState) {
		return record, err == nil
	}
	if info, missing := os.Stat(k.held(id).dir); missing == nil {
		return Record{ID: id, Started: info.ModTime(), Ended: info.ModTime(), Failure: api.AsError(err)}, true
	}
	return record, false
}

// List returns every job, oldest first.
func (k *Keeper) List(ctx context.Context) (records []Record) {
	for _, id := range k.ids() {
		if record, found := k.describe(ctx, id); found {
			records = append(records, record)
		}
	}
	slices.SortFunc(records, func(a, b Record) int { return a.Started.Compare(b.Started) })
	return records
}

// Detached returns the jobs that have a holder or had one, for when there is no daemon to ask.
func Detached(ctx context.Context, dir state.Dir) (jobs []api.Job) {
	for _, record := range (&Keeper{dir: dir}).List(ctx) {
		jobs = append(jobs, record.Job)
	}
	return jobs
}

// Find returns a job by its ID, or a running shell by its name.
func (k *Keeper) Find(ctx context.Context, name string) (Handle, Record, bool) {
	if api.IsJobID(name) {
		if record, found := k.describe(ctx, name); found {
			return k.handle(name), record, true
		}
	}
	for _, record := range k.List(ctx) {
		if record.Name == name && name != "" && record.Running() {
			return k.handle(record.ID), record, true
		}
	}
	return nil, Record{}, false
}

// Review ends each running job for which refusal gives a reason.
func (k *Keeper) Review(refusal func(Record) error) {
	for _, record := range k.List(k.ctx) {
		if why := refusal(record); why != nil && record.Running() {
			k.workers.Go(func() { _, _ = k.handle(record.ID).Obey(k.ctx, Order{Why: api.AsError(why)}) })
		}
	}
}

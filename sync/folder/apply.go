package folder

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"ibeji/internal/api"
	"ibeji/internal/cores"
	"ibeji/internal/nofollow"
	"ibeji/internal/transfer"
	"ibeji/sync/plan"
)

// Batch is steps to take together.
type Batch struct {
	Number uint64
	Boots  [2]string
	Steps  []plan.Step
}

// Outcome is how a step went.
type Outcome uint8

// The outcomes.
const (
	Done Outcome = iota
	// Changed means that either side has moved on, which a scan will show.
	Changed
	// Ignored means that this side's rules leave the path out.
	Ignored
	Failed
)

// Result is a step's outcome and, if it failed, why.
type Result struct {
	Outcome Outcome
	Reason  string
	// AtSender is set if the fault is the other side's.
	AtSender bool
}

// task is a step on its way.
type task struct {
	plan.Step
	err error
	// staged is where its new content is put together, out of sight.
	staged string
	// parent is the task that makes its folder, which it then arrives with.
	parent *task
	// arrival is the time that a file is given.
	arrival int64
	placed  record
	content transfer.Incoming
}

// application is one batch on its way. Its content is staged, its writes are
// logged, and only then is the folder touched.
type application struct {
	*Folder
	tasks         []task
	root, staging int
	cursor        nofollow.Cursor
	began         time.Time
	// timed is set once each file's time of arrival is chosen.
	timed bool
}

// Apply takes the steps, each whole or not at all. It reads all their content even
// if none can be used, so an error means that the stream or the root is gone.
func (f *Folder) Apply(batch Batch, from transfer.Inlet) ([]Result, error) {
	defer cores.Spread()()
	root, err := f.openRoot()
	if err != nil {
		return nil, err
	}
	defer unix.Close(root)
	f.meter.begin(batch.Steps)
	defer f.meter.end()
	a := &application{Folder: f, root: root, cursor: nofollow.Cursor{Root: root}, began: time.Now()}
	defer a.cursor.Close()
	a.prepare(batch.Steps)

	if a.staging, err = f.openStaging(root); err != nil {
		a.failAll(fmt.Errorf("sync has nowhere to put it together: %w", err))
	}
	streamErr := a.stage(from)
	if streamErr == nil {
		a.commit(batch)
	}
	if err == nil {
		// Once large files have come through, what is left of others is not coming.
		f.closeStaging(a.staging, streamErr != nil || !slices.ContainsFunc(batch.Steps, isLarge))
	}
	if streamErr != nil {
		return nil, streamErr
	}
	results := a.results()
	if f.rules.fromTwin {
		// At once, so that what the twin's rules uncover is known to be its doing.
		return results, f.Scan(false)
	}
	return results, nil
}

func (a *application) prepare(steps []plan.Step) {
	a.tasks = make([]task, len(steps))
	newDirs, mayWrite, prefix := map[string]int{}, a.Allows(api.CanWrite), api.NewID()
	for i, step := range steps {
		t := &a.tasks[i]
		*t = task{Step: step, err: a.vet(step, newDirs, mayWrite), staged: prefix + strconv.Itoa(i)}
		dir, name := plan.Split(step.Path)
		if parent, ok := newDirs[dir]; ok {
			t.parent = &a.tasks[parent]
			t.staged, t.err = t.parent.staged+"/"+name, cmp.Or(t.parent.err, t.err)
		}
		if step.To.Kind == plan.Dir && step.Path != "" {
			newDirs[step.Path] = i
		}
	}
}

func (a *application) failAll(err error) {
	for t := range a.live {
		t.err = err
	}
}

// failed also fails a task whose folder has.
func (t *task) failed() bool {
	if t.err == nil && t.parent != nil {
		t.err = t.parent.err
	}
	return t.err != nil
}

// live yields the tasks that have not failed.
func (a *application) live(yield func(*task) bool) {
	for i := range a.tasks {
		if t := &a.tasks[i]; !t.failed() && !yield(t) {
			return
		}
	}
}

// commit logs the writes, makes them, and puts them in the index.
func (a *application) commit(batch Batch) {
	a.chooseTimes()
	writes, logged := make([]plan.Write, 0, len(a.tasks)), make([]*task, 0, len(a.tasks))
	for t := range a.live {
		write := plan.Write{
			Batch: batch.Number, Side: a.Side, Path: t.Path, Was: a.index.Get(t.Path).Entry, To: t.To,
			Unshared: t.Unshared || t.Aside != "", SourceTime: t.To.Time, Boots: batch.Boots,
		}
		if write.To.Time = t.arrival; t.OnlyMode() {
			write.To.Time = write.Was.Time
		}
		writes, logged = append(writes, write), append(logged, t)
	}
	if len(writes) == 0 {
		return
	}
	if err := a.journal.append(page{Writes: writes, Index: a.ignoredUntilNow(writes)}, true); err != nil {
		a.failAll(err)
		return
	}
	a.install()
	for t := range a.live {
		a.record(t)
	}
	done := make([]bool, len(writes))
	for i, t := range logged {
		done[i] = t.err == nil
		writes[i].Done = done[i]
	}
	a.writes = append(a.writes, writes...)
	// Without this page, recovery goes by what the files hold.
	_ = a.journal.append(page{Done: done}, false)
}

// ignoredUntilNow returns what has to be stored before the rules change, so that
// even after a crash it is known which files the old ones ignored.
func (a *application) ignoredUntilNow(writes []plan.Write) (records []indexed) {
	if !slices.ContainsFunc(writes, func(write plan.Write) bool { return changesRules(write.Path) }) {
		return nil
	}
	for path := range a.unsaved {
		if seen := a.index.Get(path); seen.Kind == plan.Ignored || seen.Kind == plan.Dir {
			records = append(records, indexed{path, seen})
		}
	}
	return records
}

// chooseTimes gives each file the time of its arrival, in the order of the originals.
func (a *application) chooseTimes() {
	if a.timed {
		return
	}
	a.timed = true
	var times []int64
	for t := range a.live {
		if t.To.Kind == plan.File {
			times = append(times, t.To.Time)
		}
	}
	slices.Sort(times)
	times = slices.Compact(times)
	now := time.Now().Truncate(time.Microsecond)
	for t := range a.live {
		if rank, _ := slices.BinarySearch(times, t.To.Time); t.To.Kind == plan.File {
			t.arrival = now.Add(time.Duration(rank) * time.Microsecond).UnixNano()
		}
	}
}

// record puts a step that was taken in the index. The planner knows of it already.
func (a *application) record(t *task) {
	was := a.index.Get(t.Path)
	if t.placed.Kind == plan.Absent {
		t.placed.Entry = t.To
	}
	if t.To.Kind != plan.Absent && (len(a.rules.twins) > 0 || was.TwinTracks) {
		_, t.placed.TwinTracks = a.rules.admits(a.rules.scopeOf(plan.Parent(t.Path)), t.Path, t.To.Kind == plan.Dir, was)
	}
	a.note(t.Path, t.placed)
	if t.placed.Same(t.To) {
		delete(a.unreported, t.Path)
	}
	if a.unflushed[t.Path] = true; changesRules(t.Path) {
		a.dirty[t.Path], a.rules.fromTwin = true, true
	}
	if t.To.Kind == plan.Dir && t.parent == nil {
		// It is not watched until it has been walked.
		a.dirty[t.Path] = true
	}
}

func (a *application) results() []Result {
	results := make([]Result, len(a.tasks))
	for i := range a.tasks {
		t := &a.tasks[i]
		fileErr, ok := errors.AsType[*transfer.FileError](t.err)
		switch atSender := ok && fileErr.AtSender; {
		case t.err == nil:
		case errors.Is(t.err, errIgnored):
			if results[i].Outcome = Ignored; t.parent == nil || t.parent.err == nil {
				a.note(t.Path, outOfReach(plan.Ignored, ""))
				a.refused[t.Path] = true
			}
		case nofollow.IsGone(t.err), errors.Is(t.err, transfer.ErrMismatch), atSender && (t.err.Error() == errChanged.Error() || t.err.Error() == transfer.ErrMismatch.Error()):
			if results[i].Outcome = Changed; checkPath(t.Path) == nil {
				a.dirty[t.Path] = true
			}
		default:
			results[i] = Result{Failed, t.err.Error(), atSender}
		}
	}
	return results
}

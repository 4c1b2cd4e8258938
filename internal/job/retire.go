package job

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// A job that has ended is kept this long, as far as these bounds allow.
const (
	keptFor = 7 * 24 * time.Hour
	// maxSeen is for those whose caller had all of them, and maxEnded for all together.
	maxSeen, maxEnded = 32, 256
	maxKeptBytes      = 512 << 20
	pruneEvery        = time.Hour
)

// remains waits for the viewers of a job that has ended to leave. It returns the record and the
// output, without all that ran the job. If ctx ends first, that is the job itself.
func (j *Job) remains(ctx context.Context) *Job {
	defer context.AfterFunc(ctx, j.wake)()
	j.mu.Lock()
	defer j.mu.Unlock()
	for j.visits == 0 || len(j.viewers) > 0 {
		if ctx.Err() != nil {
			return j
		}
		j.changed.Wait()
	}
	return newJob(j.record, j.output.clone())
}

// retire keeps what remains of a job that has ended, and makes room for that at a cost that a command can bear.
func (k *Keeper) retire(j *Job) {
	remains := j.remains(k.ctx)
	spare := k.replace(j, remains)
	k.folders.Lock()
	for _, id := range spare {
		k.forgetJob(id)
	}
	k.folders.Unlock()
	if remains.stored() {
		k.prune()
	}
}

// replace puts a job's remains in its place, and returns the jobs that are then too many.
func (k *Keeper) replace(j, remains *Job) (spare []string) {
	k.jobsMu.Lock()
	defer k.jobsMu.Unlock()
	// It may have been pruned while someone still looked at it.
	if id := j.process.spec.ID; k.jobs[id] == j {
		k.jobs[id], k.ended = remains, append(k.ended, id)
	}
	seen := 0
	for i, id := range slices.Backward(k.ended) {
		record, _ := k.jobs[id].Describe(k.ctx)
		if record.Seen {
			seen++
		}
		if record.Seen && seen > maxSeen || len(k.ended)-i > maxEnded {
			spare = append(spare, id)
		}
	}
	return spare
}

func (j *Job) stored() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.output.onDisk
}

func (k *Keeper) forgetJob(id string) {
	k.jobsMu.Lock()
	j := k.jobs[id]
	delete(k.jobs, id)
	k.ended = slices.DeleteFunc(k.ended, func(other string) bool { return other == id })
	k.jobsMu.Unlock()
	if h := k.held(id); j == nil || j.stored() {
		os.RemoveAll(h.dir)
		os.Remove(h.socket)
	}
}

// byWorth puts first the jobs that nobody has seen to the end, and then the newest.
func byWorth(a, b Record) int {
	switch {
	case a.Seen == b.Seen:
		return b.Ended.Compare(a.Ended)
	case a.Seen:
		return 1
	default:
		return -1
	}
}

// prune keeps what has ended within its bounds.
func (k *Keeper) prune() {
	k.folders.Lock()
	defer k.folders.Unlock()
	var ended []Record
	for _, id := range k.ids() {
		_, missing := os.Lstat(storeIn(k.held(id).dir).Path)
		if record, err := k.handle(id).Describe(k.ctx); err == nil && !record.Running() {
			ended = append(ended, record)
		} else if err != nil && errors.Is(missing, fs.ErrNotExist) {
			// It is the output of a job that lived in an earlier daemon.
			k.forgetJob(id)
		}
	}
	slices.SortFunc(ended, byWorth)
	var total int64
	for i, record := range ended {
		if info, err := os.Stat(filepath.Join(k.held(record.ID).dir, outputFile)); err == nil {
			total += info.Size()
		}
		if i >= maxEnded || total > maxKeptBytes || time.Since(record.Ended) > keptFor {
			k.forgetJob(record.ID)
		}
	}
}

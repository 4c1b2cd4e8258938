package job

import (
	"cmp"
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

// retire makes room for a job that has just ended, at a cost that a command can bear.
func (k *Keeper) retire(id string) {
	k.jobsMu.Lock()
	k.ended = append(k.ended, id)
	var spare []string
	seen, stored := 0, k.jobs[id].stored()
	for i, other := range slices.Backward(k.ended) {
		record, _ := k.jobs[other].Describe(k.ctx)
		if record.Seen {
			seen++
		}
		if record.Seen && seen > maxSeen || len(k.ended)-i > maxEnded {
			spare = append(spare, other)
		}
	}
	k.jobsMu.Unlock()
	for _, other := range spare {
		k.forgetJob(other)
	}
	if stored {
		k.prune()
	}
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

// prune keeps what has ended within its bounds. Those that were seen go first, and then the oldest.
func (k *Keeper) prune() {
	k.detaching.Lock()
	defer k.detaching.Unlock()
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
	rank := map[bool]int{true: 1}
	slices.SortFunc(ended, func(a, b Record) int { return cmp.Or(rank[a.Seen]-rank[b.Seen], b.Ended.Compare(a.Ended)) })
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

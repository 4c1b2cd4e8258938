package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"ibeji/internal/api"
	"ibeji/internal/host"
)

// settleTime is how long a daemon is left alone before it counts as idle.
const settleTime = 15 * time.Second

// cpuTime adds up what the scheduler has given each of a process's threads.
func cpuTime(process *os.Process) (total time.Duration) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", process.Pid))
	for _, thread := range threads {
		var used time.Duration
		stats, _ := os.ReadFile(thread)
		_, _ = fmt.Sscan(string(stats), &used)
		total += used
	}
	return total
}

var (
	residentLine = regexp.MustCompile(`VmRSS:\s+(\d+) kB`)
	peakLine     = regexp.MustCompile(`VmHWM:\s+(\d+) kB`)
	privateLine  = regexp.MustCompile(`RssAnon:\s+(\d+) kB`)
)

// memoryMB is the memory of the largest of the processes, program text included.
func memoryMB(line *regexp.Regexp, processes ...*os.Process) (largest float64, err error) {
	for _, process := range processes {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", process.Pid))
		if err != nil {
			return 0, err
		}
		kilobytes, err := strconv.ParseFloat(string(line.FindSubmatch(status)[1]), 64)
		if err != nil {
			return 0, err
		}
		largest = max(largest, kilobytes*1024/1e6)
	}
	return largest, nil
}

func (l *lab) idleMB() (float64, error) {
	time.Sleep(settleTime)
	return memoryMB(residentLine, l.laptop.Process(), l.desktop.Process())
}

func idleMemory(ctx context.Context, l *lab) (result, error) {
	for range 200 {
		if _, err := l.runs(ctx, "", "true")(); err != nil {
			return result{}, err
		}
	}
	used, err := l.idleMB()
	return result{ours: single(used, "MB")}, err
}

func idleMemoryShared(ctx context.Context, l *lab) (result, error) {
	if _, err := l.share(ctx, goTree); err != nil {
		return result{}, err
	}
	used, err := l.idleMB()
	return result{ours: single(used, "MB")}, err
}

// idleCPUShared watches for long enough to take in one of the slow rescans.
func idleCPUShared(ctx context.Context, l *lab) (result, error) {
	if _, err := l.share(ctx, goTree); err != nil {
		return result{}, err
	}
	const span = 2 * time.Minute
	time.Sleep(settleTime)
	before := [2]time.Duration{cpuTime(l.laptop.Process()), cpuTime(l.desktop.Process())}
	time.Sleep(span)
	used := max(cpuTime(l.laptop.Process())-before[0], cpuTime(l.desktop.Process())-before[1])
	return result{ours: single(100*used.Seconds()/span.Seconds(), "% of a core")}, nil
}

// idleShellMemory is its holder's. The program's own text is shared with the daemon.
func idleShellMemory(ctx context.Context, l *lab) (result, error) {
	if _, err := l.typingInShell(ctx); err != nil {
		return result{}, err
	}
	jobs, err := api.Jobs.Call(ctx, l.laptop.Client(), api.JobsRequest{})
	if err != nil {
		return result{}, err
	}
	holder := &os.Process{Pid: host.Lineage(jobs[0].PID)[1]}
	private, err := memoryMB(privateLine, holder)
	resident, residentErr := memoryMB(residentLine, holder)
	return result{text: fmt.Sprintf("%.3g MB of its own; %.3g MB resident", private, resident)}, errors.Join(err, residentErr)
}

// tenfold gives each cost for ten trees, as a multiple of that for one.
func tenfold(ctx context.Context, l *lab) (result, error) {
	var costs [2][3]float64
	for i, copies := range []int{1, 10} {
		if _, err := l.inLab(ctx, func(ctx context.Context, l *lab) (_ result, err error) {
			costs[i], err = l.costs(ctx, copies)
			return result{}, err
		}); err != nil {
			return result{}, err
		}
	}
	var parts []string
	for n, name := range []string{"first sync %.3g s (%.1f×)", "edit, then run %.3g ms (%.2f×)", "memory %.3g MB (%.1f×)"} {
		parts = append(parts, fmt.Sprintf(name, costs[1][n], costs[1][n]/costs[0][n]))
	}
	return result{text: strings.Join(parts, "; ")}, nil
}

func (l *lab) costs(ctx context.Context, copies int) ([3]float64, error) {
	tree, err := l.plant(ctx, l.laptop, goTree)
	if err == nil {
		err = shell(ctx, `for i in $(seq 2 "$3"); do cp -r "$1" "$2/copy$i" || exit; done; sync`, filepath.Join(l.inputs, goTree.name), tree, fmt.Sprint(copies))
	}
	if err != nil {
		return [3]float64{}, err
	}
	err = l.addSpace(ctx, tree)
	memory, memoryErr := l.idleMB()
	edits, editErr := l.sample(100, l.editThenRun(ctx, tree))
	_, removeErr := api.RemoveSpace.Call(ctx, l.laptop.Client(), api.SpaceRequest{Name: "tree"})
	first, firstErr := l.sample(5, l.addsSpace(ctx, tree))
	return [3]float64{first[0].median / 1000, edits[0].median, memory}, errors.Join(err, memoryErr, editErr, removeErr, firstErr)
}

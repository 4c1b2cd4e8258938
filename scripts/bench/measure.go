package main

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// result is a row's figures. With no peer, it is a cost.
type result struct {
	ours, theirs figure
	peer         string
	// text stands in for a figure.
	text string
}

// figure is a median, and the range of the middle half of the samples.
type figure struct {
	median, low, high float64
	unit              string
}

func (r result) String() string {
	if r.peer == "" {
		return fmt.Sprintf("%s | | |", cmp.Or(r.text, r.ours.String()))
	}
	return fmt.Sprintf("%s | %s | %s | %.2f×", r.ours, r.peer, r.theirs, r.theirs.median/r.ours.median)
}

func (f figure) String() string {
	if f.low == f.high {
		return fmt.Sprintf("%.4g %s", f.median, f.unit)
	}
	return fmt.Sprintf("%.4g %s ±%.0f%%", f.median, f.unit, 50*(f.high-f.low)/f.median)
}

func single(value float64, unit string) figure { return figure{value, value, value, unit} }

func summarise(samples []time.Duration) figure {
	slices.Sort(samples)
	at := func(quarter int) float64 { return float64(samples[len(samples)*quarter/4].Microseconds()) / 1000 }
	return figure{at(2), at(1), at(3), "ms"}
}

// trial does the work once, checks its result, and returns the time that counts.
type trial func() (time.Duration, error)

func compare(rounds int, ours trial, peer string, theirs trial) (result, error) {
	figures, err := sample(rounds, ours, theirs)
	return result{ours: figures[0], theirs: figures[1], peer: peer}, err
}

// sample runs the trials in turn, so that whatever else the machine does falls on
// all alike. The first round only warms up.
func sample(rounds int, trials ...trial) ([]figure, error) {
	samples, figures := make([][]time.Duration, len(trials)), make([]figure, len(trials))
	for round := range rounds + 1 {
		for i, run := range trials {
			// What another left to tidy up is not this one's to pay for.
			time.Sleep(5 * time.Millisecond)
			took, err := run()
			if err != nil {
				return figures, err
			}
			if round > 0 {
				samples[i] = append(samples[i], took)
			}
		}
	}
	for i := range trials {
		figures[i] = summarise(samples[i])
	}
	return figures, nil
}

// printing times a command that has to succeed, and to print exactly want.
func printing(want string, command func() *exec.Cmd) trial {
	return printingLike(want, command, func(printed string) string { return printed })
}

func printingInAnyOrder(want string, command func() *exec.Cmd) trial {
	return printingLike(want, command, func(printed string) string {
		// ibeji reads CRLF as the end of a line.
		return strings.Join(slices.Sorted(strings.Lines(strings.ReplaceAll(printed, "\r\n", "\n"))), "")
	})
}

func printingLike(want string, command func() *exec.Cmd, normal func(string) string) trial {
	want = normal(want)
	return func() (time.Duration, error) {
		var stdout, stderr bytes.Buffer
		cmd := command()
		cmd.Stdout, cmd.Stderr = &stdout, &stderr
		began := time.Now()
		err := cmd.Run()
		took := time.Since(began)
		if err != nil || normal(stdout.String()) != want {
			return 0, fmt.Errorf("%s printed %.500q and not %.500q (%v): %s", cmd, stdout.String(), want, err, stderr.String())
		}
		return took, nil
	}
}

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

var residentLine, peakLine = regexp.MustCompile(`VmRSS:\s+(\d+) kB`), regexp.MustCompile(`VmHWM:\s+(\d+) kB`)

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

package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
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
	unit, note        string
}

func (r result) String() string {
	if r.peer == "" {
		return fmt.Sprintf("%s | | |", cmp.Or(r.text, r.ours.String()))
	}
	return fmt.Sprintf("%s | %s | %s | %.2f×", r.ours, r.peer, r.theirs, r.theirs.median/r.ours.median)
}

func (f figure) String() string {
	if f.low == f.high {
		return fmt.Sprintf("%s %s%s", rounded(f.median), f.unit, f.note)
	}
	return fmt.Sprintf("%s %s ±%.0f%%%s", rounded(f.median), f.unit, 50*(f.high-f.low)/f.median, f.note)
}

// rounded has four digits, or as many as spare it an exponent.
func rounded(value float64) string {
	return fmt.Sprintf("%.*g", max(4, len(fmt.Sprintf("%.0f", value))), value)
}

func single(value float64, unit string) figure { return figure{value, value, value, unit, ""} }

func summarise(samples []time.Duration) figure {
	slices.Sort(samples)
	at := func(quarter int) float64 { return float64(samples[len(samples)*quarter/4].Microseconds()) / 1000 }
	return figure{at(2), at(1), at(3), "ms", ""}
}

// trial does the work once, checks its result, and returns the time that counts.
type trial func() (time.Duration, error)

func (s setting) compare(rounds int, ours trial, peer string, theirs trial) (result, error) {
	figures, err := s.sample(rounds, ours, theirs)
	return result{ours: figures[0], theirs: figures[1], peer: peer}, err
}

// sample runs the trials in turn, so that whatever else the machine does falls on
// all alike. It stops early once it has three rounds and its time is up. If it has more than
// that, the first only warmed up.
func (s setting) sample(rounds int, trials ...trial) ([]figure, error) {
	const fewest = 3
	samples, figures, began := make([][]time.Duration, len(trials)), make([]figure, len(trials)), time.Now()
	for round := 0; round < rounds && (round < fewest || time.Since(began) < s.patience); round++ {
		for i, run := range trials {
			// What another left to tidy up is not this one's to pay for.
			time.Sleep(5 * time.Millisecond)
			took, err := run()
			if err != nil {
				return figures, err
			}
			samples[i] = append(samples[i], took)
		}
	}
	for i, taken := range samples {
		if len(taken) > fewest {
			taken = taken[1:]
		}
		figures[i] = summarise(taken)
	}
	return figures, nil
}

// napUntil keeps to the microsecond, where time.Sleep may be a millisecond late.
func napUntil(due time.Time) {
	for left := time.Until(due); left > 0; left = time.Until(due) {
		span := unix.NsecToTimeval(left.Nanoseconds())
		_, _ = unix.Select(0, nil, nil, nil, &span)
	}
}

// same shows where two results part.
func same(got, want string) error {
	if got == want {
		return nil
	}
	alike := 0
	for alike < min(len(got), len(want)) && got[alike] == want[alike] {
		alike++
	}
	from := max(alike-40, 0)
	return fmt.Errorf("from byte %d came %.200q and not %.200q", from, got[from:], want[from:])
}

// printing times a command that has to succeed, and to print exactly want.
func printing(want string, command func() *exec.Cmd) trial {
	return printingLike(want, command, exactly)
}

func exactly(printed string) string { return printed }

func inAnyOrder(printed string) string {
	// ibeji reads CRLF as the end of a line.
	lines := strings.Split(strings.TrimSpace(strings.ReplaceAll(printed, "\r\n", "\n")), "\n")
	slices.Sort(lines)
	return strings.Join(lines, "\n")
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
		if err = errors.Join(err, same(normal(stdout.String()), want)); err != nil {
			return 0, fmt.Errorf("%s: %w: %.500s", cmd, err, stderr.String())
		}
		return took, nil
	}
}

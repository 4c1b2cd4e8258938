//go:build linux

package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"time"

	"ibeji/internal/api"
)

// ledger runs jobs on a machine's twin. Each first writes its ID to a file there, so that
// what ran can be held against what its caller was told.
type ledger struct {
	caller, host *machine
	dice         *rand.Rand
	// told is how each job ended for its caller.
	told map[string]error
	// forgetful is set if the host may have no room for output. A viewer then has to be told of the gap.
	forgetful bool
}

const (
	// jobStatus is an exit status that nothing gives by accident.
	jobStatus = 7
	// pipedLines is how much input a job gets, in three parts.
	pipedLines = 3000
)

func (s *soak) newLedger(side int) *ledger {
	return &ledger{caller: s.machines[side], host: s.machines[1-side], dice: s.random(fmt.Sprint("jobs", side)), told: map[string]error{}}
}

func signedJob(script string) api.RunRequest {
	line := fmt.Sprintf("echo $IBEJI_JOB >> ~/ledger; %s; exit %d", script, jobStatus)
	return api.RunRequest{ID: api.NewID(), Command: []api.Raw{api.Raw(line)}}
}

// seq is what the command of that name prints.
func seq(first, last int) string {
	var lines strings.Builder
	for n := first; n <= last; n++ {
		fmt.Fprintln(&lines, n)
	}
	return lines.String()
}

// runOne follows a job to its end, whatever happens meanwhile.
func (l *ledger) runOne(context.Context) (failure, wrong error) {
	var printed output
	var exit api.Exit
	gap := false
	ctx, client := l.caller.t.Context(), l.caller.Client()
	streams := api.Streams{Stdout: &printed, Notice: func(notice string) { gap = gap || strings.Contains(notice, "no longer kept") }}
	request, want := signedJob("seq 1000; sleep 0.05; seq 1001 2000; sleep 0.05; seq 2001 3000"), seq(1, 3000)
	switch l.dice.IntN(4) {
	case 0:
		request.Cwd = "~/" + soakSpace
	case 1:
		request.Detach = true
	case 2:
		// The count is written only if input begins, and then ends.
		request, want = signedJob("read -r first && { echo $first; cat; } | wc -l >> ~/piped"), ""
		request.Input, streams.Input = api.PipedInput, io.MultiReader(dawdling(1, 1000), dawdling(1001, 2000), dawdling(2001, pipedLines))
	}
	if !request.Detach {
		exit, failure = client.RunThrough(ctx, request, streams)
	} else if failure = l.detach(request); failure == nil {
		exit, failure = client.AttachThrough(ctx, api.AttachRequest{Job: request.ID}, streams)
	}
	l.told[request.ID] = failure
	if gap && l.forgetful && request.Detach {
		return errors.New("output was not kept"), nil
	}
	if got := printed.String(); !strings.HasPrefix(want, got) || failure == nil && (got != want || exit.Status != jobStatus) {
		wrong = fmt.Errorf("the job %s (%s) ended with %+v and %v, after %d bytes of %d", request.ID, request.Line(), exit, failure, len(got), len(want))
	}
	return failure, wrong
}

// detach repeats a request whose outcome is unknown, as its ID allows.
func (l *ledger) detach(request api.RunRequest) error {
	_, err := api.Run.Call(l.caller.t.Context(), l.caller.Client(), request)
	if err == nil || !api.AsError(err).Cut {
		return err
	}
	time.Sleep(200 * time.Millisecond)
	if _, again := api.Run.Call(l.caller.t.Context(), l.caller.Client(), request); again == nil {
		return nil
	}
	return err
}

type lateReader struct{ io.Reader }

func (r lateReader) Read(buf []byte) (int, error) {
	time.Sleep(15 * time.Millisecond)
	return r.Reader.Read(buf)
}

func dawdling(first, last int) io.Reader { return lateReader{strings.NewReader(seq(first, last))} }

// startLasting starts a job that counts until it is ended. It may not fail, or lose a byte.
func (l *ledger) startLasting(detached bool) (end func()) {
	t := l.caller.t
	request := signedJob(`n=0; until [ -e end-$IBEJI_JOB ]; do echo $((n += 1)); sleep 0.1; done; echo $n > count-$IBEJI_JOB`)
	var printed output
	var exit api.Exit
	following := newCrowd(t)
	if request.Detach = detached; detached {
		check(t, l.detach(request))
	} else {
		following.do(func() (err error) {
			exit, err = l.caller.Client().RunThrough(t.Context(), request, api.Streams{Stdout: &printed})
			return err
		})
		eventually(t, "the lasting job has begun", func() bool { return printed.String() != "" || t.Failed() })
	}
	return func() {
		l.host.write("end-"+request.ID, "")
		if detached {
			following.do(func() (err error) {
				exit, err = l.caller.Client().AttachThrough(t.Context(), api.AttachRequest{Job: request.ID}, api.Streams{Stdout: &printed})
				return err
			})
		}
		following.wait()
		l.told[request.ID] = nil
		var count int
		_, _ = fmt.Sscan(l.host.read("count-"+request.ID), &count)
		if printed.String() != seq(1, count) || exit.Status != jobStatus {
			t.Fatalf("the lasting job counted to %d, and ended with %+v after %q", count, exit, printed.String())
		}
	}
}

func (l *ledger) audit() (err error) {
	runs := map[string]int{}
	for id := range strings.FieldsSeq(l.host.read("ledger")) {
		runs[id]++
	}
	for id, failure := range l.told {
		if runs[id] > 1 || runs[id] == 0 && failure == nil || runs[id] == 1 && strings.Contains(fmt.Sprint(failure), "nothing ran") {
			err = errors.Join(err, fmt.Errorf("the job %s ran %d times, and its caller was told %v", id, runs[id], failure))
		}
	}
	for lines := range strings.FieldsSeq(l.host.read("piped")) {
		if lines != fmt.Sprint(pipedLines) {
			err = errors.Join(err, fmt.Errorf("a job on %s was given an end of file after %s lines of %d", l.host.Name, lines, pipedLines))
		}
	}
	return err
}

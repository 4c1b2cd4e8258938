package job

import (
	"context"
	"strings"
	"time"

	"ibeji/internal/api"
	"ibeji/internal/text"
)

// Glance is a look at a job's screen, by one who has no terminal.
type Glance struct {
	api.ScreenRequest
	Who api.Asker `json:"who"`
}

// Look types the keys, waits as it is asked to, and returns the screen as text.
func (j *Job) Look(ctx context.Context, glance Glance) (screen api.Screen, err error) {
	if j.screen != nil {
		ctx, cancel := context.WithTimeout(ctx, time.Duration(glance.For))
		defer cancel()
		var before int64
		if j.change(func() { before = j.output.End }); glance.Keys != "" {
			err = j.typeAs(ctx, glance.Who, string(glance.Keys))
		}
		if err == nil {
			screen.Shown = j.awaitScreen(ctx, glance.ScreenRequest, before)
		}
	} else if glance.Keys != "" {
		err = errNoKeys
	}
	record, _ := j.Describe(ctx)
	screen.Job = record.Job
	return screen, err
}

var errNoKeys = &api.Error{Code: api.Usage, Message: "the job has ended, or has no lasting terminal, so nothing was typed", Hint: "start it detached, with a terminal"}

// typeAs is a visit that lasts for these keys.
func (j *Job) typeAs(ctx context.Context, who api.Asker, keys string) error {
	v := j.arrive(Visit{Who: who, MayDrive: true}, api.Streams{})
	defer j.depart(v)
	j.change(func() { v.stalled, keys = true, j.screen.spell(keys) })
	j.take(v)
	// Leaving frees a write that is stuck on a program which does not read.
	defer time.AfterFunc(driverTime, func() { j.depart(v) }).Stop()
	j.typing.Lock()
	defer j.typing.Unlock()
	if !j.seated(v) {
		if record, _ := j.Describe(ctx); record.Driver != "" {
			return errTaken(record.Driver)
		}
		return errNoKeys
	}
	if n, err := j.process.press([]byte(keys)); err != nil {
		return api.Errorf(api.Busy, "only %d of the %d bytes were typed: the program is not reading, or control was taken", n, len(keys)).Hintf("look at its screen first")
	}
	return nil
}

func (j *Job) awaitScreen(ctx context.Context, request api.ScreenRequest, before int64) *api.Shown {
	defer context.AfterFunc(ctx, j.wake)()
	quiet := time.Duration(request.Quiet)
	silence := time.AfterFunc(quiet, j.wake)
	defer silence.Stop()

	j.mu.Lock()
	defer j.mu.Unlock()
	for heard, at := int64(-1), time.Now(); ctx.Err() == nil && j.record.Running(); j.changed.Wait() {
		if heard != j.output.End {
			heard, at = j.output.End, time.Now()
			if silence.Reset(quiet); request.Until != "" && j.shows(request, before) {
				break
			}
		} else if quiet > 0 && time.Since(at) >= quiet {
			break
		}
	}
	shown := j.screen.shown()
	shown.Printed = api.Raw(j.printedSince(j.output.End - request.Printed))
	return shown
}

// shows is not taken in by the echo of the keys, nor by the prompt that they were typed at.
func (j *Job) shows(request api.ScreenRequest, before int64) bool {
	entered := strings.Count(string(request.Keys), "\r")
	if entered == 0 || j.screen.emulator.IsAltScreen() {
		return (request.Keys == "" || j.output.End > before) && strings.Contains(j.screen.current().String(), request.Until)
	}
	lines := strings.SplitN(j.printedSince(before), "\n", entered+1)
	return len(lines) > entered && strings.Contains(text.WithoutEscapes(lines[entered]), request.Until)
}

// printedSince returns as much as is kept, which for a job with a screen is all in memory.
func (j *Job) printedSince(from int64) string {
	var printed strings.Builder
	for from = max(from, j.output.Start); from < j.output.End; {
		data, _, _ := j.output.read(from, nil)
		printed.Write(data)
		from += int64(len(data))
	}
	return printed.String()
}

package job

import (
	"bytes"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"ibeji/internal/api"
)

func TestOutputGivesBackEachByteOnItsStream(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		// It starts just short of where the file goes round.
		first := int64(KeptOutput - rapid.IntRange(0, 100_000).Draw(t, "short"))
		o := output{path: filepath.Join(dir, api.NewID()), Start: first, End: first, middle: first}
		defer func() { o.file.Close() }()
		var want []byte
		for i := range rapid.IntRange(1, 30).Draw(t, "writes") {
			// An odd byte is stderr's.
			mark := byte(2*i + rapid.IntRange(0, 1).Draw(t, "stream"))
			data := bytes.Repeat([]byte{mark}, rapid.SampledFrom([]int{1, 100, 9000, 60_000}).Draw(t, "size"))
			o.add(data, mark%2 == 1)
			o.shed(first+int64(rapid.IntRange(0, 2*len(want)).Draw(t, "viewer")), inMemory)
			want = append(want, data...)
		}
		for at := rapid.IntRange(0, len(want)).Draw(t, "from"); at < len(want); {
			data, stderr, err := o.read(first+int64(at), make([]byte, 5000))
			if err != nil || len(data) == 0 || !bytes.HasPrefix(want[at:], data) || stderr != (data[0]%2 == 1) || stderr != (data[len(data)-1]%2 == 1) {
				t.Fatalf("at %d it gave %d bytes: %v", at, len(data), err)
			}
			at += len(data)
		}
	})
}

func TestViewerLosesNothingWhenOutputCannotBeStored(t *testing.T) {
	dir := t.TempDir()
	// A folder cannot be written to as a file.
	j := newJob(Record{}, output{path: dir})
	j.output.add([]byte("last words"), false)
	j.putAway(dir)
	if data, _, err := j.output.read(j.output.Start, make([]byte, 100)); string(data) != "last words" {
		t.Errorf("it gave %q and %v", data, err)
	}
}

func TestOutputIsBounded(t *testing.T) {
	o, piece := output{path: filepath.Join(t.TempDir(), "output")}, make([]byte, 1<<20)
	for i := range 40 {
		piece[0] = byte(i)
		o.add(piece, false)
		o.shed(o.End, inMemory)
	}
	defer o.file.Close()
	info, _ := o.file.Stat()
	if data, _, _ := o.read(o.Start, make([]byte, 1)); o.End-o.Start != KeptOutput || info.Size() != KeptOutput || data[0] != 8 {
		t.Errorf("it keeps %d to %d", o.Start, o.End)
	}
}

func TestSeat(t *testing.T) {
	const person, agent, other api.Asker = "laptop", "claude@laptop", "codex@laptop"
	now := time.Now()
	takes := func(s seat, who api.Asker, after time.Duration) bool {
		_, taken := s.take(who, 9, false, now.Add(after))
		return taken
	}
	driven, _ := seat{}.take(agent, 1, false, now)
	away := driven.leave(1, now)
	beating, _ := driven.take(agent, 1, false, now.Add(4*time.Minute))
	seized, _ := driven.take(person, 2, false, now)
	own, _ := seat{}.take(person, 2, false, now)
	agentsJob, _ := seat{}.take(person, 2, true, now)
	for what, holds := range map[string]bool{
		"an agent keeps others out":              !takes(driven, other, silentTime-time.Second),
		"but not in silence":                     takes(driven, other, silentTime),
		"a heartbeat renews it":                  !takes(beating, other, 8*time.Minute),
		"it can come back":                       takes(away, agent, time.Second) && !takes(away, other, awayTime-time.Second),
		"but not for long":                       takes(away, other, awayTime),
		"a person always can":                    takes(driven, person, 0) && takes(seized, "desktop", 0),
		"and locks the agent out":                !takes(seized, agent, time.Hour),
		"whose leaving changes nothing":          seized.leave(1, now) == seized,
		"even after leaving":                     !takes(seized.leave(2, now), agent, time.Hour) && !takes(agentsJob.leave(2, now), agent, 0),
		"until handing back":                     takes(seized.handBack(person), agent, 0),
		"which the agent cannot do":              !takes(seized.handBack(agent), agent, 0),
		"a person's own shell is free once left": !takes(own, agent, 0) && takes(own.leave(2, now), agent, 0),
	} {
		if !holds {
			t.Errorf("not so: %s", what)
		}
	}
}

func TestRedrawGivesTheSameScreen(t *testing.T) {
	pieces := []string{"text", "世界", "\r\n", "\x1b[31;1m", "\x1b[m", "\x1b[3;5H", "\x1b[2J", "\x1b[K", "\x1b[?1049h", "\x1b[?1049l", "\x1b[?2004h", "\x1b[?1h", "\x1b[?25l", "\x1b[2;4r", "\x1b[6n", "\x1b[c"}
	rapid.Check(t, func(t *rapid.T) {
		size := api.Size{Columns: 30, Rows: 6}
		first, second := newScreen(size, func([]byte) {}), newScreen(size, func([]byte) {})
		defer first.close()
		defer second.close()
		for _, piece := range rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 40).Draw(t, "output") {
			first.write([]byte(piece))
		}
		second.write(first.redraw())
		// What follows has to land alike too.
		for _, each := range []*screen{first, second} {
			each.write([]byte("\x1b[m\r\nmore\r\n\r\n\r\n"))
		}
		if a, b := first.current(), second.current(); a.Render() != b.Render() || a.CursorPosition() != b.CursorPosition() || a.IsAltScreen() != b.IsAltScreen() || a.CursorHidden() != b.CursorHidden() {
			t.Fatalf("%q became %q", a.Render(), b.Render())
		}
	})
}

func TestDriverWhoStopsReadingHoldsAJobOnlyBriefly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newJob(Record{Terminal: true}, output{})
		driver := j.arrive(Visit{Who: "twin", MayDrive: true}, api.Streams{})
		j.seat.viewer = driver.id
		// Other changes, such as watchers coming and going, must not start the wait anew.
		go func() {
			for api.Sleep(t.Context(), driverTime/4) {
				j.wake()
			}
		}()
		began := time.Now()
		for range 3 {
			_, _ = stream{Job: j}.Write(make([]byte, 2*terminalLead))
		}
		if waited := time.Since(began); waited != driverTime {
			t.Errorf("the job waited %v", waited)
		}
	})
}

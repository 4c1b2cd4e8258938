package job

import (
	"encoding/json"
	"io"
	"time"

	"ibeji/internal/api"
)

// reseat changes who drives. Once it returns, no key of the last driver's can still arrive.
func (j *Job) reseat(change func(seat) seat) {
	j.mu.Lock()
	before := j.seat.viewer
	j.seat = change(j.seat)
	driver := j.viewers[j.seat.viewer]
	j.attended.Store(driver != nil && driver.Size != nil)
	replaced := before != 0 && before != j.seat.viewer
	j.changed.Broadcast()
	j.mu.Unlock()
	if replaced {
		// A write may be stuck on a program that does not read.
		_ = j.process.plumbing.input.SetWriteDeadline(time.Now())
		j.typing.Lock()
		defer j.typing.Unlock()
		_ = j.process.plumbing.input.SetWriteDeadline(time.Time{})
	}
}

// take seats a viewer if it can. The job then takes that one's size.
func (j *Job) take(v *viewer) {
	if !j.takesKeys() {
		return
	}
	var size *api.Size
	var taken bool
	j.reseat(func(s seat) seat {
		if fresh := s.viewer != v.id; !v.gone {
			if s, taken = s.take(v.Who, v.id, isAgent(j.record.Who), time.Now()); taken && fresh {
				size = v.Size
			}
		}
		return s
	})
	if size != nil {
		j.resize(*size)
	}
}

func (j *Job) resize(size api.Size) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.screen != nil && j.record.Running() {
		j.screen.resize(size)
		j.changed.Broadcast()
	}
	j.process.control(api.RunControl{Resize: &size})
}

// drives reports whether a viewer may act on the job. For an agent, trying is a heartbeat,
// and takes a seat that has come free.
func (j *Job) drives(v *viewer) bool {
	if isAgent(v.Who) && v.MayDrive && !v.Watch {
		j.take(v)
	}
	return j.seated(v)
}

func (j *Job) seated(v *viewer) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.record.Running() && (j.seat.viewer == v.id || !j.takesKeys() && j.caller == v.id)
}

func (j *Job) readKeys(v *viewer) {
	for keys := make([]byte, 4096); ; {
		n, err := v.streams.Input.Read(keys)
		if (n > 0 || err == io.EOF) && j.drives(v) {
			j.typing.Lock()
			if j.seated(v) {
				j.process.typeKeys(keys[:n], err == io.EOF)
			}
			j.typing.Unlock()
		}
		if err != nil {
			return
		}
	}
}

func (j *Job) steer(v *viewer, over <-chan struct{}) {
	for {
		var control api.RunControl
		select {
		case encoded := <-v.streams.Controls:
			_ = json.Unmarshal(encoded, &control)
		case <-over:
			return
		}
		if control.Resize != nil {
			j.mu.Lock()
			v.Size = control.Resize
			j.mu.Unlock()
		}
		switch {
		case control.Take && v.MayDrive:
			j.take(v)
		case !j.drives(v):
		case control.HandBack:
			j.reseat(func(s seat) seat { return s.handBack(v.Who) })
		case control.Resize != nil:
			j.resize(*control.Resize)
		default:
			j.process.control(control)
		}
	}
}

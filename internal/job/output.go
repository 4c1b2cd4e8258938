package job

import (
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sort"
)

const (
	// KeptOutput is how much of a job's latest output is kept.
	KeptOutput = 32 << 20
	// inMemory is how much stays off the disk, which is all of most jobs'.
	inMemory = 32 << 10
	// maxLead is how far a job may run ahead of a viewer that it waits for. On a terminal it is less, so that Ctrl-C shows sooner.
	maxLead, terminalLead = 1 << 20, 64 << 10
	// maxTurns bounds the changes between stdout and stderr that are remembered.
	maxTurns = 1 << 16
)

// output is a job's stdout and stderr, as one run of bytes. The newest are in memory, and
// those before in a file that is written round and round. Its job's lock guards it.
type output struct {
	// Start is the first offset that is kept, and End the next to be written.
	Start int64 `json:"start"`
	End   int64 `json:"end"`
	// Turns has the offsets at which the stream changes, and Stderr says which the first is.
	Turns  []int64 `json:"turns,omitempty"`
	Stderr bool    `json:"stderr,omitempty"`

	// path is empty if only memory is used.
	path string
	// file is kept open only while the job runs, and onDisk is set once there is one.
	file          *os.File
	onDisk, ended bool
	// recent holds the bytes from middle on.
	recent [][]byte
	middle int64
}

// clone returns an output that can shed apart from this one.
func (o *output) clone() output {
	apart := *o
	apart.recent = slices.Clone(o.recent)
	return apart
}

func (o *output) isStderr(turn int) bool { return o.Stderr != (turn%2 == 1) }

func (o *output) add(data []byte, stderr bool) {
	if o.isStderr(len(o.Turns)) != stderr {
		o.Turns = append(o.Turns, o.End)
	}
	if last := len(o.recent) - 1; last >= 0 && len(o.recent[last])+len(data) <= inMemory/4 {
		o.recent[last] = append(o.recent[last], data...)
	} else {
		o.recent = append(o.recent, slices.Clone(data))
	}
	o.End += int64(len(data))
}

// shed takes out of memory what lies before an offset, as long as keep bytes stay.
func (o *output) shed(before, keep int64) {
	for len(o.recent) > 0 && o.End-o.middle > keep && o.middle+int64(len(o.recent[0])) <= before {
		oldest := o.recent[0]
		o.recent[0], o.recent = nil, o.recent[1:]
		stored := o.store(oldest)
		if o.middle += int64(len(oldest)); !stored {
			o.Start = o.middle
		}
	}
	o.Start = max(o.Start, o.middle-KeptOutput)
	if len(o.Turns) > maxTurns {
		o.Start = max(o.Start, min(o.middle, o.Turns[len(o.Turns)-maxTurns]))
	}
	for len(o.Turns) > 0 && o.Turns[0] <= o.Start {
		o.Turns, o.Stderr = o.Turns[1:], !o.Stderr
	}
}

// storing bounds how many jobs write at once. Each that waits for the disk takes a thread, which Go keeps for ever.
var storing = make(chan struct{}, 4)

// store fails softly: a full disk costs the history, and never the job or its viewer.
func (o *output) store(data []byte) bool {
	if o.path == "" {
		return false
	}
	storing <- struct{}{}
	defer func() { <-storing }()
	if !o.onDisk {
		o.onDisk = os.MkdirAll(filepath.Dir(o.path), 0o700) == nil
	}
	err := o.withFile(os.O_CREATE, func(file *os.File) (err error) {
		for at := o.middle; len(data) > 0 && err == nil; {
			var n int
			n, err = file.WriteAt(data[:min(int64(len(data)), KeptOutput-at%KeptOutput)], at%KeptOutput)
			data, at = data[n:], at+int64(n)
		}
		return err
	})
	if err != nil {
		slog.Warn("keeping a job's output", "error", err)
		o.path = ""
	}
	return err == nil
}

func (o *output) withFile(flag int, use func(*os.File) error) (err error) {
	if o.file == nil {
		if o.file, err = os.OpenFile(o.path, os.O_RDWR|flag, 0o600); err != nil {
			return err
		}
	}
	if o.ended {
		defer o.end()
	}
	return use(o.file)
}

// end gives up the file's descriptor, since hundreds of jobs are kept.
func (o *output) end() {
	o.file.Close()
	o.file, o.ended = nil, true
}

// read returns bytes of one stream from an offset that is kept. They may be in buf, and do not change.
func (o *output) read(from int64, buf []byte) (data []byte, stderr bool, err error) {
	turn := sort.Search(len(o.Turns), func(i int) bool { return o.Turns[i] > from })
	size := o.End - from
	if turn < len(o.Turns) {
		size = o.Turns[turn] - from
	}
	if from < o.middle {
		data = buf[:min(size, int64(len(buf)), o.middle-from, KeptOutput-from%KeptOutput)]
		err = o.withFile(0, func(file *os.File) error {
			_, err := file.ReadAt(data, from%KeptOutput)
			return err
		})
		return data, o.isStderr(turn), err
	}
	skip := from - o.middle
	for _, piece := range o.recent {
		if skip < int64(len(piece)) {
			data = piece[skip:min(int64(len(piece)), skip+size)]
			break
		}
		skip -= int64(len(piece))
	}
	return data, o.isStderr(turn), nil
}

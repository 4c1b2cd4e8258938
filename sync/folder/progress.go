package folder

import (
	"sync/atomic"

	"ibeji/sync/plan"
)

// Progress is how far the transfer in hand has got. It is zero if there is none.
type Progress struct {
	// Done and Total are bytes.
	Done, Total int64
	// Arrived is what a first sync has received, which joins the census only once all has.
	Arrived Census
}

// meter is Progress as it is counted.
type meter struct{ done, total, arrivedFiles, arrivedBytes atomic.Int64 }

// Progress may be called from any goroutine.
func (f *Folder) Progress() Progress {
	m := &f.meter
	total := m.total.Load()
	return Progress{min(m.done.Load(), total), total, Census{m.arrivedFiles.Load(), m.arrivedBytes.Load()}}
}

func (m *meter) begin(steps []plan.Step) {
	var total int64
	for _, step := range steps {
		if step.NeedsContent() {
			total += step.To.Size
		}
	}
	m.done.Store(0)
	m.total.Store(total)
}

func (m *meter) arrived(size int64) {
	m.arrivedFiles.Add(1)
	m.arrivedBytes.Add(size)
}

func (m *meter) end() {
	m.total.Store(0)
	m.arrivedFiles.Store(0)
	m.arrivedBytes.Store(0)
}

// Package cores decides how many processors a process runs on.
//
// Most of the time ibeji passes bytes from one goroutine to the next. With a processor to
// spare, Go wakes a thread at each such step, which costs more than it brings: a tunnel is
// a fifth faster on one. So it keeps to one, except during work that can use more.
package cores

import (
	"runtime"
	"sync"
	"time"
)

// linger saves a run of short tasks from changing the number each time, which stops the world.
const linger = 500 * time.Millisecond

var process struct {
	sync.Mutex
	// all is zero unless the process conserves.
	all, tasks int
	narrow     *time.Timer
}

// Conserve has the process keep to one processor, except under Spread.
func Conserve() {
	process.Lock()
	defer process.Unlock()
	process.all = max(process.all, runtime.GOMAXPROCS(1))
}

// Spread lets goroutines run on every processor, until done is called.
func Spread() (done func()) {
	process.Lock()
	defer process.Unlock()
	if process.tasks++; process.all > 0 {
		runtime.GOMAXPROCS(process.all)
	}
	return func() {
		process.Lock()
		defer process.Unlock()
		if process.tasks--; process.narrow != nil {
			process.narrow.Reset(linger)
		} else if process.all > 0 {
			process.narrow = time.AfterFunc(linger, narrowIfIdle)
		}
	}
}

func narrowIfIdle() {
	process.Lock()
	defer process.Unlock()
	if process.tasks == 0 {
		runtime.GOMAXPROCS(1)
	}
}

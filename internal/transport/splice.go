package transport

import (
	"io"
	"sync"
)

// Splice joins two streams until either ends, and closes both.
func Splice(a, b io.ReadWriteCloser) {
	var copies sync.WaitGroup
	for _, direction := range [][2]io.ReadWriteCloser{{a, b}, {b, a}} {
		copies.Go(func() {
			_, _ = io.Copy(direction[0], direction[1])
			a.Close()
			b.Close()
		})
	}
	copies.Wait()
}

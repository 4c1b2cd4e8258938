package api

import (
	"io"
	"sync"
)

// smallChunk is enough for keys, lines and most requests.
const smallChunk = 4 << 10

var largeChunks = sync.Pool{New: func() any { return new([ChunkSize]byte) }}

// Chunks reads a stream that is to be passed on. It has a large buffer only while the
// stream is busy, since hundreds may be open and quiet.
type Chunks struct {
	Source io.Reader
	small  [smallChunk]byte
	large  *[ChunkSize]byte
	busy   bool
}

// Next returns what one read gives. That is valid until the next call.
func (c *Chunks) Next() ([]byte, error) {
	buf := c.small[:]
	if c.busy && c.large == nil {
		c.large = largeChunks.Get().(*[ChunkSize]byte)
	}
	if c.busy {
		buf = c.large[:]
	} else {
		c.Release()
	}
	n, err := c.Source.Read(buf)
	c.busy = n >= smallChunk
	return buf[:n], err
}

// Release gives the large buffer back, and with it the last chunk.
func (c *Chunks) Release() {
	if c.large != nil {
		largeChunks.Put(c.large)
		c.large = nil
	}
}

package api

import (
	"io"
	"sync"
)

const (
	// smallChunk is enough for keys, lines and most requests.
	smallChunk = 8 << 10
	// bulkAfter is how much a stream carries before it is worth a large buffer.
	bulkAfter = 2 * ChunkSize
)

var largeChunks = sync.Pool{New: func() any { return new([ChunkSize]byte) }}

// Chunks reads a stream that is to be passed on. It has a large buffer only while it
// carries bulk data, since hundreds may be open at once.
type Chunks struct {
	Source io.Reader
	small  [smallChunk]byte
	large  *[ChunkSize]byte
	// carried counts all that was read, and last what the latest read gave.
	carried, last int64
}

// Next returns what one read gives. That is valid until the next call.
func (c *Chunks) Next() ([]byte, error) {
	buf := c.small[:]
	if c.carried >= bulkAfter && c.last >= smallChunk/2 {
		buf = c.borrow()
	} else {
		c.Release()
	}
	n, err := c.Source.Read(buf)
	c.carried, c.last = c.carried+int64(n), int64(n)
	return buf[:n], err
}

func (c *Chunks) borrow() []byte {
	if c.large == nil {
		c.large = largeChunks.Get().(*[ChunkSize]byte)
	}
	return c.large[:]
}

// Release gives the large buffer back, and with it the last chunk.
func (c *Chunks) Release() {
	if c.large != nil {
		largeChunks.Put(c.large)
		c.large = nil
	}
}

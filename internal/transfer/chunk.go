package transfer

import (
	"bufio"
	"crypto/sha256"
	"io"
	"math/rand/v2"
	"sync"
)

// Chunks end where the content says, not at fixed offsets, so an insertion changes
// only the chunk that it falls in.
const (
	minChunk = 8 << 10
	maxChunk = 128 << 10
	// cutBits makes a chunk run on for about 16 KiB past the minimum.
	cutBits = 14
)

// gear is part of the protocol: both ends must cut alike.
var gear = sync.OnceValue(func() (table *[256]uint64) {
	table, random := new([256]uint64), rand.NewPCG(7749, 1)
	for i := range table {
		table[i] = random.Uint64()
	}
	return table
})

type chunkID [16]byte

func idOf(chunk []byte) chunkID {
	sum := sha256.Sum256(chunk)
	return chunkID(sum[:])
}

// cut returns the length of the first chunk of data.
func cut(data []byte) int {
	data = data[:min(len(data), maxChunk)]
	table, rolling := gear(), uint64(0)
	for i := minChunk; i < len(data); i++ {
		if rolling = rolling<<1 + table[data[i]]; rolling>>(64-cutBits) == 0 {
			return i + 1
		}
	}
	return len(data)
}

func eachChunk(r io.Reader, visit func(chunk []byte) error) error {
	buffered := bufio.NewReaderSize(r, 8*maxChunk)
	for {
		ahead, err := buffered.Peek(maxChunk)
		if err != nil && err != io.EOF {
			return err
		} else if len(ahead) == 0 {
			return nil
		}
		size := cut(ahead)
		if err := visit(ahead[:size]); err != nil {
			return err
		}
		_, _ = buffered.Discard(size)
	}
}

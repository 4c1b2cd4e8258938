package transfer

import (
	"bufio"
	"io"
	"math/bits"
	"math/rand/v2"
	"sync"

	"github.com/cespare/xxhash/v2"
)

// grain says how a file is cut: no chunk is shorter than two to this power. Chunks end
// where the content says, so an insertion changes only those about it.
type grain uint8

const (
	finest, coarsest grain = 13, 20
	// maxBasis bounds the list of chunks, and with it the memory that a delta takes.
	maxBasis = 256 << 30
)

// grainFor keeps a file to some 16,000 chunks, as far as the coarsest grain can.
func grainFor(size int64) grain {
	return grain(min(max(bits.Len64(uint64(size)>>15), int(finest)), int(coarsest)))
}

func (g grain) longest() int { return max(128<<10, 4<<g) }

// gear is part of the protocol: both ends must cut alike.
var gear = sync.OnceValue(func() (table *[256]uint64) {
	table, random := new([256]uint64), rand.NewPCG(7749, 1)
	for i := range table {
		table[i] = random.Uint64()
	}
	return table
})

// cut returns the length of the first chunk of data.
func (g grain) cut(data []byte) int {
	data = data[:min(len(data), g.longest())]
	// A chunk runs on past the minimum for about 16 KiB, or for a quarter of it.
	table, rolling, below := gear(), uint64(0), uint64(1)<<(64-max(14, g-2))
	for i := 1 << g; i < len(data); i++ {
		if rolling = rolling<<1 + table[data[i]]; rolling < below {
			return i + 1
		}
	}
	return len(data)
}

// eachChunk gives each chunk an ID that is only a good guess. The file's SHA-256 is the proof.
func (g grain) eachChunk(r io.Reader, visit func(chunk []byte, id uint64) error) error {
	buffered := bufio.NewReaderSize(r, 4*g.longest())
	for {
		ahead, err := buffered.Peek(g.longest())
		if err != nil && err != io.EOF {
			return err
		} else if len(ahead) == 0 {
			return nil
		}
		chunk := ahead[:g.cut(ahead)]
		if err := visit(chunk, xxhash.Sum64(chunk)); err != nil {
			return err
		}
		_, _ = buffered.Discard(len(chunk))
	}
}

// basis is an older version of a file, from which a delta takes chunks.
type basis struct {
	file io.ReaderAt
	// ends has where each chunk ends.
	ends []int64
}

// newBasis reads a file, and lists its chunks in want. What cannot be read is left out.
func newBasis(file io.ReaderAt, size int64, want *Want) basis {
	b, end := basis{file: file}, int64(0)
	want.Grain = grainFor(size)
	_ = want.Grain.eachChunk(io.NewSectionReader(file, 0, min(size, maxBasis)), func(chunk []byte, id uint64) error {
		end += int64(len(chunk))
		want.Chunks, b.ends = append(want.Chunks, id), append(b.ends, end)
		return nil
	})
	return b
}

// span returns where a chunk starts, and its length.
func (b basis) span(chunk int) (start, size int64) {
	if chunk > 0 {
		start = b.ends[chunk-1]
	}
	return start, b.ends[chunk] - start
}

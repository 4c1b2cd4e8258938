package transfer

import (
	"bufio"
	"io"
	"math/bits"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"

	"github.com/cespare/xxhash/v2"
)

// A delta names the chunks of an older version that can be used again. They are cut at
// even steps, and the sender looks for each at any offset, so it survives an insertion.
const (
	finest, coarsest = 8 << 10, 1 << 20
	// maxBasis bounds the list of chunks, and with it the memory that a delta takes.
	maxBasis = 256 << 30
	// startSize is how many bytes a rolling hash covers.
	startSize = 64
	// falseStarts is how often a start may lead nowhere before it counts as too common.
	falseStarts = 3
	// After this many chunks' worth of new content, only one stretch in so many is searched.
	patience = 8
	// reuseAhead is how much is dealt with between flushes, so that both ends work at once.
	reuseAhead = 4 << 20
)

// Chunks describes an older version. Its hashes are only good guesses: the file's SHA-256 is the proof.
type Chunks struct {
	Size int
	// Sums has the hash of each chunk, and Starts the rolling hash of its first bytes.
	Sums, Starts []uint64
}

// gear is part of the protocol: both ends must roll alike.
var gear = sync.OnceValue(func() (table *[256]uint64) {
	table, random := new([256]uint64), rand.NewPCG(7749, 1)
	for i := range table {
		table[i] = random.Uint64()
	}
	return table
})

// roll adds a byte to a hash, and shifts out the one from startSize bytes before.
func roll(table *[256]uint64, hash uint64, next byte) uint64 { return hash<<1 + table[next] }

func startOf(chunk []byte) (hash uint64) {
	table := gear()
	for _, next := range chunk[:startSize] {
		hash = roll(table, hash, next)
	}
	return hash
}

// describe reads an older version, in parallel. What cannot be read matches nothing.
func describe(old io.ReaderAt, size int64) Chunks {
	size = min(size, maxBasis)
	// That is some 16,000 chunks, as far as their size allows.
	c := Chunks{Size: min(max(1<<bits.Len64(uint64(size)>>15), finest), coarsest)}
	count := int(size / int64(c.Size))
	c.Sums, c.Starts = make([]uint64, count), make([]uint64, count)
	atOnce := max(1, pieceSize/c.Size)
	share := max(count/min(runtime.GOMAXPROCS(0), maxWriters)+1, 8*atOnce)
	var readers sync.WaitGroup
	defer readers.Wait()
	for first := 0; first < count; first += share {
		readers.Go(func() {
			buf := make([]byte, min(atOnce, count)*c.Size)
			for i, last := first, min(first+share, count); i < last; {
				some := buf[:min(atOnce, last-i)*c.Size]
				_, _ = old.ReadAt(some, int64(i)*int64(c.Size))
				for chunk := range slices.Chunk(some, c.Size) {
					c.Sums[i], c.Starts[i], i = xxhash.Sum64(chunk), startOf(chunk), i+1
				}
			}
		})
	}
	return c
}

// finder finds the receiver's chunks in the sender's file.
type finder struct {
	size   int
	chunks map[uint64]int
	// starts has how many more times each may lead nowhere. maybe has a bit for each, and is quicker to ask.
	starts map[uint64]int8
	maybe  []uint64
	shift  uint
}

func newFinder(theirs Chunks) *finder {
	power := bits.Len(uint(len(theirs.Starts))) + 6
	f := &finder{size: theirs.Size, chunks: make(map[uint64]int, len(theirs.Sums)), starts: map[uint64]int8{}, maybe: make([]uint64, 1<<(power-6)), shift: uint(64 - power)}
	for i, sum := range theirs.Sums {
		f.chunks[sum] = i
	}
	for _, start := range theirs.Starts {
		f.starts[start] = falseStarts
		f.maybe[start>>f.shift/64] |= 1 << (start >> f.shift % 64)
	}
	return f
}

// at returns the chunk that data starts with, if it is one of theirs.
func (f *finder) at(data []byte) (chunk int, found bool) {
	if len(data) >= f.size {
		chunk, found = f.chunks[xxhash.Sum64(data[:f.size])]
	}
	return chunk, found
}

// next returns the first offset after 0 at which one of their chunks starts. With none
// within a chunk's length it returns that, which keeps an edit in place in step.
func (f *finder) next(data []byte) int {
	if last := min(f.size-1, len(data)-f.size); last > 0 {
		table, hash, maybe, shift := gear(), startOf(data), f.maybe, f.shift%64
		for i, next := range data[startSize : startSize+last] {
			hash = roll(table, hash, next)
			if bit := hash >> shift; maybe[bit/64]>>(bit%64)&1 != 0 && f.try(hash, data[i+1:]) {
				return i + 1
			}
		}
	}
	return min(f.size, len(data))
}

func (f *finder) try(start uint64, data []byte) bool {
	if f.starts[start] == 0 {
		return false
	}
	_, found := f.at(data)
	if !found {
		f.starts[start]--
	}
	return found
}

// delta sends a file as the chunks that the receiver has, and the bytes between them.
func (e *encoder) delta(file io.Reader, theirs Chunks) error {
	if theirs.Size < finest || theirs.Size > coarsest {
		return ErrMalformed
	}
	find, source := newFinder(theirs), bufio.NewReaderSize(file, max(pieceSize, 8*theirs.Size))
	for misses, unflushed := 0, 0; e.err == nil; {
		ahead, err := source.Peek(2 * theirs.Size)
		if err != nil && err != io.EOF {
			return err
		} else if len(ahead) == 0 {
			break
		}
		taken := min(theirs.Size, len(ahead))
		if chunk, found := find.at(ahead); found {
			misses, _ = 0, e.emit(reuse, chunk, nil)
		} else {
			if misses++; misses < patience || misses%patience == 0 {
				taken = find.next(ahead)
			}
			for part := range slices.Chunk(ahead[:taken], pieceSize) {
				_ = e.emit(literal, len(part), part)
			}
		}
		_, _ = source.Discard(taken)
		e.done.Add(int64(taken))
		if unflushed += taken; unflushed > reuseAhead && e.err == nil {
			unflushed, e.err = 0, e.to.Flush()
		}
	}
	return e.err
}

// basis is an older version, as the receiver has described it.
type basis struct {
	file         io.ReaderAt
	size, chunks int
}

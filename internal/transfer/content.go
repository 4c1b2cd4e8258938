package transfer

import (
	"crypto/sha256"
)

// A file travels as instructions, each an opcode and a 32-bit number.
const (
	// literal is followed by that many bytes.
	literal byte = iota
	// reuse names a chunk that the receiver has.
	reuse
	// end is followed by that many bytes: the file's hash, or none if the receiver knows it.
	end
	// giveUp is followed by that many bytes, which say why the sender cannot go on.
	giveUp
)

const (
	headSize  = 5
	maxReason = 1024
	// pieceSize is how much is read or written at once. It stays in the processor's cache.
	pieceSize = 256 << 10
	// leastPiece is the least that is worth a read of its own.
	leastPiece = 16 << 10
)

// Hash is the SHA-256 of a file's content.
type Hash = [sha256.Size]byte

// Want is a receiver's request for a large file.
type Want struct {
	// File counts the large files of the batch, from zero.
	File int
	// Offset is how much of it an interrupted transfer already brought.
	Offset int64
	Chunks Chunks
}

// Package plan decides what sync does. It is pure: trees go in, and steps come out.
package plan

import (
	"crypto/sha256"
)

// Kind is what is at a path. The values are stored, so new ones go last.
type Kind uint8

// The kinds. The last three are there but out of sync's reach, which is not absent.
const (
	Absent Kind = iota
	File
	Dir
	Link
	// Ignored is left out by a rule.
	Ignored
	// Special can never sync, as a socket cannot.
	Special
	// Unknown could not be read.
	Unknown
)

// Hash is the SHA-256 of a file's content.
type Hash [sha256.Size]byte

// MarshalBinary spares package gob a step of reflection for each byte.
func (h Hash) MarshalBinary() ([]byte, error) { return h[:], nil }

// UnmarshalBinary implements encoding.BinaryUnmarshaler.
func (h *Hash) UnmarshalBinary(data []byte) error {
	copy(h[:], data)
	return nil
}

// Entry is what one machine has at one path.
type Entry struct {
	Kind Kind
	Exec bool
	// Torn marks, in the base, a file that a power cut has damaged.
	Torn bool
	// Lapsed marks, in the base, what has been ignored since it was agreed. It still
	// shows which side made an edit, but it justifies no delete.
	Lapsed bool
	// Perm is given to a new copy, and Time orders files that arrive together.
	// Neither makes two entries differ.
	Perm uint16
	Time int64
	Size int64
	Hash Hash
	// Text is a link's target, or why the entry is out of reach.
	Text string
}

// Same reports whether two entries need no sync between them.
func (e Entry) Same(other Entry) bool {
	return e.Kind == other.Kind && e.Exec == other.Exec && e.Size == other.Size && e.Hash == other.Hash && e.Text == other.Text
}

// Syncs reports whether the entry is a file, a folder or a link.
func (e Entry) Syncs() bool { return e.Kind == File || e.Kind == Dir || e.Kind == Link }

// Unread reports whether the entry is a file whose hash is not known yet.
func (e Entry) Unread() bool { return e.Kind == File && e.Hash == Hash{} }

// Is lets a Tree hold anything that embeds an Entry.
func (e Entry) Is() Kind { return e.Kind }

// The files that hold ignore rules.
const (
	GitRules = ".gitignore"
	OwnRules = ".ibejiignore"
)

// IsRuleFile reports whether a file of this name holds ignore rules.
func IsRuleFile(name string) bool { return name == GitRules || name == OwnRules }

// Change says what a path now holds.
type Change struct {
	Path  string
	Entry Entry
}

// Package plan decides what sync does. It is pure: trees go in, and steps come out.
package plan

import (
	"crypto/sha256"
	"iter"
	"maps"
	"slices"
	"strings"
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

// Tree holds entries by folder and then by name. Paths are relative and use "/",
// and the root is "".
type Tree[T interface{ Is() Kind }] map[string]map[string]T

// Split returns a path's folder and name.
func Split(path string) (dir, name string) {
	i := strings.LastIndexByte(path, '/')
	return path[:max(i, 0)], path[i+1:]
}

// Parent returns a path's folder.
func Parent(path string) string {
	dir, _ := Split(path)
	return dir
}

// Join is the reverse of Split.
func Join(dir, name string) string {
	if dir == "" {
		return name
	}
	return dir + "/" + name
}

// Within reports whether path is top, or lies under it.
func Within(path, top string) bool {
	return top == "" || strings.HasPrefix(path, top) && (len(path) == len(top) || path[len(top)] == '/')
}

// WithinAny reports whether path is one of tops, or lies under one.
func WithinAny(path string, tops map[string]bool) bool {
	for !tops[path] && path != "" {
		path = Parent(path)
	}
	return tops[path]
}

// Get returns the entry at path, or the zero one.
func (t Tree[T]) Get(path string) T {
	dir, name := Split(path)
	return t[dir][name]
}

// Len counts the entries, at a cost that follows the folders.
func (t Tree[T]) Len() (entries int) {
	for _, children := range t {
		entries += len(children)
	}
	return entries
}

// Set replaces the entry at path. Only a folder keeps what was under it.
func (t Tree[T]) Set(path string, entry T) {
	if entry.Is() != Dir {
		t.prune(path)
	}
	dir, name := Split(path)
	switch {
	case entry.Is() == Absent:
		delete(t[dir], name)
	case t[dir] == nil:
		t[strings.Clone(dir)] = map[string]T{strings.Clone(name): entry}
	default:
		// A copy, so that the name does not keep its whole path alive.
		t[dir][strings.Clone(name)] = entry
	}
}

func (t Tree[T]) prune(dir string) {
	children := t[dir]
	delete(t, dir)
	for name, entry := range children {
		if entry.Is() == Dir {
			t.prune(Join(dir, name))
		}
	}
}

// Under yields all that lies under dir, each folder before its content.
func (t Tree[T]) Under(dir string) iter.Seq2[string, T] {
	return func(yield func(string, T) bool) { t.walk(dir, yield) }
}

func (t Tree[T]) walk(dir string, yield func(string, T) bool) bool {
	for name, entry := range t[dir] {
		path := Join(dir, name)
		if !yield(path, entry) || entry.Is() == Dir && !t.walk(path, yield) {
			return false
		}
	}
	return true
}

// Tops returns, in order, the paths that lie under none of the others.
func Tops(paths map[string]bool) []string {
	if paths[""] {
		return []string{""}
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(paths)), func(path string) bool { return WithinAny(Parent(path), paths) })
}

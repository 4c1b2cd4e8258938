package plan

import (
	"iter"
	"maps"
	"strings"
)

// Tree holds entries by folder and then by name. Paths are relative and use "/",
// and the root is "".
type Tree[T interface{ Is() Kind }] map[string]Folder[T]

// Folder holds entries by name. They are pointers, since half of a map's slots stand
// empty. What one points to is never changed.
type Folder[T any] map[string]*T

// Get returns the entry of that name, or the zero one.
func (f Folder[T]) Get(name string) (none T) {
	if entry := f[name]; entry != nil {
		return *entry
	}
	return none
}

// Get returns the entry at path, or the zero one.
func (t Tree[T]) Get(path string) T {
	dir, name := Split(path)
	return t[dir].Get(name)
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
		t[strings.Clone(dir)] = Folder[T]{strings.Clone(name): new(entry)}
	default:
		// A copy, so that the name does not keep its whole path alive.
		t[dir][strings.Clone(name)] = new(entry)
	}
}

func (t Tree[T]) prune(dir string) {
	children := t[dir]
	delete(t, dir)
	for name, entry := range children {
		if (*entry).Is() == Dir {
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
		if !yield(path, *entry) || (*entry).Is() == Dir && !t.walk(path, yield) {
			return false
		}
	}
	return true
}

// Trees is all that a plan is made from.
type Trees struct {
	// Base is what the two sides last agreed on.
	Base  Tree[Entry]
	Sides [2]Tree[Entry]
	// shared has the folders whose entries two or more trees hold in common.
	shared map[string]bool
}

// Share keeps one copy of each folder that is the same in several trees, as most are.
// From then on the trees may be changed only through SetSide and SetBase.
func (t *Trees) Share() {
	if t.shared == nil {
		t.shared = map[string]bool{}
	}
	// The master's were made first and together, so what is freed leaves no holes among them.
	for dir, entries := range t.Sides[Master] {
		for _, other := range []Tree[Entry]{t.Base, t.Sides[Replica]} {
			if len(entries) > 0 && maps.EqualFunc(entries, other[dir], func(a, b *Entry) bool { return *a == *b }) {
				other[dir], t.shared[dir] = entries, true
			}
		}
	}
}

// SetSide changes what one side has at a path.
func (t *Trees) SetSide(side Side, path string, entry Entry) {
	t.unshare(Parent(path))
	t.Sides[side].Set(path, entry)
}

// SetBase changes what was agreed of a path.
func (t *Trees) SetBase(path string, entry Entry) {
	t.unshare(Parent(path))
	t.Base.Set(path, entry)
}

func (t *Trees) unshare(dir string) {
	if !t.shared[dir] {
		return
	}
	delete(t.shared, dir)
	for _, side := range t.Sides {
		if entries := side[dir]; entries != nil {
			side[dir] = maps.Clone(entries)
		}
	}
}

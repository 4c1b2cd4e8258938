package plan

import "maps"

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
			if len(entries) > 0 && maps.Equal(entries, other[dir]) {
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

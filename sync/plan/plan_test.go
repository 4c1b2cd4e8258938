package plan

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func flat(tree Tree[Entry]) map[string]Entry { return maps.Collect(tree.Under("")) }

func clone(tree Tree[Entry]) Tree[Entry] {
	copied := Tree[Entry]{}
	for path, entry := range tree.Under("") {
		copied.Set(path, entry)
	}
	return copied
}

// perturb makes a few edits, as a person would, and notes where.
func perturb(t *rapid.T, tree Tree[Entry], kinds []Kind, dirty map[string]bool) {
	for range rapid.IntRange(0, 8).Draw(t, "edits") {
		path := ""
		for _, name := range rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c.go"}), 1, 3).Draw(t, "path") {
			if path != "" && tree.Get(path).Kind != Dir {
				tree.Set(path, Entry{Kind: Dir})
				dirty[path] = true
			}
			path = Join(path, name)
		}
		entry := Entry{Kind: rapid.SampledFrom(kinds).Draw(t, "kind")}
		if version := rapid.IntRange(1, 6).Draw(t, "version"); entry.Kind == File {
			entry.Hash[0], entry.Size, entry.Exec = byte(version), 1, rapid.Bool().Draw(t, "exec")
		} else if entry.Kind == Link || entry.Kind == Unknown {
			entry.Text = fmt.Sprint(version)
		}
		tree.Set(path, entry)
		dirty[path] = true
	}
}

var plain = []Kind{Absent, Absent, File, File, File, Dir, Link}

// diverged draws one tree and perturbs it twice, since unrelated trees seldom collide.
func diverged(t *rapid.T, kinds []Kind) (Trees, map[string]bool) {
	base, dirty := Tree[Entry]{}, map[string]bool{}
	perturb(t, base, plain, map[string]bool{})
	trees := Trees{Base: base, Sides: [2]Tree[Entry]{clone(base), clone(base)}}
	perturb(t, trees.Sides[Master], kinds, dirty)
	perturb(t, trees.Sides[Replica], kinds, dirty)
	return trees, dirty
}

// carryOut takes steps as strictly as a disk would, and returns what is dirty afterwards.
func carryOut(t *rapid.T, trees Trees, p Plan) map[string]bool {
	dirty := map[string]bool{}
	for _, change := range p.Agreed {
		trees.Base.Set(change.Path, change.Entry)
	}
	for side, steps := range p.Steps {
		tree := trees.Sides[side]
		for _, step := range steps {
			if dir := Parent(step.Path); !tree.Get(step.Path).Same(step.Was) || dir != "" && tree.Get(dir).Kind != Dir {
				t.Fatalf("%+v does not fit %v", step, flat(tree))
			}
			for inner, entry := range tree.Under(step.Path) {
				if step.Aside != "" {
					tree.Set(step.Aside+strings.TrimPrefix(inner, step.Path), entry)
				} else if step.To.Kind == Absent || entry.Kind != Ignored && entry.Kind != Dir {
					t.Fatalf("%+v would take %s with it", step, inner)
				}
			}
			if step.Aside != "" {
				tree.Set(step.Aside, step.Was)
				dirty[step.Aside] = true
			}
			tree.Set(step.Path, step.To)
			trees.Base.Set(step.Path, step.To)
		}
	}
	return dirty
}

func converge(t *rapid.T, trees Trees, dirty map[string]bool, mode Mode) {
	for range 2 {
		dirty = carryOut(t, trees, Make(trees, dirty, mode, "b"))
	}
	if again := Make(trees, map[string]bool{"": true}, mode, "b"); len(again.Steps[Master])+len(again.Steps[Replica]) > 0 {
		t.Fatalf("a further plan has %+v", again.Steps)
	}
}

func TestPlanConvergesAndLosesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		trees, dirty := diverged(t, plain)
		base, before := flat(trees.Base), [2]map[string]Entry{flat(trees.Sides[Master]), flat(trees.Sides[Replica])}
		converge(t, trees, dirty, TwoWay)
		after := flat(trees.Sides[Master])
		if !maps.Equal(after, flat(trees.Sides[Replica])) || !maps.Equal(after, flat(trees.Base)) {
			t.Fatalf("the trees differ:\n%v\n%v\n%v", after, flat(trees.Sides[Replica]), flat(trees.Base))
		}
		kept := map[string]bool{}
		for path, entry := range after {
			kept[fmt.Sprint(Unmarked(path), entry.Kind, entry.Hash, entry.Text)] = true
		}
		for _, side := range before {
			for path, entry := range side {
				if !entry.Same(base[path]) && !kept[fmt.Sprint(path, entry.Kind, entry.Hash, entry.Text)] {
					t.Fatalf("the edit of %s has vanished from %v", path, after)
				}
			}
		}
		if maps.Equal(before[Replica], base) && !maps.Equal(after, before[Master]) || maps.Equal(before[Master], base) && !maps.Equal(after, before[Replica]) {
			t.Fatalf("one writer's tree became %v", after)
		}
	})
}

func TestPlanSettlesAroundWhatIsOutOfReach(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		trees, dirty := diverged(t, append([]Kind{Ignored, Unknown}, plain...))
		mode := rapid.SampledFrom([]Mode{TwoWay, Mirror, Overwrite}).Draw(t, "mode")
		first := Make(trees, dirty, mode, "b")
		for side, steps := range first.Steps {
			for _, step := range steps {
				for path := step.Path; path != ""; path = Parent(path) {
					if kind := trees.Sides[1-side].Get(path).Kind; kind == Ignored || kind == Unknown {
						t.Fatalf("%+v is under %s, which the other side cannot see", step, path)
					}
				}
			}
		}
		if mode != TwoWay && len(first.Steps[Master]) > 0 {
			t.Fatalf("the master is written to: %+v", first.Steps[Master])
		}
		converge(t, trees, dirty, mode)
	})
}

func TestConflictNames(t *testing.T) {
	for path, want := range map[string]string{
		"a/main.go": "a/main.conflict-from-b.go", "Makefile": "Makefile.conflict-from-b", ".env": ".env.conflict-from-b", "x.tar.gz": "x.tar.conflict-from-b.gz",
		"m.conflict-from-b.go": "m.conflict-from-b.conflict-from-b.go", "m.conflict-from-b": "m.conflict-from-b.conflict-from-b", "dot.": "dot.conflict-from-b.",
	} {
		got := conflictName(path, "b", 1)
		if original, ok := Original(got); got != want || original != path || !ok {
			t.Errorf("%s became %s, and then %s", path, got, original)
		}
	}
}

func TestSharedTreesStillChangeApart(t *testing.T) {
	trees := Trees{Base: Tree[Entry]{}, Sides: [2]Tree[Entry]{{}, {}}}
	file := func(size int64) Entry { return Entry{Kind: File, Size: size} }
	for _, tree := range []Tree[Entry]{trees.Base, trees.Sides[Master], trees.Sides[Replica]} {
		for _, path := range []string{"a/x", "b/x", "c/x"} {
			tree.Set(path, file(1))
		}
	}
	trees.Share()
	trees.SetBase("a/x", file(2))
	trees.SetSide(Master, "b/x", file(2))
	trees.SetSide(Replica, "c/x", file(2))
	for changed, tree := range map[string]Tree[Entry]{"a/x": trees.Base, "b/x": trees.Sides[Master], "c/x": trees.Sides[Replica]} {
		for _, path := range []string{"a/x", "b/x", "c/x"} {
			if (tree.Get(path).Size == 2) != (path == changed) {
				t.Errorf("the tree that changed %s has %+v at %s", changed, tree.Get(path), path)
			}
		}
	}
}

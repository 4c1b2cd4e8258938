package plan

import (
	"maps"
	"slices"
)

// Side is one of a space's two folders.
type Side uint8

// The sides.
const (
	Master Side = iota
	Replica
)

// Other returns the opposite side.
func (s Side) Other() Side { return 1 - s }

// Mode says whose changes count.
type Mode uint8

const (
	// TwoWay carries changes both ways, and the master wins a conflict.
	TwoWay Mode = iota
	// Mirror carries only the master's, and leaves alone what only the replica has.
	Mirror
	// Overwrite makes the replica equal to the master.
	Overwrite
)

// Step changes one path on one side, provided that it still holds Was.
type Step struct {
	Path    string
	Was, To Entry
	// Aside is where Was is kept as a conflict copy. Otherwise it goes to the trash.
	Aside string
	// Unshared is set if the other side never had Was.
	Unshared bool
	// From is a file that the same steps remove, and that has To's content.
	From string
}

// NeedsContent reports whether a file's bytes have to travel for this step.
func (s Step) NeedsContent() bool {
	return s.To.Kind == File && s.From == "" && !s.OnlyMode()
}

// OnlyMode reports whether the step changes nothing but the executable bit.
func (s Step) OnlyMode() bool {
	return s.To.Kind == File && s.Was.Kind == File && s.Was.Hash == s.To.Hash && s.Aside == ""
}

// Problem is a path that cannot be brought into agreement.
type Problem struct {
	Path   string
	Side   Side
	Reason string
	// Blocks is set if a change may be hidden behind it.
	Blocks bool
}

// Plan is what to do. Steps remove a folder after its content, and make it before.
type Plan struct {
	Steps [2][]Step
	// Agreed are changes to the base that need no step.
	Agreed   []Change
	Problems []Problem
}

type planner struct {
	Trees
	Plan
	mode    Mode
	replica string
	asides  map[string]bool
}

// Make plans the dirty paths and all under them. replica names conflict copies.
func Make(trees Trees, dirty map[string]bool, mode Mode, replica string) Plan {
	p := &planner{Trees: trees, mode: mode, replica: replica, asides: map[string]bool{}}
	starts := make(map[string]bool, len(dirty))
	for path := range dirty {
		// A path can be judged by itself only inside folders that both sides have.
		for dir := Parent(path); dir != "" && (p.Sides[Master].Get(dir).Kind != Dir || p.Sides[Replica].Get(dir).Kind != Dir); dir = Parent(dir) {
			path = dir
		}
		starts[path] = true
	}
	for _, path := range Tops(starts) {
		if path == "" {
			p.children(path)
		} else {
			p.decide(path)
		}
	}
	return p.Plan
}

func (p *planner) children(dir string) {
	for _, name := range names(p.Base[dir], p.Sides[Master][dir], p.Sides[Replica][dir]) {
		p.decide(Join(dir, name))
	}
}

func names(folders ...Folder[Entry]) (all []string) {
	for _, folder := range folders {
		all = slices.AppendSeq(all, maps.Keys(folder))
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func (p *planner) decide(path string) {
	base, master, replica := p.Base.Get(path), p.Sides[Master].Get(path), p.Sides[Replica].Get(path)
	switch {
	case p.mode == Mirror && master.Kind == Absent && (base.Kind == Absent || base.Lapsed):
	case p.outOfReach(path):
	case master.Same(replica):
		if !master.Same(base) || base.Lapsed {
			p.Agreed = append(p.Agreed, Change{path, master})
		}
		if master.Kind == Dir {
			p.children(path)
		}
	case p.mode != TwoWay:
		p.copy(Master, path)
	case master.Kind == Absent:
		p.afterDelete(Replica, path)
	case replica.Kind == Absent:
		p.afterDelete(Master, path)
	case !p.edited(Replica, path):
		p.copy(Master, path)
	case !p.edited(Master, path):
		p.copy(Replica, path)
	case master.Kind == File && replica.Kind == File && master.Hash == replica.Hash:
		p.copy(Master, path)
	default:
		p.conflict(path)
	}
}

// conflict sets the replica's version aside, and gives the path to the master's.
func (p *planner) conflict(path string) {
	for inner, entry := range p.Sides[Replica].Under(path) {
		if p.isTorn(inner, entry) {
			p.add(Replica, Step{Path: inner, Was: entry})
		}
	}
	p.add(Replica, Step{Path: path, Was: p.Sides[Replica].Get(path), To: p.Sides[Master].Get(path), Aside: p.freeConflictName(path)})
	p.createUnder(Master, path)
}

// isTorn finds a damaged file, which must not travel along with its folder.
func (p *planner) isTorn(path string, entry Entry) bool {
	base := p.Base.Get(path)
	return base.Torn && base.Same(entry)
}

// outOfReach deals with a path that either side cannot sync, which is left alone.
func (p *planner) outOfReach(path string) (out bool) {
	entries := [2]Entry{p.Sides[Master].Get(path), p.Sides[Replica].Get(path)}
	ignored := entries[Master].Kind == Ignored || entries[Replica].Kind == Ignored
	if base := p.Base.Get(path); ignored && base.Kind != Absent && !base.Lapsed {
		p.lapse(path, base)
		for inner, entry := range p.Base.Under(path) {
			p.lapse(inner, entry)
		}
	}
	for side, entry := range entries {
		if entry.Kind == Absent || entry.Syncs() {
			continue
		}
		if entry.Text == "" && entries[1-side].Syncs() {
			entry.Text = "it is ignored there, though not on the other machine"
		}
		if out = true; entry.Text != "" {
			blocks := !ignored && (entry.Kind == Unknown || entries[1-side].Syncs())
			p.Problems = append(p.Problems, Problem{path, Side(side), entry.Text, blocks})
		}
	}
	return out
}

func (p *planner) lapse(path string, base Entry) {
	base.Lapsed = true
	p.Agreed = append(p.Agreed, Change{path, base})
}

// edited reports whether a side has anything new at or under path. Deletes do not count.
func (p *planner) edited(side Side, path string) bool {
	isNew := func(path string, entry Entry) bool {
		base := p.Base.Get(path)
		return entry.Syncs() && (!entry.Same(base) || base.Lapsed && p.Sides[side.Other()].Get(path).Kind != entry.Kind)
	}
	if isNew(path, p.Sides[side].Get(path)) {
		return true
	}
	for inner, entry := range p.Sides[side].Under(path) {
		if isNew(inner, entry) {
			return true
		}
	}
	return false
}

// afterDelete plans a path that only the keeper has. An edit beats a delete, and
// in a folder that goes for each entry by itself.
func (p *planner) afterDelete(keeper Side, path string) {
	if !p.edited(keeper, path) && !p.guards(keeper, path) {
		p.removeAll(keeper, path, false)
		return
	}
	kept := p.Sides[keeper].Get(path)
	p.add(keeper.Other(), Step{Path: path, To: kept})
	if kept.Kind == Dir {
		p.children(path)
	}
}

func (p *planner) add(side Side, step Step) { p.Steps[side] = append(p.Steps[side], step) }

func (p *planner) freeConflictName(path string) string {
	for n := 1; ; n++ {
		name := conflictName(path, p.replica, n)
		if !p.asides[name] && p.Base.Get(name).Kind == Absent && p.Sides[Master].Get(name).Kind == Absent && p.Sides[Replica].Get(name).Kind == Absent {
			p.asides[name] = true
			return name
		}
	}
}

package plan

import "cmp"

// copy makes the other side's path like from's.
func (p *planner) copy(from Side, path string) {
	to := from.Other()
	wanted, was := p.Sides[from].Get(path), p.Sides[to].Get(path)
	if wanted.Kind == Absent {
		p.removeAll(to, path, false)
		return
	}
	if p.makeWay(to, path) {
		p.add(to, Step{Path: path, Was: was, To: wanted, Unshared: was.Kind == Dir || !was.Same(p.Base.Get(path))})
		p.createUnder(from, path)
	}
}

// makeWay removes what syncs under path, and reports whether the rest can go to the trash with
// the folder. Ignored files can. A repository cannot, nor what is unreadable and so might be anything.
func (p *planner) makeWay(side Side, path string) bool {
	for inner, entry := range p.Sides[side].Under(path) {
		if _, name := Split(inner); entry.Kind == Unknown || name == ".git" {
			p.Problems = append(p.Problems, Problem{inner, side, cmp.Or(entry.Text, "it is in a folder that the other machine has replaced; move it away"), true})
			return false
		}
	}
	for _, name := range names(p.Sides[side][path]) {
		p.removeAll(side, Join(path, name), true)
	}
	return true
}

func (p *planner) createUnder(from Side, dir string) {
	if p.Sides[from].Get(dir).Kind != Dir {
		return
	}
	for _, name := range names(p.Base[dir], p.Sides[from][dir]) {
		path := Join(dir, name)
		switch entry := p.Sides[from].Get(path); {
		case p.isTorn(path, entry):
			p.add(from, Step{Path: path, Was: entry})
		case entry.Syncs():
			p.add(from.Other(), Step{Path: path, To: entry})
			p.createUnder(from, path)
		case entry.Kind == Absent:
			p.Agreed = append(p.Agreed, Change{Path: path})
		default:
			p.outOfReach(path)
		}
	}
}

// removeAll reports whether all of path will be gone. A folder that holds something
// out of reach stays, and so does its base, so that it does not count as new.
func (p *planner) removeAll(side Side, path string, makingWay bool) (gone bool) {
	was, base := p.Sides[side].Get(path), p.Base.Get(path)
	replicasOwn := p.mode == Mirror && (base.Kind == Absent || base.Lapsed)
	if !makingWay && (replicasOwn || p.guards(side, path)) || p.outOfReach(path) {
		return false
	}
	// A conflict copy goes whole, or the conflict would stay open on this side alone.
	if was.Kind == Dir && p.mode == TwoWay && IsFrom(path, p.replica) && !makingWay {
		if gone = p.makeWay(side, path); gone {
			p.add(side, Step{Path: path, Was: was, Unshared: true})
		}
		return gone
	}
	gone = true
	for _, name := range names(p.Base[path], p.Sides[side][path]) {
		if child := Join(path, name); p.Sides[side].Get(child).Kind == Absent {
			p.Agreed = append(p.Agreed, Change{Path: child})
		} else if !p.removeAll(side, child, makingWay) {
			gone = false
		}
	}
	if gone {
		p.add(side, Step{Path: path, Was: was, Unshared: !was.Same(base)})
	} else if base.Kind != Dir {
		p.Agreed = append(p.Agreed, Change{path, was})
	}
	return gone
}

// guards reports whether path is a rule file that has to outlast the other side's
// removal of its folder. Without it, what it ignores would pass for new.
func (p *planner) guards(side Side, path string) bool {
	dir, name := Split(path)
	if !IsRuleFile(name) || dir == "" || p.Sides[side.Other()].Get(dir).Kind != Absent {
		return false
	}
	for _, entry := range p.Sides[side].Under(dir) {
		if entry.Kind == Ignored || entry.Kind == Unknown {
			return true
		}
	}
	return false
}

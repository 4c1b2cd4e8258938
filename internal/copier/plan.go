package copier

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"ibeji/internal/api"
	"ibeji/internal/nofollow"
	"ibeji/internal/place"
	"ibeji/internal/transfer"
)

// Inbox is where `send` puts things. It is made on first use.
const Inbox = "~/Ibeji/Inbox"

// fate is what becomes of an entry.
type fate uint8

const (
	leftOut fate = iota
	// merged is a folder that is there already.
	merged
	// created and replaced are moved into place.
	created
	replaced
	// carried arrives inside a new folder.
	carried
)

// item is an entry of the listing, and where it lands.
type item struct {
	entry
	// source counts the request's sources, and path starts from the plan's base.
	source  int
	path    string
	at      place.Place
	fate    fate
	staged  string
	content transfer.Incoming
	err     error
}

// Largest returns the name and size of the largest file.
func (p *Plan) Largest() (name string, size int64) {
	for i := range p.items {
		if it := &p.items[i]; it.Size > size {
			name, size = it.Name, it.Size
		}
	}
	return name, size
}

// AddsToInbox reports whether the copy only puts new names in the inbox itself.
func (p *Plan) AddsToInbox() bool {
	return p.base.Path == p.Places.Find(Inbox).Path && !slices.ContainsFunc(p.items, func(it item) bool { return it.fate == merged || it.fate == replaced })
}

// Plan is what a copy would do to this machine. Making it changes nothing.
type Plan struct {
	*End
	// Outcome is what the copy comes to, if all goes well.
	Outcome api.Copied
	// Replaces lists the files that are overwritten. Those in a .git are apart, or they would crowd out the rest.
	Replaces, ReplacesInGit api.Some
	// Private lists the private paths that are written.
	Private api.Some
	// Folder holds all that is written, if a rule may cover that.
	Folder api.Raw

	// base is the folder that the sources land in. Only the inbox can be yet to make.
	base     place.Place
	unmade   bool
	items    []item
	problems api.Some
}

// Hear takes the other end's listing, and works out where each entry lands. With a
// refusal it still returns the plan so far, whose Private says what the refusal tells of.
func (e *End) Hear(conn *Conn) (*Plan, error) {
	p := &Plan{End: e}
	heard, err := conn.Await(func(m message) *listing { return m.Listing })
	if err != nil {
		return p, err
	}
	p.Outcome, p.problems = api.Copied{Device: e.Places.Machine, LeftOut: heard.LeftOut, Skipped: heard.Skipped}, heard.Problems
	if p.items, err = e.itemsOf(heard.Entries); err != nil {
		return p, err
	}
	if err = p.chooseBase(); err == nil {
		err = p.placeItems()
	}
	if err == nil {
		err = p.checkOverlap()
	}
	if err == nil {
		err = p.checkDisk()
	}
	return p, err
}

// itemsOf trusts nothing in a listing: each name is one plain name, in a folder listed before it.
func (e *End) itemsOf(entries []entry) ([]item, error) {
	items, sources := make([]item, len(entries)), 0
	for i, each := range entries {
		items[i] = item{entry: each, source: sources}
		sound := each.Size >= 0 && each.Size < 1<<50 && slices.Contains([]fs.FileMode{0, fs.ModeDir, fs.ModeSymlink}, each.Mode.Type())
		switch {
		case each.In == -1:
			sound = sound && each.Mode.Type() != fs.ModeSymlink && (e.Request.Recursive || each.Mode.IsRegular())
			sources++
		case each.In >= 0 && each.In < i && entries[each.In].Mode.IsDir():
			items[i].source, items[i].path = items[each.In].source, items[each.In].path+"/"+each.Name
			sound = sound && !slices.Contains([]string{"", ".", ".."}, each.Name) && !strings.ContainsAny(each.Name, "/\x00") && len(items[i].path) <= maxPath
		default:
			sound = false
		}
		if !sound || !each.Mode.IsRegular() && each.Size != 0 {
			return nil, transfer.ErrMalformed
		}
	}
	if sources == 0 || sources != len(e.Request.Sources) {
		return nil, transfer.ErrMalformed
	}
	return items, nil
}

// chooseBase follows cp's rules, and gives each source its name.
func (p *Plan) chooseBase() error {
	spelled, inbox := string(p.Request.Destination), p.Places.Find(Inbox)
	target := inbox
	if !p.Request.Inbox {
		target = p.Places.Find(spelled)
	}
	stat, err := target.Stat()
	missing := errors.Is(err, fs.ErrNotExist) && target.Err == nil
	intoFolder := err == nil && nofollow.Mode(&stat).IsDir() || missing && target.Path == inbox.Path
	if p.base = target.AsFolder(); !intoFolder {
		p.base = target.Parent().AsFolder()
	}
	if _, refusal := target.Needs(api.CanWrite); refusal != nil {
		return refusal
	} else if err != nil && !missing {
		return p.refuse(target, err)
	}
	spelledAsFolder, makesFolder := nameOf(api.Raw(spelled)) == "" || strings.HasSuffix(spelled, "/"), missing && p.items[0].Mode.IsDir()
	if !intoFolder && (len(p.Request.Sources) > 1 || spelledAsFolder && !makesFolder) {
		return p.refuse(target, api.Errorf(api.NotFound, "%s has no folder %s", p.Places.Machine, target.Path).Hintf("make it first, or name a folder that is there"))
	}
	if _, err := p.base.Stat(); errors.Is(err, fs.ErrNotExist) && p.base.Path == inbox.Path {
		p.unmade = true
	} else if err != nil {
		return p.refuse(p.base, err)
	}
	if !intoFolder {
		p.items[0].Name = filepath.Base(target.Path)
		return nil
	}
	return p.nameSources()
}

// refuse fails the plan for something about a place.
func (p *Plan) refuse(at place.Place, err error) error {
	if at.Class != place.Open {
		p.Private.Add(at.Path)
	}
	return at.Explain(err)
}

func (p *Plan) nameSources() error {
	taken := map[string]bool{}
	for i := range p.items {
		it := &p.items[i]
		if it.In >= 0 {
			continue
		}
		source := p.Request.Sources[it.source]
		if it.Name = nameOf(source); p.Request.Inbox {
			it.Name = freeName(cmp.Or(nameOf(api.Raw(filepath.Clean(string(source)))), "files"), it.Mode.IsDir(), func(name string) bool {
				return !taken[name] && unix.Lstat(filepath.Join(p.base.Path, name), new(unix.Stat_t)) != nil
			})
		}
		if it.Name == "" && !it.Mode.IsDir() {
			return transfer.ErrMalformed
		}
		taken[it.Name] = true
	}
	return nil
}

// freeName returns a name or, if that is taken, the first of name-2, name-3 and so on that is not.
func freeName(name string, isDir bool, free func(string) bool) string {
	stem := name
	if dot := strings.LastIndexByte(name, '.'); dot > 0 && !isDir {
		stem = strings.TrimSuffix(name[:dot], ".tar")
	}
	candidate := name
	for n := 2; !free(candidate); n++ {
		candidate = fmt.Sprintf("%s-%d%s", stem, n, name[len(stem):])
	}
	return candidate
}

func (p *Plan) placeItems() error {
	cursor := nofollow.Cursor{Root: -1}
	if !p.unmade {
		base, err := nofollow.Reach(p.base.Path)
		if err != nil {
			return p.refuse(p.base, err)
		}
		defer unix.Close(base)
		cursor.Root = base
	}
	defer cursor.Close()
	var top *item
	forRule := true
	for i := range p.items {
		it, folder := &p.items[i], &item{at: p.base, fate: merged}
		if it.In >= 0 {
			folder = &p.items[it.In]
		} else {
			top = it
		}
		if folder.fate == leftOut {
			continue
		}
		old, err := p.locate(it, folder, &cursor)
		if it == top && it.at.Class == place.Forbidden {
			_, err = it.at.Needs(api.CanWrite)
		} else if it.at.Class == place.Forbidden {
			p.Outcome.Skipped.Add(it.path)
			continue
		} else if !p.admits(top.at, it.at) {
			p.Outcome.LeftOut.Add(it.path)
			continue
		}
		if err == nil {
			it.fate, err = p.fateOf(it, folder, old)
		}
		if err != nil {
			return p.refuse(it.at, err)
		}
		if it.fate == replaced && it.Mode.IsRegular() && nofollow.Mode(old).IsRegular() {
			it.Mode = noMoreOpen(it.Mode.Perm(), nofollow.Mode(old).Perm())
		}
		p.count(it)
		forRule = forRule && it.at.Class == place.Open && !it.at.InGit()
	}
	if folder := p.base; forRule {
		if len(p.Request.Sources) == 1 && top.Mode.IsDir() && !p.Request.Inbox {
			folder = top.at
		}
		p.Folder = folder.ForRule()
	}
	return nil
}

// checkOverlap refuses sources that would land on one another.
func (p *Plan) checkOverlap() error {
	sourceOf := map[string]int{}
	for i := range p.items {
		if it := &p.items[i]; len(p.Request.Sources) > 1 && (it.fate == created || it.fate == replaced) {
			if earlier, taken := sourceOf[it.path]; taken {
				return api.Errorf(api.Usage, "%s and %s both bring %s, so one would replace the other", p.Request.Sources[earlier], p.Request.Sources[it.source], it.path).
					Hintf("copy them one after the other, or to different places")
			}
			sourceOf[it.path] = it.source
		}
	}
	return nil
}

// locate judges where an item lands, and returns what is there now, if anything is.
func (p *Plan) locate(it, folder *item, cursor *nofollow.Cursor) (old *unix.Stat_t, err error) {
	if it.Name == "" {
		it.at, it.path = p.base, ""
		return nil, nil
	}
	it.path = strings.TrimPrefix(folder.path+"/"+it.Name, "/")
	if folder.fate == merged && !p.unmade {
		var stat unix.Stat_t
		dir, name, failure := cursor.At(it.path)
		if err = failure; err == nil {
			stat, err = nofollow.Lstat(dir, name)
		}
		if err == nil {
			old = &stat
		} else if errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
	}
	it.at = folder.at.Child(it.Name, it.Mode.IsDir(), old)
	return old, err
}

func (p *Plan) fateOf(it, folder *item, old *unix.Stat_t) (fate, error) {
	switch {
	case it.Name == "":
		return merged, nil
	case folder.fate != merged:
		return carried, nil
	case old == nil:
		return created, nil
	}
	switch was := nofollow.Mode(old); {
	case was.IsDir() && it.Mode.IsDir():
		return merged, nil
	case !it.Mode.IsDir() && (was.IsRegular() || was.Type() == fs.ModeSymlink):
		return replaced, nil
	default:
		return leftOut, api.Errorf(api.Failed, "%s on %s is %s, which %s cannot replace, so nothing was copied", it.at.Path, p.Places.Machine, kindOf(was), kindOf(it.Mode)).
			Hintf("move it away, or copy to another place")
	}
}

// noMoreOpen keeps a file that others could not read or write from opening to them as it is replaced.
func noMoreOpen(perm, old fs.FileMode) fs.FileMode { return perm & (old | 0o700 | old&0o044>>2) }

func kindOf(mode fs.FileMode) string {
	return cmp.Or(map[fs.FileMode]string{0: "a file", fs.ModeDir: "a folder", fs.ModeSymlink: "a symlink"}[mode.Type()], "a socket, FIFO or device")
}

func (p *Plan) count(it *item) {
	if it.In < 0 {
		p.Outcome.Landed = append(p.Outcome.Landed, api.Raw(it.at.Path))
	}
	if it.at.Class == place.Private && (it.In < 0 || p.items[it.In].at.Class == place.Open) {
		p.Private.Add(it.at.Path)
	}
	if !it.Mode.IsDir() {
		p.Outcome.Files, p.Outcome.Bytes = p.Outcome.Files+1, min(p.Outcome.Bytes+it.Size, 1<<60)
	}
	if it.fate == replaced && it.at.InGit() {
		p.ReplacesInGit.Add(it.at.Path)
	} else if it.fate == replaced {
		p.Replaces.Add(it.at.Path)
	}
	p.Outcome.Replaced = p.Replaces.Count + p.ReplacesInGit.Count
}

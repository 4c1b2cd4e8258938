// Package place says what another machine needs to touch a path here. Every file
// operation, from every client, goes by it.
package place

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"ibeji/internal/api"
	"ibeji/internal/nofollow"
	"ibeji/internal/paths"
	"ibeji/internal/text"
)

// Class is how closely a path is kept.
type Class uint8

// The classes.
const (
	Open Class = iota
	// Private needs the capability of that name too.
	Private
	// Forbidden is ibeji's own state, which no file operation reaches, or a path too long to judge.
	Forbidden
)

// Map is what paths are judged by.
type Map struct {
	Machine, Home, State string
	// Spaces returns the spaces' roots.
	Spaces func() []string
}

// Place is a path with no symlink in its folders, and the verdict on it. It is
// opened by that path alone, so what is opened is what was judged.
type Place struct {
	Path  string
	Class Class
	// Err says why the path leads nowhere. It may be told only after the gate.
	Err error

	landmarks *landmarks
	// zone is the class of all that is here, whatever its name.
	zone          Class
	isHome, inGit bool
}

// landmarks are known by identity, since a disk can have many spellings for one folder.
type landmarks struct {
	*Map
	home   identity
	state  [2]identity
	spaces []string
}

type identity struct{ device, inode uint64 }

func identityOf(stat *unix.Stat_t) identity {
	return identity{uint64(stat.Dev), stat.Ino} //nolint:unconvert // The type differs between systems.
}

func identify(path string, look func(string, *unix.Stat_t) error) identity {
	var stat unix.Stat_t
	_ = look(path, &stat)
	return identityOf(&stat)
}

var errTooLong = api.Errorf(api.Usage, "the path is longer than %d bytes", paths.MaxLength).Hintf("choose a shorter one")

// Find judges what a path leads to. "~/x" and "x" start from home.
func (m *Map) Find(path string) Place {
	if path = paths.OnDisk(m.Home, path); len(path) > paths.MaxLength {
		return Place{Path: text.Shorten(path, 100), Class: Forbidden, Err: errTooLong, landmarks: &landmarks{Map: m}, zone: Forbidden}
	}
	known := &landmarks{Map: m, home: identify(m.Home, unix.Stat), state: [2]identity{identify(m.State, unix.Stat), identify(m.State, unix.Lstat)}, spaces: m.Spaces()}
	if p, direct := known.walk(path); direct {
		return p
	}
	resolved, failure := paths.Real(path)
	// A path that cannot be followed to its end is judged by how far it can.
	for err, rest := failure, ""; err != nil && path != "/"; {
		path, rest = filepath.Dir(path), filepath.Join(filepath.Base(path), rest)
		resolved, err = paths.Real(path)
		resolved = filepath.Join(resolved, rest)
	}
	p, _ := known.walk(resolved)
	p.Err = failure
	return p
}

// walk judges a path as it is spelled. It is direct if there was nothing in it to resolve.
func (known *landmarks) walk(path string) (p Place, direct bool) {
	p, direct = Place{landmarks: known, zone: Private}.look("/")
	for name := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' }) {
		var plain bool
		p, plain = p.look(name)
		direct = direct && plain
	}
	return p, direct
}

// Entry judges a name itself, and not what it may link to. It also returns its folder.
func (m *Map) Entry(path string) (entry, folder Place) {
	path = paths.UnderHome(m.Home, path)
	if folder = m.Find(filepath.Dir(path)); path == "/" {
		return folder, folder
	}
	entry, _ = folder.look(filepath.Base(path))
	entry.Err = folder.Err
	return entry, folder
}

// look also reports whether the name is known to be no symlink.
func (p Place) look(name string) (_ Place, plain bool) {
	var stat unix.Stat_t
	if err := unix.Lstat(filepath.Join(p.Path, name), &stat); err != nil {
		return p.Child(name, false, nil), err == unix.ENOENT
	}
	mode := nofollow.Mode(&stat)
	return p.Child(name, mode.IsDir(), &stat), mode.Type() != fs.ModeSymlink
}

// Child judges a name in this folder. stat is needed for a folder that exists.
func (p Place) Child(name string, isDir bool, stat *unix.Stat_t) Place {
	child := Place{Path: strings.TrimSuffix(p.Path, "/") + "/" + strings.TrimPrefix(name, "/"), landmarks: p.landmarks, zone: p.zone, inGit: p.inGit || paths.IsGit(name)}
	switch known := p.landmarks; {
	case p.zone == Forbidden || stat != nil && slices.Contains(known.state[:], identityOf(stat)):
		child.zone = Forbidden
	case stat != nil && identityOf(stat) == known.home:
		child.zone, child.isHome = Open, true
	case isDir && slices.Contains(known.spaces, child.Path):
		child.zone = Open
	case p.isHome && paths.PrivateUnderHome(name), paths.IsStaging(name):
		child.zone = Private
	}
	if child.Class = child.zone; !isDir && (paths.IsSecret(name) || p.inGit && isGitConfig(child.Path)) {
		child.Class = max(child.Class, Private)
	}
	return child
}

// isGitConfig tells a repository's settings, and copies of them, from a branch that is named alike.
func isGitConfig(path string) bool {
	return strings.HasPrefix(paths.Fold(filepath.Base(path)), "config") && !strings.Contains(path, "/.git/refs/") && !strings.Contains(path, "/.git/logs/refs/")
}

// AsFolder judges a path as the folder that is to be made there.
func (p Place) AsFolder() Place {
	p.Class = p.zone
	return p
}

// Folder returns the place if it is a folder, and otherwise the one that it is in.
func (p Place) Folder() Place {
	if stat, err := p.Stat(); err == nil && nofollow.Mode(&stat).IsDir() {
		return p
	}
	return p.Parent()
}

// Parent judges the folder that the place is in.
func (p Place) Parent() Place { return p.landmarks.Find(filepath.Dir(p.Path)).AsFolder() }

// IsHome reports whether the place is the home folder itself.
func (p Place) IsHome() bool { return p.isHome }

// InGit reports whether the place is a .git, or is in one.
func (p Place) InGit() bool { return p.inGit }

// Leads reports whether the place is an open root, or a folder on the way to one.
func (p Place) Leads() bool {
	return p.isHome || p.holds(p.landmarks.Home) || slices.ContainsFunc(p.landmarks.spaces, p.holds)
}

// HoldsState reports whether moving the place would move ibeji's state.
func (p Place) HoldsState() bool { return p.holds(p.landmarks.State) }

func (p Place) holds(inner string) bool {
	own := identify(p.Path, unix.Lstat)
	resolved, _ := paths.Real(inner)
	for _, path := range []string{inner, resolved} {
		for ; len(path) > 1; path = filepath.Dir(path) {
			if own != (identity{}) && identify(path, unix.Lstat) == own {
				return true
			}
		}
	}
	return p.Path == "/"
}

// ForRule returns the folder's path if an "always" rule may name it, and otherwise "".
func (p Place) ForRule() api.Raw {
	if p.Class != Open || p.isHome || p.inGit {
		return ""
	}
	return api.Raw(p.Path)
}

// Needs returns all that is needed to use a capability here, or why nothing will do.
func (p Place) Needs(capability api.Capability) ([]api.Capability, error) {
	switch p.Class {
	case Open:
		return []api.Capability{capability}, nil
	case Private:
		return []api.Capability{capability, api.CanPrivate}, nil
	default:
		if p.Err == errTooLong {
			return nil, p.Err
		}
		return nil, api.Errorf(api.Denied, "%s on %s is ibeji's own state, which no file operation reaches", p.Path, p.landmarks.Machine).Hintf("choose another path")
	}
}

package space

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"ibeji/internal/api"
	"ibeji/internal/paths"
)

const (
	maxSpaces = 256
	maxName   = 100
)

// nameFor makes a name of a folder's, that needs no quoting.
func nameFor(folder string) string {
	words := strings.FieldsFunc(filepath.Base(folder), func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !unicode.IsMark(r) && !strings.ContainsRune("._-", r)
	})
	return cmp.Or(strings.TrimLeft(strings.Join(words, "-"), ".-"), "space")
}

// CheckRoot returns the real path of a folder that may be a space's root, and
// whether it is under home.
func (m *Manager) CheckRoot(path string) (root string, underHome bool, err error) {
	root, err = paths.Real(paths.UnderHome(m.Home, path))
	refuse := func(why, cure string) (string, bool, error) {
		return "", false, api.Errorf(api.Usage, "%s on %s cannot be a space: %s", cmp.Or(root, path), m.Machine, why).Hintf("%s", cure)
	}
	if err != nil {
		return refuse(err.Error(), "choose another folder")
	}
	home, _ := paths.Real(m.Home)
	stateDir, _ := paths.Real(string(m.Dir))
	relative, underHome := paths.Inside(root, home)
	if _, holdsHome := paths.Inside(home, root); holdsHome {
		return refuse("it is, or holds, the home folder", "share the project's own folder")
	}
	if overlap(root, stateDir) {
		return refuse("ibeji keeps its state there", "choose another folder")
	}
	if underHome && paths.PrivateUnderHome(relative) || slices.ContainsFunc(strings.Split(root, "/"), paths.IsGit) {
		return refuse("it is private", "choose a folder that is not hidden under home, nor in ~/Library, ~/snap or .git")
	}
	return root, underHome, nil
}

func overlap(a, b string) bool {
	_, aInB := paths.Inside(a, b)
	_, bInA := paths.Inside(b, a)
	return aInB || bInA
}

// reserve takes a name and a folder for a space that is not yet agreed.
func (m *Manager) reserve(record Record, existing api.Existing) (*Space, error) {
	if record.Name != nameFor(record.Name) || len(record.Name) > maxName || !api.IsName(record.ID) {
		return nil, api.Errorf(api.Usage, "%q cannot name a space", record.Name).Hintf("use --name with letters, digits, dots, dashes and underscores")
	}
	if err := api.OneOf("way with existing files", existing, []api.Existing{api.RefuseExisting, api.MergeExisting, api.ReplaceExisting}); err != nil {
		return nil, err
	}
	if info, err := os.Stat(string(record.Root)); err == nil && !info.IsDir() || err != nil && record.Master {
		return nil, api.Errorf(api.NotFound, "%s has no folder %s", m.Machine, record.Root).Hintf("check the path; the first folder given has to exist")
	}
	if record.Master {
		record.Existing = &existing
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, other := range m.spaces {
		switch {
		case record.Root == other.Root:
			return nil, api.Errorf(api.Usage, "%s on %s is already the space %s", record.Root, m.Machine, other.Name).
				Hintf("`ibeji space list` shows how it is doing; to change it, first run `ibeji space remove %s` on %s", other.Name, m.Machine)
		case overlap(string(record.Root), string(other.Root)):
			return nil, api.Errorf(api.Usage, "%s on %s overlaps the space %s (%s)", record.Root, m.Machine, other.Name, other.Root).Hintf("use that space, or remove it first")
		case other.Name == record.Name || other.ID == record.ID:
			return nil, api.Errorf(api.Usage, "%s already has a space called %s", m.Machine, other.Name).Hintf("choose another with --name")
		case len(m.spaces) >= maxSpaces:
			return nil, api.Errorf(api.Busy, "%s has %d spaces already", m.Machine, maxSpaces).Hintf("remove some")
		}
	}
	s := m.newSpace(record)
	s.offered, m.spaces = true, append(m.spaces, s)
	return s, nil
}

// confirm makes a reserved space real or, after an error, gives it up.
func (m *Manager) confirm(s *Space, twinRoot api.Raw, err error) error {
	if err == nil {
		if err = os.MkdirAll(string(s.Root), 0o777); err != nil {
			err = api.Errorf(api.Failed, "on %s: %v", m.Machine, err).Hintf("choose a folder that can be written to")
		}
	}
	if err == nil {
		err = m.update(func() { s.offered, s.TwinRoot = false, twinRoot })
	}
	if err != nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.spaces = slices.DeleteFunc(m.spaces, func(other *Space) bool { return other == s })
		return err
	}
	s.start()
	return nil
}

// Add asks the twin for the other half of a new space, and starts it.
func (m *Manager) Add(ctx context.Context, caller Caller, request api.AddSpaceRequest) (*Space, error) {
	if _, err := m.Twin.Resolve(request.Twin); err != nil {
		return nil, err
	}
	here, there, err := m.bothFolders(request)
	if err != nil {
		return nil, err
	}
	root, _, err := m.CheckRoot(here)
	if err != nil {
		return nil, err
	}
	first := here
	if request.TwinIsMaster {
		first = there
	}
	record := Record{ID: rand.Text()[:12], Name: cmp.Or(request.Name, nameFor(first)), Root: api.Raw(root), Master: !request.TwinIsMaster, Mirror: request.Mirror}
	s, err := m.reserve(record, request.Existing)
	if err != nil {
		return nil, err
	}
	half, err := m.ask(ctx, caller, api.OfferSpace, api.SpaceOffer{
		SpaceRef: s.ref(), Path: api.Raw(there), OfferedPath: record.Root, Master: request.TwinIsMaster, Mirror: request.Mirror, Existing: request.Existing,
	})
	return s, m.confirm(s, half.Path, err)
}

// bothFolders fills in the replica, as the same place under the other home.
func (m *Manager) bothFolders(request api.AddSpaceRequest) (here, there string, err error) {
	here, there = string(request.Path), string(request.TwinPath)
	needsBoth := api.Errorf(api.Usage, "%s is not under home, so the other folder has no default", cmp.Or(here, there)).Hintf("give both folders, one of them as DEVICE:DIR")
	switch {
	case here != "" && there != "":
		return here, there, nil
	case here == "" && (!request.TwinIsMaster || there == ""), there == "" && request.TwinIsMaster:
		return "", "", api.Errorf(api.Usage, "the master's folder is missing").Hintf("name it first")
	case here == "" && filepath.IsAbs(there):
		return "", "", needsBoth
	case here == "":
		return there, there, nil
	}
	home, errHome := paths.Real(m.Home)
	resolved, err := paths.Real(paths.UnderHome(m.Home, here))
	for _, spelling := range [][2]string{{paths.UnderHome(m.Home, here), m.Home}, {resolved, home}} {
		if relative, ok := paths.Inside(spelling[0], spelling[1]); ok {
			return here, filepath.Join("~", relative), nil
		}
	}
	return "", "", cmp.Or(errors.Join(errHome, err), error(needsBoth))
}

// Accept holds the other half of a space that the twin is adding, at a checked root.
func (m *Manager) Accept(offer api.SpaceOffer, root string) error {
	s, err := m.reserve(Record{ID: offer.ID, Name: offer.Name, Root: api.Raw(root), Master: offer.Master, Mirror: offer.Mirror}, offer.Existing)
	if err != nil {
		return err
	}
	return m.confirm(s, offer.OfferedPath, nil)
}

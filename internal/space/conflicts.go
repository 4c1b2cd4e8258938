package space

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/rogpeppe/go-internal/diff"

	"ibeji/internal/api"
	"ibeji/sync/folder"
	"ibeji/sync/plan"
)

// maxDiffed is the size of the largest file that is compared line by line.
const maxDiffed = 512 << 10

func (s *Space) conflictCopies() []string {
	f := s.opened()
	if f == nil || s.Mirror {
		return nil
	}
	// A file that is merely named like one has no original, and not the replica's name.
	return slices.DeleteFunc(f.Conflicts(), func(aside string) bool {
		original, _ := plan.Original(aside)
		_, missing := os.Lstat(filepath.Join(string(s.Root), original))
		return missing != nil && !plan.IsFrom(aside, s.machines()[plan.Replica])
	})
}

// Conflicts lists the open conflicts that a request names.
func (s *Space) Conflicts(request api.SpaceRequest) ([]api.Conflict, error) {
	conflicts := []api.Conflict{}
	for _, aside := range s.conflictCopies() {
		original, _ := plan.Original(aside)
		conflicts = append(conflicts, api.Conflict{Space: s.Name, Path: api.Raw(original), Copy: api.Raw(aside)})
	}
	return pick(conflicts, request, func(c api.Conflict) []api.Raw { return []api.Raw{c.Path, c.Copy} }, func(given api.Raw) error {
		return api.Errorf(api.NotFound, "%s has no conflict at %s", s.Name, given).Hintf("`ibeji space conflicts %s` lists them", s.Name)
	})
}

// Diff lists conflicts, each with what promoting its copy would change.
func (s *Space) Diff(request api.SpaceRequest) ([]api.Conflict, error) {
	conflicts, err := s.Conflicts(request)
	room := api.MaxMessage / 8
	for i, c := range conflicts {
		kept, isText := s.readText(c.Path)
		aside, asideIsText := s.readText(c.Copy)
		shown := diff.Diff(string(c.Path), kept, string(c.Copy), aside)
		if room -= len(shown); !isText || !asideIsText || room < 0 {
			shown = fmt.Appendf(nil, "%s and %s are not both short text, so compare them yourself\n", c.Path, c.Copy)
		}
		conflicts[i].Diff = api.Raw(shown)
	}
	return conflicts, err
}

// readText follows no symlink, and takes a missing file for an empty one.
func (s *Space) readText(name api.Raw) ([]byte, bool) {
	file := filepath.Join(string(s.Root), string(name))
	if info, err := os.Lstat(file); err != nil || !info.Mode().IsRegular() || info.Size() > maxDiffed {
		return nil, os.IsNotExist(err)
	}
	content, err := os.ReadFile(file)
	return content, err == nil && !bytes.Contains(content, []byte{0})
}

// Promote puts each conflict copy in its original's place.
func (s *Space) Promote(ctx context.Context, request api.SpaceRequest) ([]api.Conflict, error) {
	conflicts, err := s.Conflicts(request)
	if err != nil {
		return nil, err
	}
	seen := map[api.Raw]api.Raw{}
	for _, c := range conflicts {
		if other, twice := seen[c.Path]; twice {
			return nil, api.Errorf(api.Usage, "%s has more than one conflict copy: %s and %s", c.Path, other, c.Copy).Hintf("name the copy to promote")
		}
		seen[c.Path] = c.Copy
	}
	return conflicts, s.resolve(ctx, conflicts, (*folder.Folder).Promote)
}

// Discard puts each conflict copy in the trash.
func (s *Space) Discard(ctx context.Context, request api.SpaceRequest) ([]api.Conflict, error) {
	conflicts, err := s.Conflicts(request)
	if err != nil {
		return nil, err
	}
	return conflicts, s.resolve(ctx, conflicts, (*folder.Folder).Discard)
}

func (s *Space) resolve(ctx context.Context, conflicts []api.Conflict, act func(*folder.Folder, string) error) (err error) {
	// Deepest first, so that a copy inside a folder goes before the folder does.
	for _, c := range slices.Backward(conflicts) {
		if err == nil {
			err = act(s.opened(), string(c.Copy))
		}
	}
	s.CatchUp(ctx)
	return err
}

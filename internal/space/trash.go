package space

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path"
	"time"

	"ibeji/internal/api"
	"ibeji/sync/plan"
	"ibeji/sync/trash"
)

const (
	pruneEvery = time.Minute
	// burstGap parts one delete from the one before.
	burstGap = 5 * time.Second
)

func (s *Space) trash() trash.Trash { return trash.Trash(s.statePath("trash")) }

// countTrashed has the trash pruned early when steps fill it fast, as a large file that keeps changing does.
// It needs the turn.
func (s *Space) countTrashed(steps []plan.Step) {
	for _, step := range steps {
		s.trashed += step.Was.Size
	}
	if s.trashed >= trash.MaxBytes/2 {
		s.trashed = 0
		select {
		case s.trashFilled <- struct{}{}:
		default:
		}
	}
}

// keepTrashInBounds looks only when something has gone in, and otherwise daily.
func (s *Space) keepTrashInBounds() {
	var pruned time.Time
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-s.trashFilled:
			pruned = time.Time{}
		case <-time.After(pruneEvery):
		}
		if info, err := os.Stat(string(s.trash())); err == nil && (info.ModTime().After(pruned) || time.Since(pruned) > 24*time.Hour) {
			pruned = time.Now().Round(0)
			if err := s.trash().Prune(pruned); err != nil {
				slog.Warn("pruning the trash", "space", s.Name, "error", err)
			}
		}
	}
}

// Trash lists the versions in this machine's trash that a request names, newest first.
func (s *Space) Trash(request api.SpaceRequest) ([]api.Trashed, error) {
	items, err := s.trash().List()
	if err != nil {
		return nil, err
	}
	all := []api.Trashed{}
	for _, item := range items {
		if request.Version == "" || trash.Moment(request.Version) == trash.Moment(item.Batch) {
			all = append(all, api.Trashed{Path: api.Raw(item.Path), Version: item.Batch, Time: item.Time, Size: item.Size, Kept: item.Unshared, Replaced: item.Replaced, Location: api.Raw(s.trash().Locate(item))})
		}
	}
	if request.Version != "" && len(all) == 0 {
		return nil, api.Errorf(api.NotFound, "the trash of %s on %s has no version %s", s.Name, s.manager.Machine, request.Version).Hintf("`ibeji space trash %s` lists them", s.Name)
	}
	return pick(all, request, func(t api.Trashed) []api.Raw { return []api.Raw{t.Path} }, func(given api.Raw) error {
		return api.Errorf(api.NotFound, "the trash of %s on %s has no such version of %s", s.Name, s.manager.Machine, given).
			Hintf("each machine keeps what sync removed from it, so try on %s too", s.manager.twinName())
	})
}

// Restore brings back what a request names, and carries on past what it cannot.
func (s *Space) Restore(ctx context.Context, request api.SpaceRequest) ([]api.Trashed, error) {
	versions, err := s.Trash(request)
	f := s.opened()
	if err != nil {
		return nil, err
	} else if f == nil {
		return nil, api.Errorf(api.Failed, "%s is not open on %s", s.Name, s.manager.Machine).Hintf("see `ibeji space list`, or copy the file from where `ibeji space trash --json` says")
	}
	defer s.CatchUp(ctx)
	restored, failures := []api.Trashed{}, []string(nil)
	for _, version := range rulesFirst(s.toRestore(versions, request)) {
		if _, missing := os.Lstat(path.Join(string(s.Root), string(version.Path))); missing == nil && s.Mirror && !s.Master {
			failures = append(failures, fmt.Sprintf("the mirror would undo it for %s, so copy that from %s", version.Path, version.Location))
		} else if err := f.Restore(trash.Item{Batch: version.Version, Path: string(version.Path)}); err != nil {
			failures = append(failures, err.Error())
		} else {
			restored = append(restored, version)
		}
	}
	if len(failures) > 0 {
		return restored, api.Errorf(api.Failed, "%d restored, and %d not: %s", len(restored), len(failures), failures[0]).Hintf("mend that, and restore those by name")
	}
	return restored, nil
}

// rulesFirst keeps an ignored file from syncing before its rule is back.
func rulesFirst(versions []api.Trashed) []api.Trashed {
	var rules, rest []api.Trashed
	for _, version := range versions {
		if plan.IsRuleFile(path.Base(string(version.Path))) {
			rules = append(rules, version)
		} else {
			rest = append(rest, version)
		}
	}
	return append(rules, rest...)
}

// toRestore picks from versions, which are newest first. What is not asked for by
// name or version comes back only if it is missing, and was deleted in the last burst.
// One that was replaced is older than what has gone missing since.
func (s *Space) toRestore(versions []api.Trashed, request api.SpaceRequest) (picked []api.Trashed) {
	var burst time.Time
	seen, asked := map[api.Raw]bool{}, map[string]bool{}
	for _, given := range request.Paths {
		for _, reading := range readings(request, given) {
			asked[reading] = true
		}
	}
	for _, version := range versions {
		named := request.Version != "" || asked[string(version.Path)]
		_, missing := os.Lstat(path.Join(string(s.Root), string(version.Path)))
		inBurst := missing != nil && !version.Replaced && (burst.IsZero() || burst.Sub(version.Time) < burstGap)
		newest := !seen[version.Path]
		if seen[version.Path] = true; !newest || !named && !inBurst {
			continue
		}
		if picked = append(picked, version); !named {
			burst = version.Time
		}
	}
	return picked
}

package space

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"ibeji/internal/api"
	"ibeji/internal/text"
	"ibeji/sync/ignore"
	"ibeji/sync/plan"
)

// Half is what the twin may know of the folder here.
func (s *Space) Half() api.SpaceHalf {
	half := api.SpaceHalf{Path: s.Root, Commit: ignore.Repository(s.Root).Head()}
	if f := s.opened(); f != nil {
		secrets := f.IgnoredSecrets()
		half.Secrets = api.Strings[api.Raw](secrets[:min(len(secrets), 100)])
	}
	return half
}

func (s *Space) twinsHalf(ctx context.Context) api.SpaceHalf {
	if session, _, _ := s.current(); session == nil {
		return api.SpaceHalf{}
	}
	ctx, cancel := context.WithTimeout(ctx, tellTime)
	defer cancel()
	half, _ := s.manager.ask(ctx, Caller{}, api.AskSpace, s.ref())
	return half
}

// CompareCommits returns a remark if both folders are clones, on different commits.
func (s *Space) CompareCommits(ctx context.Context) string {
	ours := ignore.Repository(s.Root).Head()
	if ours == "" {
		return ""
	}
	theirs := s.twinsHalf(ctx).Commit
	if theirs == "" || theirs == ours {
		return ""
	}
	return fmt.Sprintf("commits do not sync: %s is on %.8s on %s, and on %.8s on %s", s.Name, ours, s.manager.Machine, theirs, s.manager.twinName())
}

// AboutGit returns a remark for a git command that runs here, if it will not see the twin's commits.
func (s *Space) AboutGit(ctx context.Context) string {
	if _, err := os.Lstat(filepath.Join(string(s.Root), ".git")); err == nil || s.twinsHalf(ctx).Commit == "" {
		return s.CompareCommits(ctx)
	}
	return fmt.Sprintf(".git does not sync, so %s is not a repository on %s: use git on %s", s.Name, s.manager.Machine, s.manager.twinName())
}

// LeftBehind returns a remark on the master's ignored secrets, if it has any.
func (s *Space) LeftBehind(ctx context.Context) string {
	half := s.Half()
	if !s.Master {
		half = s.twinsHalf(ctx)
	}
	if len(half.Secrets) == 0 {
		return ""
	}
	return fmt.Sprintf("these are ignored, and stay on %s: %s; `ibeji cp` copies one that is needed on both",
		s.machines()[plan.Master], text.List(half.Secrets, ", "))
}

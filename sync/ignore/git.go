package ignore

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"ibeji/internal/host"
)

const gitTime = time.Minute

// Repository is a folder that holds a .git.
type Repository string

// Enclosing returns the nearest repository that holds a file, and the file's path in it.
func Enclosing(file string) (_ Repository, inner string, found bool) {
	for dir := file; dir != filepath.Dir(dir); {
		dir = filepath.Dir(dir)
		if _, missing := os.Lstat(filepath.Join(dir, ".git")); missing == nil {
			return Repository(dir), strings.TrimPrefix(file[len(dir):], "/"), true
		}
	}
	return "", "", false
}

// gitDir follows the pointer that a worktree or submodule has in place of a folder.
func (r Repository) gitDir() string {
	dir := filepath.Join(string(r), ".git")
	pointer, _ := os.ReadFile(dir)
	target, ok := strings.CutPrefix(strings.TrimSpace(string(pointer)), "gitdir: ")
	switch {
	case !ok:
		return dir
	case filepath.IsAbs(target):
		return target
	default:
		return filepath.Join(string(r), target)
	}
}

// excludeFile is shared by a repository's worktrees.
func (r Repository) excludeFile() string {
	pointer, _ := os.ReadFile(filepath.Join(r.gitDir(), "commondir"))
	common := strings.TrimSpace(string(pointer))
	if !filepath.IsAbs(common) {
		common = filepath.Join(r.gitDir(), common)
	}
	return filepath.Join(common, "info", "exclude")
}

// git names the repository outright, so that a look-alike which the twin synced is
// never taken for one, and it runs no program that a configuration names.
func (r Repository) git(args ...string) (string, error) {
	program, err := exec.LookPath("git")
	if err != nil || host.IsInstallerStub(program) {
		return "", errors.New("git is not installed")
	}
	ctx, cancel := context.WithTimeout(context.Background(), gitTime)
	defer cancel()
	git := exec.CommandContext(ctx, program, append([]string{"--git-dir", r.gitDir(), "--work-tree", string(r), "-c", "core.fsmonitor=false"}, args...)...)
	git.Dir, git.Env = string(r), []string{"GIT_OPTIONAL_LOCKS=0", "GIT_NO_LAZY_FETCH=1"}
	for _, name := range []string{"PATH", "HOME", "XDG_CONFIG_HOME"} {
		git.Env = append(git.Env, name+"="+os.Getenv(name))
	}
	output, err := git.Output()
	return string(output), err
}

// Stamp changes whenever Tracked or Exclude might.
func (r Repository) Stamp() (stamp string) {
	for _, name := range []string{filepath.Join(r.gitDir(), "index"), r.excludeFile()} {
		if info, err := os.Stat(name); err == nil {
			stamp += fmt.Sprintln(info.Size(), info.ModTime().UnixNano(), info.Sys().(*syscall.Stat_t).Ino)
		}
	}
	return stamp
}

// Tracked lists the files in git's index.
func (r Repository) Tracked() ([]string, error) {
	if _, err := os.Stat(filepath.Join(r.gitDir(), "index")); err != nil {
		return nil, nil
	}
	listing, err := r.git("ls-files", "-z", "--cached")
	return strings.FieldsFunc(listing, func(r rune) bool { return r == 0 }), err
}

// Ignores goes by all of git's rules, the user's global ones among them.
func (r Repository) Ignores(path string) bool {
	// After "./", a name that starts with a colon is no pathspec.
	_, err := r.git("check-ignore", "--quiet", "--", "./"+path)
	return err == nil
}

// Exclude returns the repository's private rules.
func (r Repository) Exclude() string {
	rules, _ := os.ReadFile(r.excludeFile())
	return string(rules)
}

// Head returns the commit that is checked out, or "" if this is no clone.
func (r Repository) Head() string {
	if _, err := os.Lstat(r.gitDir()); err != nil {
		return ""
	}
	commit, _ := r.git("rev-parse", "--quiet", "--verify", "HEAD")
	return strings.TrimSpace(commit)
}

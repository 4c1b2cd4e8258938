package search

import (
	"bytes"
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/git-pkgs/gitignore"
	"golang.org/x/sys/unix"

	"ibeji/internal/nofollow"
)

const maxRuleFile = 8 << 20

// ruleFiles has the strongest first. Those from gitRules on count only in a repository.
var ruleFiles = []string{".rgignore", ".ignore", ".gitignore", ".git/info/exclude"}

const gitRules = 2

// verdict is what rules or globs say of a path.
type verdict uint8

const (
	unnamed verdict = iota
	skipped
	// wanted is searched even if it is hidden.
	wanted
)

// rules is the ignore files that apply in a folder, the strongest and then the deepest first.
type rules struct {
	files        []ruleFile
	inRepository bool
}

type ruleFile struct {
	strength int
	// folder ends in a slash.
	folder  string
	matcher *gitignore.Matcher
}

// enter returns the rules inside a folder. has says whether it holds a name.
func (r rules) enter(fd int, path string, isSpace bool, has func(name string) bool) rules {
	// A space's replica has the repository's rules, without its .git.
	if has(".git") || isSpace && !r.inRepository {
		r.inRepository = true
		r.files = slices.DeleteFunc(slices.Clone(r.files), func(outer ruleFile) bool { return outer.strength >= gitRules })
	}
	for strength, name := range ruleFiles {
		if first, _, _ := strings.Cut(name, "/"); strength >= gitRules && !r.inRepository || !has(first) {
			continue
		}
		if content, err := readRules(fd, name); err == nil {
			// The library's own loading would run git.
			own := ruleFile{strength, strings.TrimSuffix(path, "/") + "/", gitignore.New("")}
			own.matcher.AddPatterns(bytes.TrimPrefix(content, []byte("\ufeff")), "")
			r.files = append([]ruleFile{own}, r.files...)
			slices.SortStableFunc(r.files, func(a, b ruleFile) int { return cmp.Compare(a.strength, b.strength) })
		}
	}
	return r
}

func readRules(dir int, path string) ([]byte, error) {
	cursor := nofollow.Cursor{Root: dir}
	defer cursor.Close()
	dir, name, err := cursor.At(path)
	if err != nil {
		return nil, err
	}
	return nofollow.ReadFile(dir, name, maxRuleFile)
}

// rulesAbove returns what the folders above a root say of it. One that would leave out
// the root itself does not count, since that was asked for by name.
func rulesAbove(root string, spaces []string) (above rules) {
	if root == "/" {
		return above
	}
	parent := filepath.Dir(root)
	above = rulesAbove(parent, spaces)
	if fd, err := nofollow.Reach(parent); err == nil {
		defer unix.Close(fd)
		above = above.enter(fd, parent, slices.Contains(spaces, parent), func(name string) bool {
			_, missing := nofollow.Lstat(fd, name)
			return missing == nil
		})
	}
	above.files = slices.DeleteFunc(above.files, func(file ruleFile) bool { return file.matcher.MatchPath(root[len(file.folder):], true) })
	return above
}

func (r rules) judge(path string, isDir bool) verdict {
	if isDir && len(r.files) > 0 {
		path += "/"
	}
	for _, file := range r.files {
		if result := file.matcher.MatchDetail(path[len(file.folder):]); result.Ignored {
			return skipped
		} else if result.Matched {
			return wanted
		}
	}
	return unnamed
}

// judgeByGlobs takes a path from the root. Once any glob picks files, it leaves out the rest.
func judgeByGlobs(globs []string, path string, isDir bool) (otherwise verdict) {
	for _, glob := range slices.Backward(globs) {
		glob, negated := strings.CutPrefix(glob, "!")
		glob, foldersOnly := strings.CutSuffix(glob, "/")
		subject := path
		if !strings.Contains(glob, "/") {
			subject = filepath.Base(path)
		}
		glob = strings.TrimPrefix(strings.TrimPrefix(glob, "./"), "/")
		switch matches := (isDir || !foldersOnly) && doublestar.MatchUnvalidated(glob, subject); {
		case matches && negated:
			return skipped
		case matches:
			return wanted
		case !negated && !isDir:
			otherwise = skipped
		}
	}
	return otherwise
}

package search

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"ibeji/internal/nofollow"
)

const maxRuleFile = 8 << 20

// ruleFiles has the strongest first. Those from gitRules on count only in a repository.
var ruleFiles = []string{".rgignore", ".ignore", ".gitignore", ".git/info/exclude"}

const gitRules = 2

// rules is the ignore files that apply in a folder, the strongest and then the deepest first.
type rules struct {
	files        []ruleFile
	inRepository bool
}

type ruleFile struct {
	strength int
	// folder ends in a slash.
	folder string
	globs  []glob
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
			own := ruleFile{strength, strings.TrimSuffix(path, "/") + "/", parseRules(string(content))}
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

// rulesAbove returns what the folders above a root say of it.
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
	return above
}

func (r rules) judge(path string, isDir bool) verdict {
	for _, file := range r.files {
		if negated, found := lastMatch(file.globs, path[len(file.folder):], isDir); negated {
			return wanted
		} else if found {
			return skipped
		}
	}
	return unnamed
}

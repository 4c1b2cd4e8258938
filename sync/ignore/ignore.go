// Package ignore says which paths of a space stay behind.
package ignore

import (
	"bytes"
	"slices"
	"strings"

	"github.com/git-pkgs/gitignore"

	"ibeji/sync/plan"
)

// CacheTag is the file that marks a folder as a cache.
const CacheTag = "CACHEDIR.TAG"

// defaults has only what cannot be source. A folder named build or dist can.
const defaults = `node_modules
.DS_Store
.*.sw[a-p]
.#*
\#*#
*~
*___jb_tmp___
*___jb_old___
__pycache__/
.next/
.venv/
`

// Files is the rules that one folder holds.
type Files struct {
	// Exclude is .git/info/exclude.
	Exclude, Git, Own string
}

// Scope is all the rules that apply in a folder. It is safe for concurrent use.
type Scope struct {
	parent *Scope
	dir    string
	files  Files
	// all has every rule, and firm those that git's tracking does not override.
	all, firm *gitignore.Matcher
}

// Root returns the scope outside any rule file.
func Root() *Scope { return (*Scope)(nil).Enter("", Files{}) }

// Enter returns the scope of a folder inside s that has rules of its own.
func (s *Scope) Enter(dir string, files Files) *Scope {
	// The library's own loading would add this machine's global excludes.
	inner := &Scope{parent: s, dir: plan.Unmarked(dir), files: files, all: gitignore.New(""), firm: gitignore.New("")}
	var chain []*Scope
	for scope := inner; scope != nil; scope = scope.parent {
		chain = append(chain, scope)
	}
	slices.Reverse(chain)
	add := func(rules, dir string, matchers ...*gitignore.Matcher) {
		for _, matcher := range matchers {
			matcher.AddPatterns(bytes.TrimPrefix([]byte(rules), []byte("\ufeff")), dir)
		}
	}
	// The last match wins.
	for _, scope := range chain {
		add(scope.files.Exclude, scope.dir, inner.all)
		add(scope.files.Git, scope.dir, inner.all)
	}
	add(defaults, "", inner.all, inner.firm)
	for _, scope := range chain {
		add(scope.files.Own, scope.dir, inner.all, inner.firm)
	}
	return inner
}

// Is reports whether Enter would give this scope again.
func (s *Scope) Is(parent *Scope, files Files) bool {
	return s != nil && s.parent == parent && s.files == files
}

// Loses reports whether a file that gave the scope rules is now missing or empty.
func (s *Scope) Loses(now Files) bool {
	return s != nil && (s.files.Git != "" && now.Git == "" || s.files.Own != "" && now.Own == "" || s.files.Exclude != "" && now.Exclude == "")
}

// Verdict is what the rules make of a path.
type Verdict uint8

// The verdicts.
const (
	Syncs Verdict = iota
	// UnlessTracked is ignored by git's rules alone.
	UnlessTracked
	Ignored
)

// Judge applies the rules to a path in the scope's folder or below. A conflict
// copy goes as its original does.
func (s *Scope) Judge(path string, isDir bool) Verdict {
	path = plan.Unmarked(path)
	switch dir, name := plan.Split(path); {
	case !s.all.MatchPath(path, isDir):
		return Syncs
	case s.firm.MatchPath(path, isDir):
		return Ignored
	case name == plan.OwnRules && dir == s.dir:
		// Both machines have to go by it.
		return Syncs
	default:
		return UnlessTracked
	}
}

// Outer returns the rules as they are without this folder's own.
func (s *Scope) Outer() *Scope { return s.parent }

// BringsBack reports whether this folder's .gitignore has a "!" line.
func (s *Scope) BringsBack() bool {
	return strings.Contains("\n"+strings.TrimPrefix(s.files.Git, "\ufeff"), "\n!")
}

// AskedFor reports whether a "!" line of an .ibejiignore names the path.
func (s *Scope) AskedFor(path string, isDir bool) bool {
	if path = plan.Unmarked(path); isDir {
		path += "/"
	}
	return s.firm.MatchDetail(path).Negate
}

// Exclude returns the .git/info/exclude that the scope was made with.
func (s *Scope) Exclude() string {
	if s == nil {
		return ""
	}
	return s.files.Exclude
}

package search

import (
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// verdict is what globs say of a path.
type verdict uint8

const (
	unnamed verdict = iota
	skipped
	// wanted is searched even if it is hidden.
	wanted
)

// glob is a line of an ignore file, or a --glob. Unlike in git, it speaks only of the path
// that it matches and not of what is under that, so another file's line can overrule it.
type glob struct {
	pattern string
	// ending is what every match ends in, which rules most paths out at once.
	ending                         string
	negated, foldersOnly, anchored bool
}

func parseGlob(line string) (g glob, valid bool) {
	line, g.negated = strings.CutPrefix(line, "!")
	line, g.foldersOnly = strings.CutSuffix(line, "/")
	g.anchored, g.pattern = strings.Contains(line, "/"), strings.TrimPrefix(line, "/")
	if strings.HasSuffix(g.pattern, "/**") {
		// To the library, that would match the folder itself.
		g.pattern += "/*"
	}
	g.ending = g.pattern[strings.LastIndexAny(g.pattern, `*?]}\/`)+1:]
	return g, g.pattern != "" && isModest(g.pattern) && doublestar.ValidatePattern(g.pattern)
}

// maxGlob bounds a glob's bytes, and the choices that its braces multiply to, each of which is tried.
const maxGlob = 4096

func isModest(pattern string) bool {
	choices := 1
	for _, group := range strings.Split(pattern, "{")[1:] {
		choices = min(choices*(strings.Count(group, ",")+1), maxGlob+1)
	}
	return max(choices, len(pattern)) <= maxGlob
}

// parseRules reads an ignore file, and passes over the lines that make no sense.
func parseRules(content string) (globs []glob) {
	for line := range strings.Lines(strings.TrimPrefix(content, "\ufeff")) {
		if line = strings.TrimRight(line, "\r\n"); !strings.HasSuffix(line, `\ `) {
			line = strings.TrimRight(line, " \t")
		}
		if g, valid := parseGlob(line); valid && line[0] != '#' {
			globs = append(globs, g)
		}
	}
	return globs
}

// lastMatch takes a path from the folder that the globs are for.
func lastMatch(globs []glob, path string, isDir bool) (negated, found bool) {
	name := path[strings.LastIndexByte(path, '/')+1:]
	for _, g := range slices.Backward(globs) {
		subject := name
		if g.anchored {
			subject = path
		}
		if (isDir || !g.foldersOnly) && strings.HasSuffix(name, g.ending) && doublestar.MatchUnvalidated(g.pattern, subject) {
			return g.negated, true
		}
	}
	return false, false
}

// judgeByGlobs goes by --glob. Once any picks files, it leaves out the rest.
func judgeByGlobs(globs []glob, path string, isDir bool) verdict {
	switch negated, found := lastMatch(globs, path, isDir); {
	case found && !negated:
		return wanted
	case found, !isDir && slices.ContainsFunc(globs, func(g glob) bool { return !g.negated }):
		return skipped
	default:
		return unnamed
	}
}

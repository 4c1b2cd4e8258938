// Package search finds lines in a tree of files, and chooses the files as ripgrep does.
package search

import (
	"errors"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"ibeji/internal/api"
)

const (
	maxPattern = 64 << 10
	maxContext = 1000
	// A short pattern can stand for much: each of its Unicode classes takes kilobytes, and repeats multiply.
	maxClasses, maxSteps = 256, 2 * maxPattern
	maxGlobs             = 1000
)

var errComplex = &api.Error{Code: api.Usage, Message: "the pattern is too complex", Hint: "use smaller repeats and fewer Unicode classes"}

// Query is a search that has been understood.
type Query struct {
	api.SearchRequest
	// exact is the judge of a line. needles and program only get there sooner.
	exact   *regexp.Regexp
	program *syntax.Prog
	needles []needle
	globs   []glob
}

// Compile checks a request.
func Compile(request api.SearchRequest) (*Query, error) {
	pattern := string(request.Pattern)
	switch {
	case len(pattern) > maxPattern:
		return nil, api.Errorf(api.Usage, "the pattern is longer than 64 KiB").Hintf("search for a part of it")
	case !request.Literal && strings.Count(strings.ToLower(pattern), `\p`) > maxClasses:
		return nil, errComplex
	case len(request.Globs) > maxGlobs:
		return nil, api.Errorf(api.Usage, "there are more than %d globs", maxGlobs).Hintf("give fewer, with wildcards")
	case request.Context < 0 || request.Context > maxContext || request.Limit < 0:
		return nil, api.Errorf(api.Usage, "the context or the limit is out of range").Hintf("ask for 0 to %d lines of context, and a limit of 0 or more", maxContext)
	}
	q := &Query{SearchRequest: request}
	for _, spelled := range request.Globs {
		parsed, valid := parseGlob(spelled)
		parsed.pattern = strings.TrimPrefix(parsed.pattern, "./")
		if q.globs = append(q.globs, parsed); !valid {
			return nil, api.Errorf(api.Usage, "%.200q is not a glob", spelled).Hintf("close each [ and {, as in '*.{go,ts}', and keep within %d bytes and as many choices", maxGlob)
		}
	}
	if request.Literal {
		pattern = regexp.QuoteMeta(pattern)
	}
	if err := q.compile(pattern); err != nil {
		return nil, explain(err)
	}
	if !request.Names && slices.ContainsFunc(q.program.Inst, isLineBreak) {
		return nil, api.Errorf(api.Usage, "the pattern holds a line break, and each line is searched by itself").Hintf("search for one of its lines, with -C to see those about it")
	}
	return q, nil
}

// explain words a failure to compile a pattern.
func explain(err error) error {
	if err == errComplex {
		return err
	}
	why := err.Error()
	if malformed, ok := errors.AsType[*syntax.Error](err); ok {
		why = malformed.Code.String() + ": " + malformed.Expr
	}
	return api.Errorf(api.Usage, "the pattern is not a regular expression: %s", why).Hintf("-F takes it as plain text, and --glob picks files by wildcards")
}

// stepsOf is about how many instructions a pattern compiles to.
func stepsOf(re *syntax.Regexp) int {
	steps := 1
	if re.Op == syntax.OpLiteral {
		steps = len(re.Rune)
	}
	for _, part := range re.Sub {
		steps += stepsOf(part)
	}
	return steps * max(1, re.Min, re.Max)
}

func isLineBreak(inst syntax.Inst) bool { return inst.Op == syntax.InstRune1 && inst.Rune[0] == '\n' }

func (q *Query) compile(pattern string) error {
	flags, prefix := syntax.Perl, ""
	if q.IgnoreCase {
		flags, prefix = flags|syntax.FoldCase, "(?i)"
	}
	tree, err := syntax.Parse(pattern, flags)
	if err != nil {
		return err
	} else if stepsOf(tree) > maxSteps {
		return errComplex
	}
	if q.exact, err = regexp.Compile(prefix + pattern); err != nil {
		return err
	}
	if q.needles = needlesOf(tree); costOf(q.needles) > maxCost {
		q.needles = nil
	}
	q.program, err = syntax.Compile(tree.Simplify())
	return err
}

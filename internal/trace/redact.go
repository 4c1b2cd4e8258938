package trace

import (
	"regexp"
	"strings"
	"sync"
	"unicode"
)

const (
	hidden = "[hidden]"
	// value is one shell word, quoted or not.
	value      = `(?:'[^']*'|"(?:[^"\\]|\\.)*"|\\.|[^\s;&|])+`
	secretName = `(?:token|secret|passw(?:or)?d|passphrase|pass|pwd|api[-_]?key|access[-_]?key|private[-_]?key|auth|credentials?|cookie)`
)

// Each pattern keeps its first group and hides the rest. They are compiled on
// first use, which only the daemon gets to.
var patterns = sync.OnceValue(func() (compiled []*regexp.Regexp) {
	for _, pattern := range []string{
		// What follows a here-document or a key's first line is a file's content.
		`(?s)((?:^|[^<])<<-?\s*['"\\]*[A-Za-z_]+[^\n]*\n|-----BEGIN ).*`,
		`(<<<\s*)` + value,
		// Assignments: inside quotes, then bare.
		`((?:^|\s)'[A-Za-z_]\w*=)(?:[^']|'\\'')*`,
		`((?:^|\s)"[A-Za-z_]\w*=)(?:[^"\\]|\\.)*`,
		`((?:^|[\s;&|(])[A-Za-z_]\w*=|--env=\w+=)` + value,
		// A URL's query or fragment, whatever its names are.
		`(://[^\s?#;&|]*[?#])[^\s'";&|]+(?:&[\w.%\[\]-]+=[^\s'";&|]*)*`,
		// Options, headers and fields named like secrets.
		`(?i)(\b[\w-]*(?:authorization|` + secretName + `)\\?["']?\s*:\s*\\?["']?)[^'"\n;&|]+`,
		`(?i)('[\w.-]*` + secretName + `=)[^']*`,
		`(?i)(\s--?[\w-]*` + secretName + `(?:[-_]key)?[\s=]+|` + secretName + `=|\bbearer\s+|\b(?:mysql\w*|mariadb|sshpass|login)\b[^;&|]*?\s-p\s*)` + value,
		`(://[^\s/:@]*:|https?://)[^\s/]+@`,
		`(\s(?:-u|--user)[\s=]*['"]?[^\s:]+:)` + value,
		// Tokens that announce themselves.
		`()\b(?:gh[pousr]_|github_pat_|glpat-|[sr]k[-_]|xox[a-z]-|npm_|hf_|AKIA|ASIA|AIza|eyJ)[\w.-]{12,}`,
	} {
		compiled = append(compiled, regexp.MustCompile(pattern))
	}
	return compiled
})

var longRun = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[\w+/-]{20,}=*`) })

// redact hides environment values and whatever looks like a secret. It would
// rather hide too much.
func redact(s string) string {
	// The shortest thing to hide has one of these in it, or is a long run.
	if len(s) < 16 && !strings.ContainsAny(s, "=:<- \t") {
		return s
	}
	for _, pattern := range patterns() {
		s = pattern.ReplaceAllString(s, "${1}"+hidden)
	}
	return longRun().ReplaceAllStringFunc(s, hideRandom)
}

// hideRandom hides the parts of a run that look random, and keeps those of a path.
func hideRandom(run string) string {
	if looksRandom(run) {
		return hidden
	}
	parts := strings.Split(run, "/")
	for i, part := range parts {
		if len(part) >= 20 && looksRandom(part) {
			parts[i] = hidden
		}
	}
	return strings.Join(parts, "/")
}

// looksRandom goes by how often a run changes between lower case, upper case
// and digits. Words and names seldom do, apart from a capital that starts a word.
func looksRandom(run string) bool {
	changes, digits := 0, 0
	earlier, previous := '/', '/'
	for _, r := range run {
		if unicode.IsDigit(r) {
			digits++
		}
		if unicode.IsDigit(r) && unicode.IsLetter(previous) || unicode.IsLetter(r) && unicode.IsDigit(previous) ||
			unicode.IsUpper(r) && unicode.IsLower(previous) || unicode.IsLower(r) && unicode.IsUpper(previous) && unicode.IsUpper(earlier) {
			changes++
		}
		earlier, previous = previous, r
	}
	if digits == 0 {
		return changes*5 >= len(run)
	}
	return changes*6 >= len(run)
}

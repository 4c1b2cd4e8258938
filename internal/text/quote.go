package text

import (
	"strings"
	"unicode"
)

// Quote returns word as one word of a POSIX shell command line.
func Quote(word string) string {
	if word != "" && !strings.ContainsFunc(word, needsQuotes) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// Join returns the shell command line that gives exactly these arguments.
func Join[S ~string](words []S) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = Quote(string(word))
	}
	// Unquoted, a leading NAME=value would be an assignment.
	if len(words) > 0 && quoted[0] == string(words[0]) && strings.Contains(quoted[0], "=") {
		quoted[0] = "'" + quoted[0] + "'"
	}
	return strings.Join(quoted, " ")
}

func needsQuotes(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-./:,=@%+", r)
}

package gate

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// literals gives each word without its quotes. A variable stays "$NAME", and
// any other expansion becomes "$()".
func literals(words []*syntax.Word) []string {
	plain := make([]string, len(words))
	for i, word := range words {
		plain[i] = literal(word.Parts)
	}
	return plain
}

func literal(parts []syntax.WordPart) string {
	var plain strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			plain.WriteString(strings.ReplaceAll(part.Value, `\`, ""))
		case *syntax.SglQuoted:
			plain.WriteString(part.Value)
		case *syntax.DblQuoted:
			plain.WriteString(literal(part.Parts))
		case *syntax.ParamExp:
			plain.WriteString("$")
			if part.Param != nil {
				plain.WriteString(part.Param.Value)
			}
		default:
			plain.WriteString("$()")
		}
	}
	return plain.String()
}

// holders finds the nodes that are, or have under them, a command that matches. It takes one
// walk, since a walk from each node of a long pipeline would take seconds.
func holders(root syntax.Node, matches func(words []string) bool) map[syntax.Node]bool {
	found := map[syntax.Node]bool{}
	var above []syntax.Node
	syntax.Walk(root, func(node syntax.Node) bool {
		if node == nil {
			above = above[:len(above)-1]
			return true
		}
		above = append(above, node)
		if call, ok := node.(*syntax.CallExpr); ok && matches(literals(call.Args)) {
			for i := len(above) - 1; i >= 0 && !found[above[i]]; i-- {
				found[above[i]] = true
			}
		}
		return true
	})
	return found
}

// leadingOptions returns the options in front of the first operand, with the
// values of those that shells and interpreters commonly give one.
func leadingOptions(args []string) []string {
	n := 0
	for n < len(args) && len(args[n]) > 1 && strings.ContainsAny(args[n][:1], "-+") {
		takesValue := slices.Contains([]string{"-O", "-W", "-X", "-r", "--rcfile", "--init-file", "--require", "--import"}, args[n]) ||
			args[n][1] != '-' && strings.HasSuffix(args[n], "o")
		if n++; takesValue {
			n++
		}
	}
	return args[:min(n, len(args))]
}

func operands(args []string) []string { return args[len(leadingOptions(args)):] }

// hasOption looks for any of the letters in a cluster such as -rf, or a long option.
func hasOption(args []string, letters string, long ...string) bool {
	return slices.ContainsFunc(args, func(arg string) bool {
		short := len(arg) > 1 && arg[0] == '-' && arg[1] != '-'
		return short && strings.ContainsAny(arg, letters) || slices.Contains(long, arg)
	})
}

package gate

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// The risks that a prompt flags. They help a person to read; they prove nothing.
const (
	recursiveDelete = "deletes recursively"
	forcePush       = "force-pushes"
	becomesRoot     = "runs as another user (sudo)"
	runsDownload    = "runs a download as a script"
)

const (
	// maxInspected bounds the parser's recursion. Nobody types a longer command.
	maxInspected = 16 << 10
	maxNesting   = 4
)

var (
	shells       = strings.Fields("sh bash zsh fish dash ash ksh mksh csh tcsh nu pwsh elvish xonsh")
	interpreters = strings.Fields("python pypy ipython node nodejs deno bun ruby irb perl php lua luajit tclsh julia R osascript ghci iex erl jshell")
	// multiplexers give a shell whatever their arguments are.
	multiplexers = strings.Fields("tmux screen zellij script su login")
	elevators    = strings.Fields("sudo doas pkexec run0 su")
	// wrappers run the command that is among their arguments.
	wrappers    = strings.Fields("sudo doas pkexec run0 env exec command builtin nohup nice ionice time timeout stdbuf setsid xargs busybox caffeinate flock chroot watch find uv poetry pipenv npx mise nix")
	containers  = strings.Fields("docker podman kubectl")
	evaluators  = strings.Fields("eval source .")
	downloaders = strings.Fields("curl wget fetch")
)

// findings is what can be told of a command line without running it.
type findings struct {
	risks []string
	// openEnded is set when the line does not say what will run, as with a shell
	// or an interpreter that takes its program from its input.
	openEnded bool
}

func inspect(line string) findings {
	found := findings{openEnded: strings.TrimSpace(line) == ""}
	found.readScript(line, 0)
	return found
}

func (f *findings) flag(risk string) {
	if !slices.Contains(f.risks, risk) {
		f.risks = append(f.risks, risk)
	}
}

func (f *findings) readScript(script string, depth int) {
	if len(script) > maxInspected || depth > maxNesting {
		f.openEnded = true
		return
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		// It may be another shell's syntax. Its plain words still show most risks.
		f.openEnded = true
		f.readCommand(append([]string{"env"}, strings.Fields(script)...), maxNesting)
		return
	}
	downloads, readsItsProgram := holders(file, isDownload), holders(file, readsProgram)
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.CallExpr:
			words := literals(node.Args)
			f.readCommand(words, depth)
			if downloads[node] && takesCode(words) {
				f.flag(runsDownload)
			}
		case *syntax.BinaryCmd:
			piped := node.Op == syntax.Pipe || node.Op == syntax.PipeAll
			if piped && downloads[node.X] && readsItsProgram[node.Y] {
				f.flag(runsDownload)
			}
		}
		return true
	})
}

func (f *findings) readCommand(words []string, depth int) {
	wrapped := f.readWrappers(words)
	if slices.ContainsFunc(words, func(word string) bool { return program(word) == "find" }) && slices.Contains(words, "-delete") {
		f.flag(recursiveDelete)
	}
	if len(wrapped) == 0 {
		return
	}
	name, args := program(wrapped[0]), wrapped[1:]
	switch {
	case name == "rm" && hasOption(args, "rR", "--recursive"), name == "git" && slices.Contains(args, "clean") && hasOption(args, "d"):
		f.flag(recursiveDelete)
	case name == "git" && slices.Contains(args, "push") && isForced(args[slices.Index(args, "push"):]):
		f.flag(forcePush)
	case slices.Contains(shells, name) && hasOption(leadingOptions(args), "c") && len(operands(args)) > 0:
		f.readScript(operands(args)[0], depth+1)
	case name == "eval":
		f.readScript(strings.Join(args, " "), depth+1)
	}
	f.openEnded = f.openEnded || readsProgram(wrapped)
}

// readWrappers goes through those that a command starts with, and returns what they run.
func (f *findings) readWrappers(words []string) []string {
	for ; wraps(words) || len(words) > 0 && isAny(words[0], elevators); words = firstNotable(words[1:]) {
		if isAny(words[0], elevators) {
			f.flag(becomesRoot)
			args := words[1:]
			f.openEnded = f.openEnded || len(operands(args)) == 0 || slices.ContainsFunc(args[:min(len(args), 3)], asksForShell) || readsProgram(words)
		}
	}
	return words
}

// wraps reports whether a command runs one that is among its arguments.
func wraps(words []string) bool {
	return len(words) > 0 && (isAny(words[0], wrappers) || isAny(words[0], containers) && (slices.Contains(words, "exec") || slices.Contains(words, "run")))
}

// unwrap returns what a wrapper runs, and any other command as it is.
func unwrap(words []string) []string {
	if wraps(words) {
		return firstNotable(words[1:])
	}
	return words
}

// firstNotable skips to the first program of interest, which spares knowing every wrapper's options.
func firstNotable(args []string) []string {
	for i, word := range args {
		if word == "$SHELL" || isAny(word, shells, interpreters, multiplexers, elevators, downloaders, []string{"rm", "git"}) {
			return args[i:]
		}
	}
	return nil
}

// readsProgram reports whether a command runs code that its words do not hold.
func readsProgram(words []string) bool {
	if words = unwrap(words); len(words) == 0 {
		return false
	}
	name, args := program(words[0]), words[1:]
	if strings.HasPrefix(words[0], "$") && !strings.Contains(words[0], "/") || slices.Contains(multiplexers, name) && !slices.Contains(args, "ls") {
		return true
	}
	if !takesCode(words) {
		return false
	}
	options := leadingOptions(args)
	if len(args) == 1 && slices.Contains([]string{"--version", "-V"}, args[0]) || name == "node" && slices.Equal(args, []string{"-v"}) {
		return false
	}
	fromInput := func(word string) bool {
		return word == "-" || word == "repl" || word == "/dev/stdin" || strings.HasPrefix(word, "/dev/fd/") || strings.HasPrefix(word, "$(")
	}
	given := operands(args)
	if slices.Contains(shells, name) {
		return len(given) == 0 || fromInput(given[0]) || hasOption(options, "s")
	}
	return len(given) == 0 || fromInput(given[0]) || slices.Contains(options, "-i")
}

func asksForShell(option string) bool {
	return slices.Contains([]string{"-i", "-s", "-iu", "-su", "--login", "--shell"}, option)
}

func takesCode(words []string) bool {
	words = unwrap(words)
	return len(words) > 0 && isAny(words[0], shells, interpreters, evaluators)
}

func isDownload(words []string) bool {
	words = unwrap(words)
	return len(words) > 0 && isAny(words[0], downloaders)
}

func isForced(args []string) bool {
	return hasOption(args, "f", "--mirror") || slices.ContainsFunc(args, func(arg string) bool {
		return strings.HasPrefix(arg, "--force") || strings.HasPrefix(arg, "+")
	})
}

// isAny reports whether a word names a program of any of these kinds.
func isAny(word string, kinds ...[]string) bool {
	name := program(word)
	return slices.ContainsFunc(kinds, func(kind []string) bool { return slices.Contains(kind, name) })
}

// program turns /usr/bin/python3.12 into python.
func program(word string) string {
	name := path.Base(word)
	if unversioned := strings.TrimRight(name, "0123456789."); slices.Contains(interpreters, unversioned) {
		return unversioned
	}
	return name
}

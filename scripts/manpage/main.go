// Command manpage turns `ibeji help --json`, on stdin, into the manual page.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"strings"
)

type command struct {
	Usage, Summary, Description, Examples string
	Flags                                 []struct{ Name, Short, Description string }
	Commands                              []command
}

const closing = `.SH ENVIRONMENT
.TP
.B IBEJI_HOME
The state folder, by default ~/.ibeji. Its config.toml has the settings.
.TP
.B IBEJI_AGENT
The name of the coding agent that is asking.
.SH EXIT STATUS
run and attach exit as their command does. Otherwise: 255 if the twin cannot be reached, 254 if the request
is refused, 253 if nobody answers, 252 if a space is not in sync, 124 if the time allowed runs out, 2 for usage,
and 1 for anything else.
`

func main() {
	var root command
	if err := json.NewDecoder(os.Stdin).Decode(&root); err != nil {
		log.Fatal(err)
	}
	fmt.Printf(".TH IBEJI 1\n.SH NAME\nibeji \\- %s\n.SH SYNOPSIS\n.B ibeji\n[COMMAND]\n.SH DESCRIPTION\n%s\n.SH COMMANDS\n", strings.ToLower(root.Summary), escape(root.Description))
	describe(root.Commands)
	fmt.Print(closing)
}

func describe(commands []command) {
	for _, each := range commands {
		about := each.Description
		if about == "" {
			about = each.Summary + "."
		}
		fmt.Printf(".TP\n\\fB%s\\fR\n%s\n.RS\n", escape(each.Usage), escape(about))
		for _, flag := range each.Flags {
			names := "--" + flag.Name
			if flag.Short != "" {
				names = "-" + flag.Short + ", " + names
			}
			fmt.Printf(".TP\n\\fB%s\\fR\n%s\n", escape(names), escape(flag.Description))
		}
		if each.Examples != "" {
			fmt.Printf(".PP\n.EX\n%s\n.EE\n", escape(each.Examples))
		}
		fmt.Println(".RE")
		describe(each.Commands)
	}
}

func escape(s string) string {
	return strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "\n\n", "\n.sp\n", "\n.", "\n\\&.").Replace(s)
}

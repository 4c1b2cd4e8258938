// Command ibeji pairs two computers, so that a developer can use them as one.
package main

import (
	"os"

	"ibeji/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }

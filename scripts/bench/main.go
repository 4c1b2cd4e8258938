// Command bench times ibeji beside its peers, in turn, between two network
// namespaces. docs/performance.md has the method and the current figures.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"syscall"
)

// row is one line of the table.
type row struct {
	name    string
	measure func(context.Context, *lab) (result, error)
}

var rows = []row{
	{"run -- true", runTrue},
	{"run -- true, 120 ms profile", runWithSlowProfile},
	{"MCP run_remote_command, true", mcpRunTrue},
	{"run, 1 GiB out", runBulkOut},
	{"run, 1 GiB in", runBulkIn},
	{"stock ssh true, new connection", stockSSHConnect},
	{"stock ssh, 1 GiB out", stockSSHBulk},
	{"edit, then run", editThenRun},
	{"edit, then run, by stat walk", editThenRunByWalk},
	{"save until visible", saveToVisible},
	{"first sync", firstSyncFast},
	{"first sync at 300 Mbit/s", firstSyncShaped},
	{"copy 1 GiB", copyBesideRsync},
	{"copy 1 GiB", copyBesideScp},
	{"copy 1 GiB at 1 Gbit/s", copyShaped},
	{"copy it again, 1 MiB inserted", copyAgain},
	{"copy the tree", copyTree},
	{"search, literal", searching("-F", "ErrUnexpectedEOF")},
	{"search, regex", searching(`func \w+Handler\(`)},
	{"search, any case", searching("-i", "deadline exceeded")},
	{"search, regex with no literal", searching(`[A-Z]{5}[0-9]{4}[a-z]`)},
	{"search, many matches", searching("func (", "-F")},
	{"tunnel, 1 GiB", tunnelThroughput},
	{"peak memory, copying 4 GiB", copyMemory},
	{"keystroke echo", keystrokeEcho},
	{"keystroke echo, during a copy", keystrokeEchoDuringCopy},
	{"idle shell", idleShellMemory},
	{"idle memory", idleMemory},
	{"idle memory, tree shared", idleMemoryShared},
	{"idle CPU, tree shared", idleCPUShared},
	{"ten times the tree", tenfold},
}

func main() {
	binary := flag.String("ibeji", "bin/ibeji", "the binary to time")
	only := flag.String("only", "", "time only the rows that match this pattern")
	flag.Func("serve", "be the server of the tunnel's row, on this port", serve)
	fetchFrom := flag.String("fetch", "", "be its client, on this port")
	flag.Parse()
	if *fetchFrom != "" {
		fetch(*fetchFrom)
	} else if err := run(*binary, *only); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(binary, only string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGPIPE)
	defer stop()
	wanted, err := regexp.Compile(only)
	if err != nil {
		return err
	}
	if binary, err = filepath.Abs(binary); err != nil {
		return err
	}
	if os.Geteuid() != 0 {
		return fmt.Errorf("network namespaces need root: try sudo make bench")
	}
	describeMachine()
	fmt.Println("\n| Work | ibeji | Peer | Its figure | Ratio |\n|---|--:|---|--:|--:|")
	for _, each := range rows {
		if !wanted.MatchString(each.name) {
			continue
		}
		// A lab for each row, so that none inherits another's heap or files.
		measured, err := inLab(ctx, binary, each.measure)
		if err != nil {
			return fmt.Errorf("%s: %w", each.name, err)
		}
		fmt.Printf("| %s | %s |\n", each.name, measured)
	}
	return nil
}

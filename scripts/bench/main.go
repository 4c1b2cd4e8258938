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
	{"run, 1 GiB out", runBulkOut},
	{"run, 1 GiB in", runBulkIn},
	{"stock ssh true, new connection", stockSSHConnect},
	{"stock ssh, 1 GiB out", stockSSHBulk},
	{"edit, then run", editThenRun},
	{"edit, then run, by stat walk", editThenRunByWalk},
	{"save until visible", saveToVisible},
	{"first sync", firstSyncFast},
	{"first sync at 300 Mbit/s", firstSyncShaped},
	{"idle memory", idleMemory},
	{"idle memory, tree shared", idleMemoryShared},
	{"idle CPU, tree shared", idleCPUShared},
	{"ten times the tree", tenfold},
}

func main() {
	binary := flag.String("ibeji", "bin/ibeji", "the binary to time")
	only := flag.String("only", "", "time only the rows that match this pattern")
	flag.Parse()
	if err := run(*binary, *only); err != nil {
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

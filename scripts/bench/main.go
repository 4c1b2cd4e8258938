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
	"time"
)

// longestRow keeps a row that hangs from holding up the rest.
const longestRow = 10 * time.Minute

func main() {
	binary := flag.String("ibeji", "bin/ibeji", "the binary to time")
	only := flag.String("only", "", "time only the rows that match this pattern")
	inputs := flag.String("inputs", "", "keep the inputs in this folder, for the next run")
	patience := flag.Duration("time", 6*time.Second, "how long a row goes on taking samples, once it has three")
	flag.Func("serve", "be the server of the tunnel's row, on this port", serve)
	fetchFrom := flag.String("fetch", "", "be its client, on this port")
	flag.Parse()
	if *fetchFrom != "" {
		fetch(*fetchFrom)
	} else if err := run(setting{binary: *binary, inputs: *inputs, patience: *patience}, *only); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(s setting, only string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGPIPE)
	defer stop()
	wanted, err := regexp.Compile(only)
	if err != nil {
		return err
	}
	if s.binary, err = filepath.Abs(s.binary); err != nil {
		return err
	}
	if os.Geteuid() != 0 {
		return fmt.Errorf("network namespaces need root: try sudo make bench")
	}
	if s.inputs == "" {
		s.inputs, err = os.MkdirTemp("", "ibeji-inputs-")
		defer os.RemoveAll(s.inputs)
	} else if s.inputs, err = filepath.Abs(s.inputs); err == nil {
		err = os.MkdirAll(s.inputs, 0o700)
	}
	if err != nil {
		return err
	}
	describeMachine()
	fmt.Println("\n| Work | ibeji | Peer | Its figure | Ratio |\n|---|--:|---|--:|--:|")
	var failed []string
	for _, each := range rows {
		if wanted.MatchString(each.name) && ctx.Err() == nil && !s.report(ctx, each) {
			failed = append(failed, each.name)
		}
	}
	if len(failed) > 0 {
		return fmt.Errorf("these rows failed: %q", failed)
	}
	return ctx.Err()
}

// report prints a row, and on stderr how long it took or why it failed.
func (s setting) report(ctx context.Context, each row) (passed bool) {
	ctx, cancel := context.WithTimeout(ctx, longestRow+s.patience)
	defer cancel()
	began := time.Now()
	// A lab for each row, so that none inherits another's heap or files.
	measured, err := s.inLab(ctx, each.measure)
	if err != nil {
		measured = result{text: "failed"}
		fmt.Fprintf(os.Stderr, "%s: %v\n", each.name, err)
	}
	fmt.Printf("| %s | %s |\n", each.name, measured)
	fmt.Fprintf(os.Stderr, "%s took %.0f s\n", each.name, time.Since(began).Seconds())
	return err == nil
}

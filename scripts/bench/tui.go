package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"charm.land/cvt"

	"ibeji/internal/api"
	"ibeji/internal/trace"
)

// The TUI has no peer, so it is held to its own speed with a short trace.
const (
	shortTrace, longTrace = 100, 100_000
	shortTracePeer        = "the same, with 100"
)

// window is the TUI, and what it has drawn.
type window struct {
	terminal *os.File
	screen   *cvt.Emulator
}

// openTrace starts the TUI, and goes to its trace.
func (l *lab) openTrace(ctx context.Context) (window, error) {
	terminal, err := l.onTerminal(l.client(ctx, "ibeji"))
	if err != nil {
		return window{}, err
	}
	w := window{terminal, cvt.NewEmulator(columns, lines)}
	// These are the answers to its queries. Closing the emulator ends them.
	go func() { _, _ = io.Copy(terminal, w.screen) }()
	l.afterwards(func() { w.screen.Close() })
	return w, errors.Join(w.after("", "desktop"), w.after("5", "Trace ─"))
}

// after types some keys, and returns once the screen shows a text.
func (w window) after(keys, text string) error {
	_, err := w.terminal.WriteString(keys)
	for buffer := make([]byte, 64<<10); err == nil && !strings.Contains(w.screen.String(), text); {
		var n int
		if n, err = w.terminal.Read(buffer); err != nil {
			return fmt.Errorf("the TUI never showed %q:\n%s", text, w.screen)
		}
		_, err = w.screen.Write(buffer[:n])
	}
	return err
}

// withTraces runs a trial in a lab with a long trace, and in one with a short.
func withTraces(ctx context.Context, l *lab, prepare func(l *lab, entries int) (trial, error)) (result, error) {
	return l.inLab(ctx, func(_ context.Context, other *lab) (result, error) {
		long, err := prepare(l, longTrace)
		short, shortErr := prepare(other, shortTrace)
		if err = errors.Join(err, shortErr); err != nil {
			return result{}, err
		}
		return l.compare(20, long, shortTracePeer, short)
	})
}

func tuiOpens(ctx context.Context, l *lab) (result, error) {
	return withTraces(ctx, l, func(l *lab, entries int) (trial, error) {
		stopErr := l.laptop.Stop()
		log, err := trace.Open(l.laptop.Dir().Path("trace"), func(api.Event) {})
		if err = errors.Join(stopErr, err); err != nil {
			return nil, err
		}
		for n := range entries {
			log.Record(api.Entry{ID: api.NewID(), Stage: api.Ended, Who: "laptop", Via: "cli", Device: "desktop", Op: "run", Request: fmt.Sprint("make part-", entries-n, "."), Outcome: "exit 0"})
		}
		return func() (time.Duration, error) {
			began := time.Now()
			w, err := l.openTrace(ctx)
			if err == nil {
				err = w.after("", "make part-1.")
			}
			return time.Since(began), errors.Join(err, w.quit())
		}, errors.Join(log.Close(), l.laptop.Start(ctx))
	})
}

func (w window) quit() error {
	_, err := w.terminal.WriteString("q")
	// Reading fails once it has gone.
	_, _ = io.Copy(io.Discard, w.terminal)
	return err
}

// tuiFilters makes its requests while the TUI is open, since that loads only the end of a stored trace.
func tuiFilters(ctx context.Context, l *lab) (result, error) {
	return withTraces(ctx, l, func(l *lab, entries int) (trial, error) {
		w, err := l.openTrace(ctx)
		if err != nil {
			return nil, err
		}
		// These are refused at once, and leave one entry each.
		client := l.laptop.Client()
		client.Device = "nowhere"
		name := func(n int) string { return fmt.Sprintf("missing-%06d", n) }
		for n := 1; n <= entries && err == nil; n++ {
			if _, failure := api.Read.Call(ctx, client, api.ReadRequest{Path: api.Raw(name(n))}); failure == nil {
				err = errors.New("a machine that does not exist has answered")
			} else if n%1000 == 0 || n == entries {
				err = w.after("", name(n))
			}
		}
		return func() (time.Duration, error) {
			// Each key sifts all the entries, so the last is timed alone.
			err := w.after("/"+strings.TrimSuffix(name(7), "7")+"\r", "cat "+name(9))
			began := time.Now()
			err = errors.Join(err, w.after("/7\r", "Trace /"+name(7)))
			took := time.Since(began)
			return took, errors.Join(err, w.after("", "cat "+name(7)), w.after("/\x15\rG", name(entries)))
		}, err
	})
}

package cli

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"golang.org/x/term"

	"ibeji/internal/api"
	"ibeji/internal/text"
)

// rateSpan is what the rate is taken over.
const rateSpan = 3 * time.Second

// progressBar is drawn on a terminal, and nowhere else.
type progressBar struct {
	shown bool
	// recent has the readings of the last rateSpan.
	recent []reading
}

type reading struct {
	at   time.Time
	done int64
}

func newProgressBar() *progressBar { return &progressBar{shown: term.IsTerminal(syscall.Stderr)} }

func (b *progressBar) draw(progress api.Progress) error {
	if progress.Total <= 0 {
		return nil
	}
	now := time.Now()
	for b.recent = append(b.recent, reading{now, progress.Done}); now.Sub(b.recent[0].at) > rateSpan; {
		b.recent = b.recent[1:]
	}
	var rate float64
	if first := b.recent[0]; now.After(first.at) {
		rate = float64(progress.Done-first.done) / now.Sub(first.at).Seconds()
	}
	b.show(progressLine(progress, rate))
	return nil
}

// progressLine takes the rate in bytes a second.
func progressLine(progress api.Progress, rate float64) string {
	const width = 20
	done := min(max(progress.Done, 0), progress.Total)
	share := float64(done) / float64(progress.Total)
	filled := int(width * share)
	line := fmt.Sprintf("[%s%s] %3d%%  %s of %s", strings.Repeat("#", filled), strings.Repeat("-", width-filled), int(100*share), text.Size(done), text.Size(progress.Total))
	if rate >= 1 {
		line += fmt.Sprintf("  %s/s  %s left", text.Size(int64(rate)), time.Duration(float64(progress.Total-done)/rate+0.5)*time.Second)
	}
	return line
}

// show keeps to one line of the screen, or it could not be drawn over.
func (b *progressBar) show(line string) {
	if b.shown {
		fmt.Fprint(os.Stderr, "\r\x1b[K", line[:min(len(line), max(int(terminalSize().Columns)-1, 0))])
	}
}

func (b *progressBar) clear() { b.show("") }

func (b *progressBar) notice(line string) {
	b.clear()
	remark("ibeji: %s", line)
}

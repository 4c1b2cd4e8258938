package daemon

import (
	"context"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"ibeji/internal/api"
	"ibeji/internal/state"
)

const (
	lookForUpgradeEvery = 3 * time.Second
	lookForIdleEvery    = 100 * time.Millisecond
	trialTime           = 20 * time.Second
)

// succession has the daemon make way for another, at a moment when that cuts nothing off.
type succession struct {
	dir        state.Dir
	executable string
	asked      chan string
}

// ask names the successor. With none, the daemon just ends.
func (s *succession) ask(ctx context.Context, executable string) error {
	if executable != "" {
		if err := s.vet(ctx, executable); err != nil {
			return err
		}
	}
	select {
	case s.asked <- executable:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// vet keeps a machine that nobody sits at from being left with no daemon.
func (s *succession) vet(ctx context.Context, executable string) error {
	ctx, cancel := context.WithTimeout(ctx, trialTime)
	defer cancel()
	said, err := exec.CommandContext(ctx, executable, "--version").Output()
	if err != nil || !filepath.IsAbs(executable) || !strings.HasPrefix(string(said), "ibeji version ") {
		return api.Errorf(api.Failed, "%s does not run as ibeji, so the daemon stays as it is", executable).Hintf("install it again")
	}
	_, err = s.dir.LoadConfig()
	return err
}

// await returns the successor once there is one and the daemon is idle. A new file
// at the daemon's own path is one.
func (s *succession) await(ctx context.Context, idle func() bool) (successor string, due bool) {
	known, _ := os.Stat(s.executable)
	for pause := lookForUpgradeEvery; !due || !idle(); {
		select {
		case <-ctx.Done():
			return "", false
		case successor = <-s.asked:
			due = true
			// The call that asked has yet to be answered, and counts as work until then.
			time.Sleep(lookForIdleEvery)
		case <-time.After(pause):
		}
		now, err := os.Stat(s.executable)
		if !due && err == nil && (!os.SameFile(known, now) || !now.ModTime().Equal(known.ModTime())) {
			known, successor, err = now, s.executable, s.vet(ctx, s.executable)
			due = err == nil
			slog.Info("the program has been replaced", "usable", due, "error", err)
		}
		if due {
			pause = lookForIdleEvery
		}
	}
	return successor, true
}

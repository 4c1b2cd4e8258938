package daemon

import (
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"runtime/debug"

	"ibeji/internal/state"
	"ibeji/internal/trace"
)

// LogTo sends this process's log to a rotated file, and to
// also. Nothing is written until something is logged.
func LogTo(dir state.Dir, also io.Writer) {
	file := &trace.Rolling{Path: filepath.Join(dir.Logs(), "daemon.log"), MaxBytes: 2 << 20, Older: 2}
	slog.SetDefault(slog.New(slog.NewMultiHandler(slog.NewTextHandler(file, nil), slog.NewTextHandler(also, nil))))
}

// KeepCrashes saves the runtime's last words, which a daemon with no terminal would lose.
func KeepCrashes(dir state.Dir) {
	if file, err := os.OpenFile(filepath.Join(dir.Logs(), "crash.log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err == nil {
		defer file.Close()
		_ = debug.SetCrashOutput(file, debug.CrashOptions{})
	}
}

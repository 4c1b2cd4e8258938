package daemon

import (
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"runtime/debug"

	"gopkg.in/natefinch/lumberjack.v2"

	"ibeji/internal/state"
)

// LogTo sends this process's log to a rotated file, and to
// also. Nothing is written until something is logged.
func LogTo(dir state.Dir, also io.Writer) {
	file := &lumberjack.Logger{Filename: filepath.Join(dir.Logs(), "daemon.log"), MaxSize: 2, MaxBackups: 2}
	slog.SetDefault(slog.New(slog.NewMultiHandler(slog.NewTextHandler(file, nil), slog.NewTextHandler(also, nil))))
}

// KeepCrashes saves the runtime's last words, which a daemon with no terminal would lose.
func KeepCrashes(dir state.Dir) {
	if file, err := os.OpenFile(filepath.Join(dir.Logs(), "crash.log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err == nil {
		defer file.Close()
		_ = debug.SetCrashOutput(file, debug.CrashOptions{})
	}
}

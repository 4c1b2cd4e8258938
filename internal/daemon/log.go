package daemon

import (
	"io"
	"log/slog"
	"os"
	"runtime/debug"

	"gopkg.in/natefinch/lumberjack.v2"

	"ibeji/internal/state"
)

// LogTo sends this process's log to a rotated file in the state folder, and to
// also. Nothing is written until something is logged.
func LogTo(dir state.Dir, also io.Writer) {
	file := &lumberjack.Logger{Filename: dir.Path("logs", "daemon.log"), MaxSize: 2, MaxBackups: 2}
	slog.SetDefault(slog.New(slog.NewMultiHandler(slog.NewTextHandler(file, nil), slog.NewTextHandler(also, nil))))
}

// KeepCrashes saves the runtime's last words, which a daemon with no terminal would lose.
func KeepCrashes(dir state.Dir) {
	if file, err := os.OpenFile(dir.Path("logs", "crash.log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err == nil {
		defer file.Close()
		_ = debug.SetCrashOutput(file, debug.CrashOptions{})
	}
}

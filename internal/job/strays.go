package job

import (
	"context"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"ibeji/internal/api"
	"ibeji/internal/host"
)

// KillStrays kills the processes that some askers' jobs have left behind, or that have left their job's session.
// Jobs themselves, and their holders, have a gentler end.
func (k *Keeper) KillStrays(ctx context.Context, unwanted func(api.Asker) bool) {
	strays := slices.DeleteFunc(host.Processes(), func(pid int) bool { return !unwanted(k.markOn(pid)) })
	if len(strays) == 0 {
		return
	}
	jobs := k.List(ctx)
	for _, pid := range strays {
		session, _ := unix.Getsid(pid)
		inJob := slices.ContainsFunc(jobs, func(job Record) bool { return job.Running() && job.PID == session })
		if !inJob && !strings.Contains(host.Arguments(pid), "\x00"+HoldCommand+"\x00"+host.Getenv(pid, IDVariable)+"\x00") {
			_ = unix.Kill(pid, unix.SIGKILL)
		}
	}
}

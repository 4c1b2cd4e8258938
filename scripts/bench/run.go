package main

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"

	"ibeji/internal/text"
)

const (
	gibibyte = "head -c 1073741824 /dev/zero"
	counted  = "1073741824\n"
)

func (l *lab) runs(ctx context.Context, want string, command ...string) trial {
	return printing(want, func() *exec.Cmd { return l.client(ctx, "ibeji", append([]string{"run", "--"}, command...)...) })
}

func (l *lab) sshRuns(ctx context.Context, want, command string) trial {
	return printing(want, func() *exec.Cmd { return l.ssh(ctx, command) })
}

// pipeline runs inside the laptop's namespace.
func (l *lab) pipeline(ctx context.Context, want, line string) trial {
	return printing(want, func() *exec.Cmd { return l.laptop.Command(ctx, "sh", "-c", line) })
}

func (l *lab) runLine(command string) string {
	return text.Join([]string{l.laptop.Binary, "run", "--", command})
}

func (l *lab) sshLine(command string) string {
	return "ssh " + text.Join(append(l.sshOptions(), "desktop", command))
}

func runTrue(ctx context.Context, l *lab) (result, error) {
	return l.compare(300, l.runs(ctx, "", "true"), "ssh, ControlMaster", l.sshRuns(ctx, "", "true"))
}

func runWithSlowProfile(ctx context.Context, l *lab) (result, error) {
	profile := "sleep 0.12\nexport FROM_PROFILE=yes\n"
	if err := os.WriteFile(filepath.Join(l.desktop.Home, ".profile"), []byte(profile), 0o600); err != nil {
		return result{}, err
	}
	// Both must really see what the profile sets.
	if _, err := l.compare(1, l.runs(ctx, "yes\n", "printenv FROM_PROFILE"), "", l.sshRuns(ctx, "yes\n", "bash -lc 'printenv FROM_PROFILE'")); err != nil {
		return result{}, err
	}
	return l.compare(40, l.runs(ctx, "", "true"), "ssh `bash -lc`", l.sshRuns(ctx, "", "bash -lc true"))
}

func runBulkOut(ctx context.Context, l *lab) (result, error) {
	return l.compare(5, l.pipeline(ctx, counted, l.runLine(gibibyte)+" | wc -c"), "ssh, ControlMaster", l.pipeline(ctx, counted, l.sshLine(gibibyte)+" | wc -c"))
}

func runBulkIn(ctx context.Context, l *lab) (result, error) {
	return l.compare(5, l.pipeline(ctx, counted, gibibyte+" | "+l.runLine("wc -c")), "ssh, ControlMaster", l.pipeline(ctx, counted, gibibyte+" | "+l.sshLine("wc -c")))
}

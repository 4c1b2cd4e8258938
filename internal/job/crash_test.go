package job

import (
	"os"
	"os/exec"
	"sync"
	"syscall"
	"testing"

	"ibeji/internal/api"
	"ibeji/internal/host"
)

func TestOrphansAreEndedWheneverTheCrashCame(t *testing.T) {
	r := roll(t.TempDir())
	start := func(id string) *exec.Cmd {
		cmd := exec.Command("sh", "-c", "echo; read -r _")
		cmd.Env, cmd.SysProcAttr = []string{IDVariable + "=" + id}, &syscall.SysProcAttr{Setsid: true}
		_, _ = cmd.StdinPipe()
		begun, _ := cmd.StdoutPipe()
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = cmd.Process.Kill(); _ = cmd.Wait() })
		_, _ = begun.Read(make([]byte, 1))
		return cmd
	}
	early, late, ended := api.NewID(), api.NewID(), api.NewID()
	r.enter(early)
	orphans := []*exec.Cmd{start(early), start(late)}
	r.enter(late).withPID(orphans[1].Process.Pid)
	// One has cut itself off from its job, and one has been given the number of a job that is over.
	spared := []*exec.Cmd{start(late), start("other")}
	r.enter(ended).withPID(spared[1].Process.Pid)

	var workers sync.WaitGroup
	r.endOrphans(&workers)
	workers.Wait()
	for i, cmd := range append(orphans, spared...) {
		if alive := len(host.Lineage(cmd.Process.Pid)) > 0; alive != (i >= len(orphans)) {
			t.Errorf("process %d is alive: %v", i, alive)
		}
	}
	if left, _ := os.ReadDir(string(r)); len(left) > 0 {
		t.Errorf("the roll still has %v", left)
	}
}

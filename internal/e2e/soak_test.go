//go:build linux

package e2e

import (
	"cmp"
	"context"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"ibeji/internal/api"
	"ibeji/internal/host"
)

// soakSize picks the size for `make test` or, with SOAK=full, that for `make soak`.
func soakSize[Size any](short, full Size) Size {
	if os.Getenv("SOAK") == "full" {
		return full
	}
	return short
}

// soak is two paired machines in namespaces, whose daemons run as nobody.
type soak struct {
	lan
	t *testing.T
	// machines has the laptop first.
	machines [2]*machine
	seed     uint64
}

// newSoak calls each of prepare with each machine, while that is still root's and outside its namespace.
func newSoak(t *testing.T, prepare ...func(*machine)) *soak {
	t.Helper()
	need(t, "setpriv")
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("SOAK_SEED"), "1"), 10, 64)
	check(t, err)
	s := &soak{lan: newLAN(t), t: t, seed: seed}
	s.machines = [2]*machine{s.laptop, s.desktop}
	for side, m := range s.machines {
		m.Enter = nil
		for _, each := range prepare {
			each(m)
		}
		m.write(".ibeji/config.toml", fmt.Sprintf("name = %q\nnotify = false\n", m.Name))
		m.command("chown", "-R", nobody+":"+nobody, m.path("..")).ok()
		m.Enter = append(s.ends[side].Enter(), "setpriv", "--reuid", nobody, "--regid", nobody, "--clear-groups")
	}
	pairUp(s.laptop.up(), s.desktop.up(), api.BypassMode)
	s.laptop.ibeji("mode", "bypass").ok()
	return s
}

// random gives each purpose its own numbers, so that the order of goroutines changes none of them.
func (s *soak) random(purpose string) *rand.Rand {
	hash := fnv.New64()
	fmt.Fprint(hash, purpose)
	return rand.New(rand.NewPCG(s.seed, hash.Sum64()))
}

// await is eventually, for a condition that can say what is amiss.
func (s *soak) await(what string, amiss func() error) {
	s.t.Helper()
	for giveUp, err := time.Now().Add(patience), amiss(); err != nil; err = amiss() {
		if s.t.Failed() {
			s.t.FailNow()
		} else if time.Now().After(giveUp) {
			s.t.Fatalf("gave up waiting until %s: %v", what, err)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// otherProcesses has the command line of all that runs on a machine besides its daemon.
func (s *soak) otherProcesses(side int) (others []string) {
	listed, err := exec.Command("ip", "netns", "pids", s.ends[side].Namespace).Output()
	check(s.t, err)
	for word := range strings.FieldsSeq(string(listed)) {
		if pid, _ := strconv.Atoi(word); pid != s.machines[side].Process().Pid && pid != os.Getpid() {
			others = append(others, host.Arguments(pid))
		}
	}
	return others
}

// asNobody does work with the machines' user's rights. Goroutines that it starts are still root's.
func asNobody(work func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	// The library's Seteuid would change every thread.
	become := func(user int) {
		const same = ^uintptr(0)
		if _, _, errno := unix.RawSyscall(unix.SYS_SETRESUID, same, uintptr(user), same); errno != 0 {
			panic(errno)
		}
	}
	user, _ := strconv.Atoi(nobody)
	become(user)
	defer become(0)
	return work()
}

// crowd is people at work. The first of them to find a fault fails the test, and stops the others.
type crowd struct {
	t       *testing.T
	ctx     context.Context
	cancel  context.CancelFunc
	working sync.WaitGroup
}

func newCrowd(t *testing.T) *crowd {
	c := &crowd{t: t}
	c.ctx, c.cancel = context.WithCancel(t.Context())
	t.Cleanup(c.working.Wait)
	return c
}

func (c *crowd) do(work func() error) {
	c.working.Go(func() {
		if err := asNobody(work); err != nil {
			c.t.Error(err)
			c.cancel()
		}
	})
}

// repeat takes a step again and again, until the crowd is stopped.
func (c *crowd) repeat(pause time.Duration, step func(context.Context) error) {
	c.do(func() (err error) {
		for ; err == nil && c.ctx.Err() == nil; time.Sleep(pause) {
			err = step(c.ctx)
		}
		return err
	})
}

func (c *crowd) wait() {
	c.t.Helper()
	if c.working.Wait(); c.t.Failed() {
		c.t.FailNow()
	}
}

func (c *crowd) stop() {
	c.t.Helper()
	c.cancel()
	c.wait()
}

// patientClient's calls fail with Deadline if they hang.
func (m *machine) patientClient() api.Client {
	client := m.Client()
	client.Timeout = patience
	return client
}

func (m *machine) barrier(ctx context.Context) error {
	_, err := api.WaitSpace.Call(ctx, m.patientClient(), api.SpaceRequest{Name: "atlas"})
	return err
}

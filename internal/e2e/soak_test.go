//go:build linux

package e2e

import (
	"cmp"
	"context"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"os"
	"runtime"
	"strconv"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"ibeji/internal/api"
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

// barrier is `ibeji space wait`. It fails with Deadline if it hangs.
func (m *machine) barrier(ctx context.Context) error {
	client := m.Client()
	client.Timeout = patience
	_, err := api.WaitSpace.Call(ctx, client, api.SpaceRequest{Name: "atlas"})
	return err
}

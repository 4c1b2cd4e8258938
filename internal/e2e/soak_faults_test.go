//go:build linux

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"ibeji/internal/scratch"
)

// longOutage is enough for both machines to give the link up.
const longOutage = 10 * time.Second

// Several pairs share the kills, since much of each is spent waiting.
func TestSoakKills(t *testing.T) {
	t.Parallel()
	for pair := range soakSize(1, 5) {
		t.Run(fmt.Sprint(pair), func(t *testing.T) {
			s := newSoak(t)
			s.seed += uint64(pair) << 32
			newWorkshop(s).kills()
		})
	}
}

func (w *workshop) kills() {
	rounds, each := soakSize(1, 4), soakSize(20, 50)
	for range rounds {
		w.weather(true, func() (mend func()) {
			for range each {
				w.killOne()
			}
			return func() {}
		})
	}
	w.finish(fmt.Sprint(rounds*each, " kills"))
}

// killOne mostly lets the work get going again first. Otherwise it strikes during the recovery from the last.
func (w *workshop) killOne() {
	m := w.either()
	if w.dice.IntN(4) > 0 {
		w.awaitProgress()
	}
	time.Sleep(w.upTo(80 * time.Millisecond))
	check(w.t, m.Process().Kill())
	if err := m.Stop(); fmt.Sprint(err) != "signal: killed" || strings.Contains(m.Log(), "DATA RACE") {
		w.t.Fatalf("the daemon of %s had a fault of its own, and ended with %v", m.Name, err)
	}
	if w.dice.IntN(10) == 0 {
		starting := m.ibeji("daemon").start()
		time.Sleep(w.upTo(30 * time.Millisecond))
		starting.signal(syscall.SIGKILL)
		starting.exits(128 + int(syscall.SIGKILL))
	}
	m.up()
}

// asRoot is a machine as its administrator uses it.
func (s *soak) asRoot(m *machine) *machine {
	end := s.ends[slices.Index(s.machines[:], m)]
	return &machine{&scratch.Machine{Home: m.Home, Env: m.Env, Enter: end.Enter()}, m.t}
}

func TestSoakPartitions(t *testing.T) {
	w := newWorkshop(newSoak(t))
	w.outages("partitions", func(m *machine) (mend func()) {
		// The machine still sends, and hears nothing.
		w.asRoot(m).firewall("iifname != lo drop")
		return func() { w.asRoot(m).firewall("") }
	})
}

func TestSoakFreezes(t *testing.T) {
	w := newWorkshop(newSoak(t))
	w.outages("freezes", func(m *machine) (mend func()) {
		check(t, m.Process().Signal(syscall.SIGSTOP))
		return func() { check(t, m.Process().Signal(syscall.SIGCONT)) }
	})
}

// outages are by turns long, and of any length up to that.
func (w *workshop) outages(what string, begin func(*machine) (mend func())) {
	rounds := soakSize(1, 16)
	for round := range rounds {
		w.weather(false, func() (mend func()) {
			mend = begin(w.either())
			time.Sleep([]time.Duration{longOutage, w.upTo(longOutage)}[round%2])
			return mend
		})
	}
	w.finish(fmt.Sprint(rounds, " ", what))
}

func TestSoakPacketLoss(t *testing.T) {
	w := newWorkshop(newSoak(t))
	percents := soakSize([]int{10}, []int{1, 2, 5, 10, 15, 20, 30, 40})
	for _, percent := range percents {
		w.weather(false, func() (mend func()) {
			both := func(rules string) { w.asRoot(w.laptop).firewall(rules); w.asRoot(w.desktop).firewall(rules) }
			both(fmt.Sprintf("iifname != lo numgen random mod 100 < %d drop", percent))
			time.Sleep(soakSize(2*time.Second, 15*time.Second))
			return func() { both("") }
		})
	}
	w.finish(fmt.Sprint("loss of ", percents, " percent"))
}

func TestSoakNewAddresses(t *testing.T) {
	w := newWorkshop(newSoak(t))
	rounds := soakSize(1, 12)
	for round := range rounds {
		w.weather(false, func() (mend func()) {
			// When both move, only discovery can help.
			for _, side := range [][]int{{0, 1}, {0}, {1}}[round%3] {
				readdress(t, w.ends[side], fmt.Sprintf("10.77.0.%d/24", 10+2*round+side))
			}
			return func() {}
		})
	}
	w.finish(fmt.Sprint(rounds, " changes of address"))
}

func TestSoakFullDiskUnderSpace(t *testing.T) { soakFullDisk(t, "work") }
func TestSoakFullDiskUnderState(t *testing.T) { soakFullDisk(t, ".ibeji") }

// soakFullDisk fills each machine's disk in turn: of bytes, and half the time of inodes too.
func soakFullDisk(t *testing.T, folder string) {
	rounds := soakSize(1, 12)
	w := newWorkshop(newSoak(t, func(m *machine) {
		m.mount(folder, fmt.Sprintf(`mount -t tmpfs -o size=%dm,nr_inodes=1m,mode=700 none "$1"`, soakSize(64, 256)))
	}))
	for _, l := range w.ledgers {
		l.forgetful = folder == ".ibeji"
	}
	for round := range rounds {
		w.weather(false, func() (mend func()) {
			m, room := w.machines[1-round%2], &w.room[1-round%2]
			room.Lock()
			filler := folder + "/filler"
			m.command("mkdir", filler).ok()
			// A little is left, so that the disk runs out in the middle of something.
			m.sh(fmt.Sprintf("cd %s; cat /dev/zero > bytes; truncate -s -%d bytes", filler, w.dice.IntN(200_000))).exits(0).shows("No space left")
			if round%4 < 2 {
				w.asRoot(m).sh(fmt.Sprintf(`mount -o remount,nr_inodes=$(($(df --output=iused %s | tail -1) + 1000)) %[1]s`, folder)).ok()
				m.sh(fmt.Sprintf("cd %s; seq 5000 | xargs touch 2>&1 | head -1", filler)).exits(0).shows("No space left")
			}
			// The work itself frees some room, by what it deletes.
			failed := w.barriers.failed.Load()
			eventually(t, "a barrier fails", func() bool {
				m.sh("cat /dev/zero >> " + filler + "/bytes").exits(1)
				return w.barriers.failed.Load() > failed
			})
			time.Sleep(soakSize(time.Second, 3*time.Second))
			return func() {
				defer room.Unlock()
				w.asRoot(m).sh(fmt.Sprintf("rm -r %s && mount -o remount,nr_inodes=1m %s", filler, folder)).ok()
			}
		})
	}
	w.finish(fmt.Sprint(rounds, " full disks"))
}

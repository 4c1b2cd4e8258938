//go:build linux

package e2e

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"ibeji/internal/api"
)

// load is how much is under way at once.
type load struct{ commands, connections, files int }

func TestSoakLoad(t *testing.T) {
	s := newSoak(t)
	var port int
	s.inNetwork(1, func() {
		port = serve(t, "127.0.0.1:0", func(conn *net.TCPConn) { _, _ = io.Copy(conn, conn) })
	})
	// One of each starts what a daemon starts on first use, such as its second connection.
	s.carry(load{1, 1, 1}, port, "first")
	// A count taken sooner would hold garbage, behind which a leak could hide.
	time.Sleep(restTime)
	before := [2]census{s.census(0), s.census(1)}

	size, rounds := soakSize(load{20, 50, 500}, load{200, 500, 10_000}), soakSize(1, 3)
	var peak [2]census
	began := time.Now()
	for round := range rounds {
		peak = s.carry(size, port, fmt.Sprint("tree", round))
	}
	t.Logf("%d times %+v, in %.0f s", rounds, size, time.Since(began).Seconds())

	for side, m := range s.machines {
		after := s.census(side)
		for giveUp := time.Now().Add(patience); !after.backTo(before[side]); after = s.census(side) {
			if time.Now().After(giveUp) {
				t.Errorf("%s began with %v, and is left with %v\n%s", m.Name, before[side], after, m.command("ls", "-l", fmt.Sprintf("/proc/%d/fd", m.Process().Pid)).ok())
				// Its goroutines then show in its log.
				t.Cleanup(func() { _ = m.Process().Signal(syscall.SIGQUIT); awaitDeath(t, m.Process().Pid) })
				break
			}
			time.Sleep(censusEvery)
		}
		t.Logf("%s\nbefore: %v\nloaded: %v\nafter:  %v", m.Name, before[side], peak[side], after)
	}
}

// carry opens all the commands and connections, and has each echo data during a first sync.
// It returns a census of when all were open.
func (s *soak) carry(size load, port int, tree string) (loaded [2]census) {
	t, dice := s.t, s.random(tree)
	check(t, asNobody(func() (err error) {
		for i := range size.files {
			folder := s.laptop.path(fmt.Sprint(tree, "/", i/25))
			err = errors.Join(err, os.MkdirAll(folder, 0o755), os.WriteFile(fmt.Sprint(folder, "/", i), []byte(strconv.Itoa(i)+randomBytes(dice.IntN(20_000), byte(i))), 0o644))
		}
		return err
	}))

	echoing, begin := newCrowd(t), make(chan struct{})
	// echo sends what no other stream does. Its writer gives up when the test does.
	echo := func(to io.Writer, end func() error) (sent string) {
		sent = fmt.Sprint(dice.Uint64()) + randomBytes(dice.IntN(200_000), byte(dice.Uint32()))
		echoing.do(func() error {
			select {
			case <-begin:
				_, err := io.WriteString(to, sent)
				return errors.Join(err, end())
			case <-t.Context().Done():
				return nil
			}
		})
		return sent
	}
	commands := map[*process]string{}
	for range size.commands {
		command := s.laptop.run("echo open >&2; exec cat")
		input := command.openInput()
		commands[command.start()] = echo(input, input.Close)
	}
	address := s.laptop.tunnel(port)
	conns := make([]*net.TCPConn, size.connections)
	s.inNetwork(0, func() {
		for i := range conns {
			conns[i] = connect(t, address)
		}
	})
	for _, conn := range conns {
		// One byte there and back shows that it is open all the way.
		check(t, conn.SetDeadline(time.Now().Add(patience)))
		_, writeErr := conn.Write([]byte{0})
		_, readErr := conn.Read([]byte{0})
		check(t, errors.Join(writeErr, readErr, conn.SetDeadline(time.Now().Add(4*patience))))
		sent := echo(conn, conn.CloseWrite)
		echoing.do(func() error {
			defer conn.Close()
			if got, err := io.ReadAll(conn); err != nil || string(got) != sent {
				return fmt.Errorf("a connection echoed %d bytes of %d, and ended with %v", len(got), len(sent), err)
			}
			return nil
		})
	}
	for command := range commands {
		command.shows("open")
	}
	loaded = [2]census{s.census(0), s.census(1)}

	sharing := s.laptop.space("add", tree).start()
	eventually(t, "the first sync has begun", func() bool { return s.desktop.has(tree) || !sharing.running() })
	close(begin)
	for command, sent := range commands {
		command.exits(0).prints(sent)
	}
	echoing.wait()
	sharing.ok()
	s.laptop.command("diff", "-r", tree, s.desktop.path(tree)).ok()
	s.laptop.space("remove", tree).ok()
	s.laptop.ibeji("tunnel", fmt.Sprint("desktop:", port), "--close").ok()
	return loaded
}

// inNetwork has the sockets that open makes belong to a machine.
func (s *soak) inNetwork(side int, open func()) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	outside, err := os.Open("/proc/thread-self/ns/net")
	check(s.t, err)
	defer outside.Close()
	inside, err := os.Open("/run/netns/" + s.ends[side].Namespace)
	check(s.t, err)
	defer inside.Close()
	check(s.t, unix.Setns(int(inside.Fd()), unix.CLONE_NEWNET))
	defer func() { check(s.t, unix.Setns(int(outside.Fd()), unix.CLONE_NEWNET)) }()
	open()
}

// census is what a daemon holds.
type census struct {
	goroutines, descriptors, processes int
	heapMB, residentMB                 float64
}

const (
	// restTime is how long an idle daemon takes to give its memory back.
	restTime = 9 * time.Second
	// censusEvery leaves it idle enough for that.
	censusEvery = 3 * time.Second
)

func (c census) String() string {
	return fmt.Sprintf("%d goroutines, %d descriptors, %d other processes, %.1f MB of heap, %.1f MB resident", c.goroutines, c.descriptors, c.processes, c.heapMB, c.residentMB)
}

// backTo allows for what Go's runtime never frees: threads, and its records of goroutines and descriptors.
func (c census) backTo(start census) bool {
	const heapSlackMB, residentSlackMB = 3, 10
	return c.goroutines <= start.goroutines && c.descriptors <= start.descriptors && c.processes <= start.processes &&
		c.heapMB <= start.heapMB+heapSlackMB && (c.residentMB <= start.residentMB+residentSlackMB || racing())
}

func (s *soak) census(side int) census {
	daemon, err := api.Status.Call(s.t.Context(), s.machines[side].Client(), api.None{})
	check(s.t, err)
	descriptors, listErr := os.ReadDir(fmt.Sprintf("/proc/%d/fd", daemon.PID))
	status, readErr := os.ReadFile(fmt.Sprintf("/proc/%d/status", daemon.PID))
	check(s.t, errors.Join(listErr, readErr))
	residentKB, err := strconv.ParseFloat(string(regexp.MustCompile(`RssAnon:\s*(\d+)`).FindSubmatch(status)[1]), 64)
	check(s.t, err)
	return census{daemon.Goroutines, len(descriptors), len(s.otherProcesses(side)), float64(daemon.HeapBytes) / 1e6, residentKB * 1024 / 1e6}
}

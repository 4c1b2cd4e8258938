package transfer

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"ibeji/internal/nofollow"
)

func random(size int, seed byte) []byte {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(content)
	return content
}

// rig carries a file called "new" into a file called "got", with "old" as its older version.
type rig struct {
	t   rapid.TB
	dir string
	// cutAfter, if set, is how many bytes the link carries.
	cutAfter int64
	// planned has the receiver know the hash beforehand.
	planned bool
	old     func(opens int)
}

func (r rig) write(name string, content []byte) {
	if err := os.WriteFile(filepath.Join(r.dir, name), content, 0o600); err != nil {
		r.t.Fatal(err)
	}
}

type counting struct {
	*io.PipeWriter
	carried *atomic.Int64
	limit   int64
}

func (c counting) Write(data []byte) (int, error) {
	if c.carried.Add(int64(len(data))) > c.limit && c.limit > 0 {
		c.Close()
	}
	return c.PipeWriter.Write(data)
}

// carry returns how many bytes the sender put on the link, and why the file did not arrive.
func (r rig) carry(content []byte) (int64, error) {
	r.write("new", content)
	os.Remove(filepath.Join(r.dir, "got"))
	dir, err := nofollow.Reach(r.dir)
	if err != nil {
		r.t.Fatal(err)
	}
	defer unix.Close(dir)
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	downRead, downWrite := io.Pipe()
	upRead, upWrite := io.Pipe()
	defer downRead.Close()
	defer upRead.Close()

	outgoing := Outgoing{Size: int64(len(content)), Open: func() (*nofollow.File, error) { return nofollow.OpenFile(dir, "new") }}
	opens := 0
	incoming := &Incoming{Name: "got", Size: outgoing.Size, Perm: 0o600, Version: "v", Old: func() (*nofollow.File, error) {
		if opens++; r.old != nil {
			r.old(opens)
		}
		return nofollow.OpenFile(dir, "old")
	}}
	if r.planned {
		incoming.Hash = sha256.Sum256(content)
	} else {
		outgoing.Hashed = func(*nofollow.File, Hash) error { return nil }
	}
	var carried atomic.Int64
	sent := make(chan error, 1)
	go func() {
		sender := NewSender(NewWire[bool](ctx, upRead, counting{downWrite, &carried, r.cutAfter}), new(atomic.Int64))
		sent <- errors.Join(sender.Send(outgoing), sender.Finish())
	}()
	receiver := NewReceiver(NewWire[bool](ctx, downRead, upWrite), dir, new(atomic.Int64))
	if err = errors.Join(receiver.Expect(incoming), receiver.Finish()); err != nil {
		cancel()
	}
	err = errors.Join(err, <-sent, incoming.Err)
	if got, missing := os.ReadFile(filepath.Join(r.dir, "got")); err == nil && !bytes.Equal(got, content) || err != nil && missing == nil {
		r.t.Fatalf("%d bytes are there of %d, after %v", len(got), len(content), err)
	}
	return carried.Load(), err
}

func newRig(t *testing.T) rig {
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	return rig{t: t, dir: dir}
}

func TestDeltaCostsWhatChanged(t *testing.T) {
	r := newRig(t)
	rapid.Check(t, func(t *rapid.T) {
		r.t, r.planned = t, rapid.Bool().Draw(t, "planned")
		old := random(rapid.IntRange(2*LargeFile, 6*LargeFile).Draw(t, "size"), 1)
		r.write("old", old)
		allowed := 2 * finest
		for edit := range rapid.IntRange(0, 4).Draw(t, "edits") {
			at, added := rapid.IntRange(0, len(old)).Draw(t, "at"), rapid.IntRange(0, 20_000).Draw(t, "added")
			old = slices.Replace(old, at, min(len(old), at+rapid.IntRange(0, 20_000).Draw(t, "removed")), random(added, byte(2+edit))...)
			allowed += added + 2*finest
		}
		// Edits that fall together can outlast the search's patience once.
		if carried, err := r.carry(old); err != nil || carried > int64(allowed+patience*finest) {
			t.Fatalf("%d bytes were carried, where %d should do: %v", carried, allowed, err)
		}
	})
}

func TestDeltaOfRepetitiveContent(t *testing.T) {
	r := newRig(t)
	// Every chunk starts alike, and that start is found all over.
	var old []byte
	for i := range 400 {
		old = append(append(old, make([]byte, finest/2-8)...), fmt.Sprintf("%08d", i)...)
	}
	r.write("old", old)
	for _, content := range [][]byte{slices.Insert(slices.Clone(old), 5000, 1, 2, 3), make([]byte, len(old)), old[:LargeFile], nil} {
		if _, err := r.carry(content); err != nil {
			t.Error(err)
		}
	}
}

func TestCutTransferResumes(t *testing.T) {
	for _, planned := range []bool{false, true} {
		r, content := newRig(t), random(8<<20, 1)
		r.planned, r.cutAfter = planned, 6<<20
		if _, err := r.carry(content); err == nil {
			t.Fatal("it arrived through a cut link")
		}
		r.cutAfter = 0
		if carried, err := r.carry(content); err != nil || carried > 3<<20 {
			t.Errorf("the second try carried %d bytes: %v", carried, err)
		}
	}
}

func TestWhatIsHereIsNeverTrusted(t *testing.T) {
	r, content := newRig(t), random(2<<20, 1)
	r.write(PartialName("v"), random(1<<20, 2))
	if _, err := r.carry(content); err != nil {
		t.Errorf("with a wrong beginning: %v", err)
	}
	r.write("old", content)
	r.old = func(opens int) {
		if opens == 2 {
			r.write("old", random(2<<20, 3))
		}
	}
	if carried, err := r.carry(content); err != nil || carried < int64(len(content)) {
		t.Errorf("with an older version that changed, %d bytes were carried: %v", carried, err)
	}
}

func TestWrongContentIsNeverMade(t *testing.T) {
	r := newRig(t)
	dir, _ := nofollow.Reach(r.dir)
	defer unix.Close(dir)
	for name, file := range map[string]*Incoming{"another hash": {Size: 4, Hash: sha256.Sum256([]byte("good"))}, "no hash": {Size: 4}, "too short": {Size: 5, Hash: sha256.Sum256([]byte("evil"))}} {
		file.Name = "got"
		receiver := NewReceiver(Replay([][]byte{[]byte("evil")}), dir, new(atomic.Int64))
		err := errors.Join(receiver.Expect(file), receiver.Finish())
		if made, _ := os.ReadDir(r.dir); err != nil || !errors.Is(file.Err, ErrMismatch) || len(made) > 0 {
			t.Errorf("%s gave %v and %v", name, err, file.Err)
		}
	}
}

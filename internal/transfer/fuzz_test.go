package transfer

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"ibeji/internal/nofollow"
)

// recorded returns the bytes that an end puts on the wire.
func recorded(say func(*Wire[[]string])) []byte {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var stream bytes.Buffer
	x := NewWire[[]string](ctx, new(bytes.Buffer), &stream)
	say(x)
	_ = x.Flush()
	x.Drain()
	return stream.Bytes()
}

// FuzzWire gives the same bytes to a receiver and to a sender, of a small file and of a large
// one that has an older version. A file is made whole or not at all, and a few bytes cost little memory.
func FuzzWire(f *testing.F) {
	old := random(LargeFile+finest, 1)
	contents := map[string][]byte{"small": bytes.Repeat([]byte("compressible "), 400), "large": slices.Insert(slices.Clone(old), 3*finest, 1, 2, 3)}
	r := rig{t: f, dir: f.TempDir()}
	r.write("old", old)
	dir, err := unix.Open(r.dir, unix.O_DIRECTORY, 0)
	if err != nil {
		f.Fatal(err)
	}
	defer unix.Close(dir)
	opener := func(name string) func() (*nofollow.File, error) {
		return func() (*nofollow.File, error) { return nofollow.OpenFile(dir, name) }
	}
	receive := func(x *Wire[[]string]) map[string]*Incoming {
		receiver, files := NewReceiver(x, dir, new(atomic.Int64)), map[string]*Incoming{}
		for name, content := range contents {
			files[name] = &Incoming{Name: name, Size: int64(len(content)), Hash: sha256.Sum256(content), Perm: 0o600, Old: opener("old")}
			_ = receiver.Expect(files[name])
		}
		if err := receiver.Finish(); err != nil {
			return nil
		}
		return files
	}

	chunks := describe(bytes.NewReader(old), int64(len(old)))
	honest := recorded(func(x *Wire[[]string]) {
		e := encoder{to: x, done: new(atomic.Int64)}
		_ = e.finish(nil, e.content(bytes.NewReader(contents["small"]), int64(len(contents["small"])), Want{}))
		_ = e.finish(nil, e.delta(bytes.NewReader(contents["large"]), chunks))
	})
	if files := receive(NewWire[[]string](f.Context(), bytes.NewReader(honest), io.Discard)); files == nil || errors.Join(files["small"].Err, files["large"].Err) != nil {
		f.Fatal("the honest stream was refused")
	}
	f.Add(honest)
	f.Add(recorded(func(x *Wire[[]string]) { _ = (&encoder{to: x}).finish(nil, ErrMismatch); x.Send([]string{"a", "b"}) }))
	f.Add(recorded(func(x *Wire[[]string]) { x.Ask([]Want{{Offset: 100, Chunks: chunks}, {}}); x.Ask(nil) }))

	f.Fuzz(func(t *testing.T, sent []byte) {
		for _, name := range []string{"small", "large", PartialName("")} {
			os.Remove(filepath.Join(r.dir, name))
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		files := receive(NewWire[[]string](t.Context(), bytes.NewReader(sent), io.Discard))
		for name, content := range contents {
			got, err := os.ReadFile(filepath.Join(r.dir, name))
			if err == nil && !bytes.Equal(got, content) || files != nil && (err == nil) != (files[name].Err == nil) {
				t.Errorf("%s has %d bytes of %d: %v", name, len(got), len(content), err)
			}
		}

		var done atomic.Int64
		sender := NewSender(NewWire[[]string](t.Context(), bytes.NewReader(sent), io.Discard), &done)
		_ = errors.Join(sender.Send(Outgoing{Size: int64(len(old)), Open: opener("old")}), sender.Finish())
		if done.Load() < 0 || done.Load() > 2*int64(len(old)) {
			t.Errorf("%d bytes were read for a file of %d, which may be asked for twice", done.Load(), len(old))
		}
		if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 128<<20 {
			t.Errorf("%d bytes cost %d of memory", len(sent), after.TotalAlloc-before.TotalAlloc)
		}
	})
}

package sync

import (
	"context"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"
)

func (r *rig) eachEnd(test func(here, there *end)) {
	test(r.a, r.b)
	test(r.b, r.a)
}

// age waits until what has been written is old enough for a walk to rely on its times.
func (e *end) age(t *testing.T) {
	info, err := os.Stat(e.path("dir"))
	must(t, err)
	eventually(t, "the folder has aged", func() bool { return time.Since(info.ModTime()) > 50*time.Millisecond })
}

func TestWalkSeesChangesInFoldersThatItHasListed(t *testing.T) {
	r := newRig(t, noWatcher)
	r.a.write("dir/kept=1", "dir/name=1")
	r.sync()
	r.eachEnd(func(here, there *end) {
		for i, change := range []func(){
			func() { here.write(fmt.Sprint("dir/kept=", here.side)) },
			func() { must(t, os.Rename(here.path("dir/name"), here.path("dir/other"))) },
			func() { here.write("dir/name=2") },
			func() { here.remove("dir/other") },
		} {
			here.age(t)
			r.sync()
			before, err := os.Stat(here.path("dir"))
			must(t, err)
			change()
			must(t, os.Chtimes(here.path("dir"), before.ModTime(), before.ModTime()))
			want := here.files()
			if must(t, r.barrier(there, false)); fmt.Sprint(there.files()) != fmt.Sprint(want) {
				t.Fatalf("change %d left %v, and not %v", i, there.files(), want)
			}
		}
	})
}

func TestOwnChangesArriveWhateverTheOtherSideHasNotSeen(t *testing.T) {
	r := newRig(t, noWatcher)
	r.a.write("kept=1")
	r.eachEnd(func(here, there *end) {
		r.a.write("dir/deep/old=1")
		r.sync()
		there.remove("dir")
		here.write("dir/deep/new=1")
		must(t, here.session.Barrier(t.Context(), Wait{OwnChanges: true}))
		if there.read("dir/deep/new") != "1" {
			t.Fatalf("it left %v", there.files())
		}
		r.agree("dir/deep/new=1", "kept=1")
		r.a.remove("dir")
		r.sync()
	})
}

func TestNoChangesOfItsOwnNeedNoWordFromTheMaster(t *testing.T) {
	r := newRig(t, noWatcher)
	r.connect()
	for _, content := range []string{"1", "2"} {
		r.b.write("made=" + content)
		if must(t, r.b.session.Barrier(t.Context(), Wait{OwnChanges: true})); r.a.read("made") != content {
			t.Fatalf("the master has %q", r.a.read("made"))
		}
		silence, speak := context.WithTimeout(t.Context(), time.Minute)
		r.a.onSend.Store(new(func(int64) error {
			<-silence.Done()
			return t.Context().Err()
		}))
		err := r.b.session.Barrier(silence, Wait{OwnChanges: true})
		speak()
		must(t, err)
	}
}

func TestRestlessFileHoldsNothingUp(t *testing.T) {
	bothWays(t, func(t *testing.T, r *rig) {
		r.eachEnd(func(here, there *end) {
			r.sync()
			// With a large file among them, changes do not travel with their report.
			here.write("large="+noise(1<<20, byte(here.side)), "restless=0")
			// It changes with every message of either side, and so between any scan and any sending.
			var turn sync.Mutex
			count := 0
			rewrite := func(int64) error {
				turn.Lock()
				defer turn.Unlock()
				count++
				return os.WriteFile(here.path("restless"), fmt.Append(nil, count), 0o644)
			}
			here.onSend.Store(&rewrite)
			there.onSend.Store(&rewrite)
			err := r.barrier(there, false)
			here.onSend.Store(nil)
			there.onSend.Store(nil)
			if _, missing := os.Stat(there.path("restless")); err != nil || missing != nil {
				t.Fatalf("the barrier gave %v, and left %v", err, missing)
			}
			r.sync()
			here.remove("restless")
		})
	})
}

func TestBarrierWaitsForAFolderAboveItsPathWhateverSortsBetween(t *testing.T) {
	b := barrier{open: map[string]bool{"dir/file": true}, progressed: time.Now()}
	for i := range 20 {
		b.open[fmt.Sprint("dir-", i)] = true
	}
	if failure, over := b.review(map[string]string{"dir": "dir cannot be read"}); failure == nil || !over {
		t.Errorf("got %v and %v, though the file has not arrived", failure, over)
	}
}

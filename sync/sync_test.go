package sync

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"ibeji/internal/api"
	"ibeji/sync/folder"
	"ibeji/sync/plan"
	"ibeji/sync/watch"
	"ibeji/sync/watch/hints"
)

// bothWays runs a test with each strategy of the barrier.
func bothWays(t *testing.T, test func(t *testing.T, r *rig)) {
	for name, opener := range map[string]watch.Opener{"cookie": exactWatcher, "hints and a walk": hints.Open} {
		t.Run(name, func(t *testing.T) { test(t, newRig(t, opener)) })
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for giveUp := time.Now().Add(time.Minute); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(giveUp) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func noise(size int, seed byte) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return string(data)
}

func TestBarrierIsNeverStale(t *testing.T) {
	bothWays(t, func(t *testing.T, r *rig) {
		for i := range 200 {
			writer, reader := r.a, r.b
			if i%2 == 1 {
				writer, reader = reader, writer
			}
			value, nested := fmt.Sprintf("%04d", i), fmt.Sprintf("new%d/deep/er/counter", i)
			writer.write("counter="+value, nested+"="+value)
			must(t, r.barrier([]*end{r.a, r.b}[i/2%2], false))
			if reader.read("counter") != value || reader.read(nested) != value {
				t.Fatalf("round %d read %q and %q", i, reader.read("counter"), reader.read(nested))
			}
		}
	})
}

func TestChangesArriveUnasked(t *testing.T) {
	bothWays(t, func(t *testing.T, r *rig) {
		r.a.write("dir/file=1")
		r.sync()
		r.a.write("dir/file=2")
		eventually(t, "b has it", func() bool { return r.b.read("dir/file") == "2" })
		r.b.write("other=3")
		eventually(t, "a has it", func() bool { return r.a.read("other") == "3" })
	})
}

func TestRenamedFoldersStayWatched(t *testing.T) {
	bothWays(t, func(t *testing.T, r *rig) {
		r.a.write("old/sub/file=1")
		r.sync()
		must(t, os.Rename(r.a.path("old"), r.a.path("new")))
		r.a.write("old/sub/file=2")
		r.agree("new/sub/file=1", "old/sub/file=2")
		r.a.write("new/sub/file=3")
		r.agree("new/sub/file=3", "old/sub/file=2")
		r.b.write("old/sub/file=4", "new/sub/more=5")
		r.agree("new/sub/file=3", "new/sub/more=5", "old/sub/file=4")
	})
}

func TestEditThatKeepsSizeAndTime(t *testing.T) {
	bothWays(t, func(t *testing.T, r *rig) {
		r.a.write("file=00000000")
		for i, e := range []*end{r.a, r.b, r.a, r.b} {
			must(t, r.barrier(r.a, true))
			if i >= 2 {
				r.shutDown()
			}
			before, err := os.Stat(e.path("file"))
			must(t, err)
			entry := "file=" + strings.Repeat(fmt.Sprint(i+1), 8)
			e.write(entry)
			must(t, os.Chtimes(e.path("file"), time.Time{}, before.ModTime()))
			r.agree(entry)
		}
	})
}

func TestRepeatedSavesNeverConflict(t *testing.T) {
	bothWays(t, func(t *testing.T, r *rig) {
		r.a.write("file=start", "other=stays")
		for _, e := range []*end{r.a, r.b} {
			r.sync()
			trashed := len(e.trashed())
			for i := range 100 {
				if i%2 == 0 {
					e.write(fmt.Sprint("file.tmp=", i))
					must(t, os.Rename(e.path("file.tmp"), e.path("file")))
				} else {
					must(t, os.Rename(e.path("file"), e.path("file.bak")))
					e.write(fmt.Sprint("file=", i))
					e.remove("file.bak")
				}
				time.Sleep(time.Duration(i%20) * time.Millisecond)
			}
			if r.agree("file=99", "other=stays"); len(e.trashed()) != trashed {
				t.Error("the saving side was written to")
			}
		}
	})
}

func TestBusyLogHoldsNothingUp(t *testing.T) {
	bothWays(t, func(t *testing.T, r *rig) {
		r.a.write("log=" + noise(20<<20, 1))
		log, err := os.OpenFile(r.a.path("log"), os.O_WRONLY|os.O_APPEND, 0)
		must(t, err)
		defer log.Close()
		stop := make(chan struct{})
		var appending sync.WaitGroup
		appending.Go(func() {
			for tick := time.Tick(5 * time.Millisecond); ; {
				select {
				case <-stop:
					return
				case <-tick:
					_, _ = log.WriteString("a line\n")
				}
			}
		})
		for i := range 3 {
			r.a.write(fmt.Sprint("source=", i))
			if err := r.barrier(r.b, false); err != nil || r.b.read("source") != fmt.Sprint(i) {
				t.Errorf("the barrier gave %v", err)
			}
		}
		close(stop)
		appending.Wait()
		r.agree("source=2", "log="+r.a.read("log"))
	})
}

func TestIgnoredIsNotDeleted(t *testing.T) {
	bothWays(t, func(_ *testing.T, r *rig) {
		r.a.write("big.bin=precious")
		r.sync()
		r.a.write(".gitignore=*.bin")
		r.sync()
		r.b.remove("big.bin")
		r.sync()
		r.a.holds("big.bin=precious", ".gitignore=*.bin")
		r.a.remove(".gitignore")
		r.agree("big.bin=precious")

		// Inside a folder too, and an edit meanwhile is no conflict.
		r.a.write("dir/edited=1", "dir/removed=2")
		r.sync()
		r.a.write(".gitignore=dir")
		r.sync()
		r.a.write("dir/edited=3")
		r.b.remove("dir/removed")
		r.a.remove(".gitignore")
		r.agree("big.bin=precious", "dir/edited=3", "dir/removed=2")
	})
}

func TestRulesSettleFirst(t *testing.T) {
	r := newRig(t, exactWatcher)
	r.a.write("keep=1")
	r.sync()
	r.disconnect()
	r.a.write(".gitignore=\ufeffout/\r\n*.log\r\n", ".ibejiignore=\ufeff!wanted.log\r\nkeep-here\r\n", "wanted.log=2", "keep-here=3")
	r.b.write("out/junk=4", "noise.log=5", "cache/CACHEDIR.TAG=", "cache/x=6", "build/source=7", ".main.go.swp=8")
	r.sync()
	for name, want := range map[string]string{"out/junk": "", "noise.log": "", "cache/x": "", ".main.go.swp": "", "build/source": "7"} {
		if r.a.read(name) != want {
			t.Errorf("a has %s as %q", name, r.a.read(name))
		}
	}
	if r.b.read("wanted.log") != "2" || r.b.read("keep-here") != "" {
		t.Errorf("b holds %q", r.b.files())
	}
}

func TestFolderSyncsOnceItsCacheTagIsGone(t *testing.T) {
	bothWays(t, func(_ *testing.T, r *rig) {
		r.a.write("born/CACHEDIR.TAG=", "born/x=1", "turned/y=2")
		r.sync()
		r.a.write("turned/CACHEDIR.TAG=", "turned/z=3")
		r.sync()
		r.b.holds("turned/y=2")
		r.a.remove("born/CACHEDIR.TAG")
		r.a.remove("turned/CACHEDIR.TAG")
		r.agree("born/x=1", "turned/y=2", "turned/z=3")
	})
}

func TestRestoreGivesFoldersTheirModes(t *testing.T) {
	r := newRig(t, exactWatcher)
	r.a.write("kept=1", "open/shut/notes=2")
	r.sync()
	must(t, errors.Join(os.Chmod(r.b.path("open"), 0o755), os.Chmod(r.b.path("open/shut"), 0o700)))
	r.a.remove("open")
	r.agree("kept=1")
	items, err := r.b.folder.Trash().List()
	must(t, err)
	must(t, r.b.folder.Restore(items[0]))
	for name, want := range map[string]os.FileMode{"open": 0o755, "open/shut": 0o700} {
		if info, err := os.Stat(r.b.path(name)); err != nil || info.Mode().Perm() != want {
			t.Errorf("%s came back as %v, %v", name, info.Mode(), err)
		}
	}
	r.agree("kept=1", "open/shut/notes=2")
}

func TestFolderWithIgnoredFilesIsDeletedOnce(t *testing.T) {
	bothWays(t, func(t *testing.T, r *rig) {
		r.a.write("pkg/a.js=1", "other=2")
		r.sync()
		r.b.write("pkg/node_modules/x=3", "pkg/.git/HEAD=4")
		r.a.remove("pkg")
		for range 2 {
			must(t, r.barrier(r.a, true))
			r.b.holds("other=2", "pkg/node_modules/x=3")
			if _, err := os.Lstat(r.a.path("pkg")); err == nil || r.b.read("pkg/.git/HEAD") != "4" || r.a.session.Status().ProblemCount > 0 {
				t.Fatalf("pkg came back, lost its .git, or is a problem: %+v", r.a.session.Status())
			}
			r.shutDown()
		}
	})
}

func TestRulesOutlastTheirFolder(t *testing.T) {
	r := newRig(t, exactWatcher)
	r.a.write("app/.gitignore=.env", "app/code=1", "other=2")
	r.sync()
	r.b.write("app/.env=secret")
	r.sync()
	must(t, os.Rename(r.a.path("app"), r.a.path("lib")))
	r.sync()
	r.sync()
	r.a.holds("lib/.gitignore=.env", "lib/code=1", "other=2")
	r.b.remove("app/.env")
	r.agree("lib/.gitignore=.env", "lib/code=1", "other=2")
}

func TestRulesDeepInAReplacedFolderHoldToTheEnd(t *testing.T) {
	r := newRig(t, exactWatcher)
	r.a.write("lib/sub/.gitignore=out", "other=")
	r.sync()
	r.b.write("lib/sub/out=built")
	r.sync()
	r.disconnect()
	r.a.remove("lib")
	r.a.write("lib=file")
	if r.agree("lib=file", "other="); !slices.Contains(r.b.trashed(), "built") {
		t.Error("the ignored file is not in the trash")
	}
}

func TestRepositoryIsNeverReplaced(t *testing.T) {
	r := newRig(t, exactWatcher)
	r.a.write("inner/.git/HEAD=history", "inner/code=1", "other=2")
	r.sync()
	r.b.remove("inner")
	r.b.write("inner=a file")
	if err := r.barrier(r.a, false); !api.Is(err, api.NotSynced) || r.a.read("inner/.git/HEAD") != "history" {
		t.Errorf("the barrier gave %v", err)
	}
}

func TestHardLinks(t *testing.T) {
	bothWays(t, func(t *testing.T, r *rig) {
		r.a.write("one=1", "dir/other=")
		r.sync()
		must(t, os.Link(r.a.path("one"), r.a.path("dir/two")))
		r.sync()
		r.a.write("one=2")
		r.agree("one=2", "dir/two=2", "dir/other=")
	})
}

func TestEmptiedButForIgnoredFiles(t *testing.T) {
	r := newRig(t, exactWatcher)
	r.b.write("one=1", "two=2", "node_modules/x=")
	must(t, r.barrier(r.a, true))
	r.disconnect()
	r.b.remove("one")
	r.b.remove("two")
	failure := r.barrier(r.a, false)
	if r.disconnect(); failure == nil || !api.Is(r.errs[1], api.Halted) {
		t.Errorf("the replica ended with %v", r.errs[1])
	}
	r.a.holds("one=1", "two=2")
}

func TestSaveDuringATransferSurvives(t *testing.T) {
	bothWays(t, func(t *testing.T, r *rig) {
		r.a.write("doomed=1", "other=2")
		r.sync()
		save := sync.OnceValue(func() error {
			return errors.Join(os.WriteFile(r.b.path("big"), []byte("mine"), 0o644), os.WriteFile(r.b.path("doomed"), []byte("edited"), 0o644))
		})
		r.a.onSend.Store(new(func(total int64) error {
			if total > 10<<20 {
				return save()
			}
			return nil
		}))
		r.disconnect()
		big := noise(50<<20, 2)
		r.a.write("big=" + big)
		r.a.remove("doomed")
		r.sync()
		r.agree("big="+big, "big.conflict-from-b=mine", "doomed=edited", "other=2")
		if got := r.a.folder.Conflicts(); !slices.Equal(got, []string{"big.conflict-from-b"}) {
			t.Errorf("the conflicts are %q", got)
		}
	})
}

func TestConflictCopiesNeverOverwriteEachOther(t *testing.T) {
	r := newRig(t, exactWatcher)
	for i := range 2 {
		r.disconnect()
		r.a.write(fmt.Sprint("main.go=a", i))
		r.b.write(fmt.Sprint("main.go=b", i))
		r.sync()
	}
	r.agree("main.go=a1", "main.conflict-from-b.go=b0", "main.conflict-from-b-2.go=b1")
}

func TestDeletingAFoldersConflictCopyResolvesIt(t *testing.T) {
	for _, deleted := range []string{"pkg/lib.conflict-from-b", "pkg"} {
		r := newRig(t, exactWatcher)
		r.a.write("pkg/lib=file", "other=")
		r.b.write("pkg/lib/m.py=", "pkg/lib/sub/.gitignore=out", "pkg/lib/sub/out=built", "pkg/lib/.git/HEAD=")
		r.sync()
		r.a.remove(deleted)
		if err := r.barrier(r.a, false); !strings.Contains(fmt.Sprint(err), ".git on b") {
			t.Fatalf("with a repository in the copy, the barrier gave %v", err)
		}
		r.b.remove("pkg/lib.conflict-from-b/.git")
		if r.sync(); len(r.b.folder.Conflicts()) > 0 || !slices.Contains(r.b.trashed(), "built") {
			t.Errorf("without %s, b holds %q", deleted, r.b.files())
		}
		r.b.holds(r.a.files()...)
	}
}

func TestModesAndTimes(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o022))
	r := newRig(t, exactWatcher)
	r.a.write("script=1", "secret=2", "large="+noise(1<<20, 3))
	modes := func(e *end) (found string) {
		for _, name := range []string{"script", "secret", "large"} {
			info, err := os.Stat(e.path(name))
			must(t, err)
			found += fmt.Sprintf("%o ", info.Mode())
		}
		return found
	}
	must(t, os.Chmod(r.a.path("script"), 0o755))
	must(t, os.Chmod(r.a.path("secret"), 0o600))
	must(t, os.Chtimes(r.a.path("script"), time.Time{}, time.Unix(2000, 0)))
	must(t, os.Chtimes(r.a.path("secret"), time.Time{}, time.Unix(1000, 0)))
	began := time.Now()
	r.sync()
	newer, _ := os.Stat(r.b.path("script"))
	older, _ := os.Stat(r.b.path("secret"))
	if older.ModTime().Before(began) || !newer.ModTime().After(older.ModTime()) {
		t.Errorf("they arrived as of %v and %v", older.ModTime(), newer.ModTime())
	}
	r.b.write("script=3", "secret=4")
	if r.sync(); modes(r.a) != "755 600 644 " || modes(r.b) != modes(r.a) {
		t.Errorf("the modes are %s and %s", modes(r.a), modes(r.b))
	}
	must(t, os.Chmod(r.a.path("script"), 0o644))
	must(t, os.Chmod(r.a.path("secret"), 0o700))
	if r.sync(); modes(r.b) != "644 700 644 " {
		t.Errorf("the modes are %s", modes(r.b))
	}
}

func TestEditOfTheOnlyRuleFileKeepsItsMode(t *testing.T) {
	r := newRig(t, exactWatcher)
	r.a.write(".gitignore=one")
	r.sync()
	must(t, os.Chmod(r.b.path(".gitignore"), 0o600))
	r.sync()
	r.a.write(".gitignore=other")
	r.agree(".gitignore=other")
	if info, _ := os.Stat(r.b.path(".gitignore")); info.Mode() != 0o600 {
		t.Errorf("its mode is %o", info.Mode())
	}
}

func TestNamesKeepTheirBytes(t *testing.T) {
	r := newRig(t, exactWatcher)
	const decomposed, composed = "cafe\u0301", "caf\u00e9"
	r.a.write(decomposed + "=1")
	r.sync()
	r.b.write(decomposed + "=2")
	r.agree(decomposed + "=2")
	if _, folds := os.Lstat(r.a.path(composed)); folds == nil {
		t.Skip("this test needs a disk that tells the two spellings apart")
	}
	r.a.write(decomposed+"=3", composed+"=4", "line\nbreak=5")
	r.agree(decomposed+"=3", composed+"=4", "line\nbreak=5")
}

func TestCostFollowsTheChange(t *testing.T) {
	r := newRig(t, exactWatcher)
	content := noise(16<<20, 4)
	for _, e := range []*end{r.a, r.b} {
		costs := func(what string, limit int64, change func(), want string) {
			t.Helper()
			r.disconnect()
			before := e.sent.Load()
			change()
			if r.agree(want); e.sent.Load()-before > limit {
				t.Errorf("%s took %d bytes", what, e.sent.Load()-before)
			}
		}
		other := map[*end]*end{r.a: r.b, r.b: r.a}[e]
		costs("text", 1<<20, func() { e.write("dir/file=" + strings.Repeat("some text\n", 200_000)) }, "dir/file="+strings.Repeat("some text\n", 200_000))

		r.disconnect()
		e.write("dir/file=" + content)
		limit := e.sent.Load() + 12<<20
		e.onSend.Store(new(func(total int64) error {
			if total > limit {
				r.cut()
				return io.ErrClosedPipe
			}
			return nil
		}))
		if r.barrier(r.a, false) == nil || len(other.read("dir/file")) != 2_000_000 {
			t.Fatal("the transfer was not cut, or half a file was installed")
		}
		e.onSend.Store(nil)
		costs("the rest of a cut transfer", 10<<20, func() {}, "dir/file="+content)

		inserted := content[:5_000_001] + "inserted" + content[5_000_001:]
		costs("an insertion", 300<<10, func() { e.write("dir/file=" + inserted) }, "dir/file="+inserted)
		costs("a rename", 10<<10, func() { must(t, os.Rename(e.path("dir"), e.path("moved"))) }, "moved/file="+inserted)
		e.remove("moved")
	}
}

func TestFirstSyncCountsFilesAsTheyArrive(t *testing.T) {
	r := newRig(t, exactWatcher)
	r.a.write("one=1", "dir/two=22", "large="+noise(1<<20, 1))
	// The first write is made once all is staged, and before any of it is in the index.
	var arrived, held folder.Census
	look := sync.OnceFunc(func() { arrived, held = r.b.folder.Progress().Arrived, r.b.folder.Census() })
	r.b.point = func(point folder.Point) {
		if point.Wrote != "" {
			look()
		}
	}
	r.sync()
	r.disconnect()
	want := folder.Census{Files: 3, Bytes: 1<<20 + 3}
	if arrived != want || held != (folder.Census{}) {
		t.Errorf("on the way, %+v had arrived and %+v was held", arrived, held)
	}
	if progress, held := r.b.folder.Progress(), r.b.folder.Census(); progress != (folder.Progress{}) || held != want {
		t.Errorf("afterwards, the progress is %+v and %+v is held", progress, held)
	}
}

func TestMirror(t *testing.T) {
	r := newRig(t, exactWatcher)
	r.mirror = true
	r.a.write("edited=1", "deleted=2", "dir/gone=3")
	r.sync()
	r.b.write("edited=mine", "own=4", "dir/own=5")
	r.b.remove("deleted")
	r.a.remove("dir")
	r.sync()
	r.a.holds("edited=1", "deleted=2")
	r.b.holds("edited=1", "deleted=2", "own=4", "dir/own=5")
	if items, _ := r.b.folder.Trash().List(); !slices.Contains(r.b.trashed(), "mine") || len(items) != 2 || items[0].Unshared == items[1].Unshared {
		t.Errorf("the trash holds %+v", items)
	}
}

func TestLostRecordsNeverDelete(t *testing.T) {
	for _, side := range []int{0, 1} {
		r := newRig(t, exactWatcher)
		r.a.write("one=1", "two=2", "three=3")
		must(t, r.barrier(r.a, true))
		r.shutDown()
		must(t, os.RemoveAll([]*end{r.a, r.b}[side].state))
		r.a.remove("one")
		r.b.remove("two")
		r.agree("one=1", "two=2", "three=3")
	}
}

func TestLapseOfOwnRulesExposesNoSecret(t *testing.T) {
	const rules = ".gitignore=.env\nprivate/\n"
	for name, lapse := range map[string]func(*end){
		"removed": func(e *end) { e.remove(".gitignore") },
		"emptied": func(e *end) { e.write(".gitignore=") },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, exactWatcher)
			r.a.denied.Store(api.CanPrivate, true)
			r.a.write(rules, "other=", ".env=secret", "private/tls.pem=secret")
			r.sync()
			lapse(r.a)
			r.sync()
			r.a.write(rules)
			r.sync()
			if held := fmt.Sprint(r.b.files()); strings.Contains(held, "secret") || r.a.session.Status().ProblemCount != 0 {
				t.Errorf("b holds %s, with %+v", held, r.a.session.Status())
			}
		})
	}
}

func TestLinkedRulesAreNotPassedOver(t *testing.T) {
	r := newRig(t, exactWatcher)
	r.a.write("app/.dockerignore=.env", "app/.env=secret")
	must(t, os.Symlink(".dockerignore", r.a.path("app/.ibejiignore")))
	if err := r.barrier(r.a, false); !strings.Contains(fmt.Sprint(err), ".ibejiignore: it is a symlink") {
		t.Errorf("the barrier gave %v", err)
	}
	r.b.holds()
	r.a.write("copy=.env")
	must(t, os.Rename(r.a.path("copy"), r.a.path("app/.ibejiignore")))
	r.sync()
	r.b.holds("app/.dockerignore=.env", "app/.ibejiignore=.env")
}

func TestRulesThatGoUnwatchedExposeNoSecret(t *testing.T) {
	for rules, gone := range map[string]string{".gitignore=.env": ".gitignore", ".gitignore=*": ".gitignore", ".ibejiignore=.env": ".ibejiignore", ".git/info/exclude=.env": ".git"} {
		for _, stop := range []func(*rig){(*rig).disconnect, (*rig).shutDown} {
			r := newRig(t, exactWatcher)
			r.a.denied.Store(api.CanPrivate, true)
			r.a.write("app/"+rules, "app/.env=secret")
			must(t, r.barrier(r.a, true))
			stop(r)
			r.a.remove("app/" + gone)
			r.sync()
			r.b.holds()
		}
	}
}

func TestTwinsRulesExposeNoSecret(t *testing.T) {
	for name, change := range map[string]func(*end){
		"removed":   func(e *end) { e.remove(".gitignore") },
		"rewritten": func(e *end) { e.write(".gitignore=") },
		"negated":   func(e *end) { e.write(".ibejiignore=!.env\n!private/\n!*.pem\n") },
	} {
		// Without a durable barrier, the restart comes before the index is stored.
		for _, durable := range []bool{true, false} {
			t.Run(fmt.Sprint(name, " durable ", durable), func(t *testing.T) {
				r := newRig(t, exactWatcher)
				r.b.denied.Store(api.CanPrivate, true)
				r.a.write(".gitignore=.env\nprivate/\n", "other=")
				r.sync()
				r.b.write(".env=secret", "private/tls.pem=secret", "private/notes=plain")
				r.sync()
				change(r.a)
				for range 2 {
					must(t, r.barrier(r.a, durable))
					if held := fmt.Sprint(r.a.files()); strings.Contains(held, "secret") || !strings.Contains(held, "plain") || r.a.session.Status().ProblemCount != 2 {
						t.Fatalf("a holds %s, with %+v", held, r.a.session.Status())
					}
					r.shutDown()
					r.b.remove(".env")
					r.sync()
					r.b.write(".env=secret")
				}
				r.b.write(".ibejiignore=!.env\n")
				if r.sync(); r.a.read(".env") != "secret" {
					t.Error("the person's own rule did not share it")
				}
			})
		}
	}
}

func TestWhatOneSideIgnoresIsOfferedOnce(t *testing.T) {
	for _, side := range []plan.Side{plan.Master, plan.Replica} {
		r := newRig(t, noWatcher)
		ignoring, other := r.a, r.b
		if side == plan.Replica {
			ignoring, other = r.b, r.a
		}
		ignoring.write(".git/info/exclude=out/\n*.o\n")
		r.sync()
		other.write("out/bulk="+noise(100<<10, 1), "lib/bulk.o="+noise(100<<10, 2), "main.o=1", "old/x.o=1")
		r.sync()
		before := other.sent.Load()
		r.sync()
		r.sync()
		if sent := other.sent.Load() - before; sent > 10<<10 {
			t.Errorf("with no change, side %d was sent %d bytes", side, sent)
		}

		// A refusal lasts no longer than what was refused, or than the rule.
		other.remove("lib")
		other.remove("out")
		other.write("out=a file")
		r.sync()
		if ignoring.holds("out=a file"); snapshot(ignoring.root)["lib"] != "" {
			t.Error("a deleted folder stays")
		}
		r.disconnect()
		other.remove("old")
		if r.sync(); snapshot(ignoring.root)["old"] != "" {
			t.Error("a folder that was deleted between sessions stays")
		}
		ignoring.write(".git/info/exclude=")
		r.agree("out=a file", "main.o=1")
	}
}

func TestFolderMovedAwayDuringATransferIsLeftAlone(t *testing.T) {
	r := newRig(t, exactWatcher)
	old, edited, away := noise(1<<20, 1), noise(16<<20, 2), r.b.root+"-away"
	r.a.write("dir/large="+old, "other=1")
	r.sync()
	r.disconnect()
	r.a.write("dir/large=" + edited)
	midway := r.a.sent.Load() + 12<<20
	move := sync.OnceValue(func() error { return os.Rename(r.b.path("dir"), away) })
	r.a.onSend.Store(new(func(total int64) error {
		if total > midway {
			return move()
		}
		return nil
	}))
	if r.sync(); snapshot(away)["large"] != old {
		t.Error("sync wrote outside the space")
	}
	r.agree("dir/large="+edited, "other=1")
}

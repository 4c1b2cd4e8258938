package sync

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"ibeji/internal/api"
	"ibeji/sync/folder"
)

// A journal that has lost its end still reads, as after a crash. Its base is then an
// older one, by which a file that has come back would look deleted on the other side.
func TestJournalCutShortNeverDeletes(t *testing.T) {
	for _, side := range []int{0, 1} {
		for _, returnsTo := range []int{0, 1} {
			r := newRig(t, exactWatcher)
			ends := []*end{r.a, r.b}
			path := filepath.Join(ends[side].state, "journal")
			r.a.write("back=1", "kept=2", "other=3")
			must(t, r.barrier(r.a, true))
			earlier, err := os.ReadFile(path)
			must(t, err)
			r.shutDown()
			r.a.remove("back")
			r.b.remove("back")
			must(t, r.barrier(r.a, true))
			// A second settlement begins only once the replica has stored the first.
			must(t, r.barrier(r.a, true))
			r.shutDown()

			must(t, os.Truncate(path, int64(len(bytes.TrimRight(earlier, "\x00"))+20)))
			ends[returnsTo].write("back=1")
			r.agree("back=1", "kept=2", "other=3")

			// From then on there is a base again.
			must(t, r.barrier(r.a, true))
			r.shutDown()
			r.b.remove("back")
			r.agree("kept=2", "other=3")
		}
	}
}

func TestUnreadableJournalIsLeftAlone(t *testing.T) {
	r := newRig(t, exactWatcher)
	r.a.write("one=1")
	must(t, r.barrier(r.a, true))
	r.shutDown()
	path := filepath.Join(r.a.state, "journal")
	good, err := os.ReadFile(path)
	must(t, err)
	for bad, want := range map[string]string{"": "damaged", string(good[:10]): "damaged", string(good[:100]): "damaged", strings.Replace(string(good), "journal 1", "journal 99", 1): "format 99"} {
		must(t, os.WriteFile(path, []byte(bad), 0o600))
		_, err := folder.Open(folder.Options{Root: r.a.root, State: r.a.state, Watch: noWatcher})
		if now, _ := os.ReadFile(path); !api.Is(err, api.BadState) || !strings.Contains(err.Error(), want) || string(now) != bad {
			t.Errorf("%.30q gave %v, and became %.30q", bad, err, now)
		}
	}
}

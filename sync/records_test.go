package sync

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"ibeji/internal/api"
	"ibeji/sync/folder"
)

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

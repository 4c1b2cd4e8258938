package trash

import (
	"os"
	"slices"
	"testing"
	"time"
)

func TestEvictions(t *testing.T) {
	now := time.Now()
	item := func(path string, age time.Duration, size int64, unshared bool) Item {
		return Item{Path: path, Time: now.Add(-age), Size: size, Unshared: unshared}
	}
	items := []Item{
		item("log", time.Minute, MaxBytes/2, false), item("log", time.Hour, MaxBytes/4, false), item("log", 2*time.Hour, MaxBytes/2, false),
		item("source", 2*SafeAge, 10, false), item("stale", MaxAge+time.Hour, 10, false), item("only", 2*MaxAge, 2*MaxBytes, true),
	}
	if got := evictions(items, now); !slices.Equal(got, []Item{items[4], items[2]}) {
		t.Errorf("evicted %+v", got)
	}
	if got := evictions([]Item{item("huge", time.Hour, 2*MaxBytes, false)}, now); len(got) > 0 {
		t.Error("a path's last version went within a day")
	}
}

func TestPruneThinsEachPath(t *testing.T) {
	trash, now := Trash(t.TempDir()), time.Now()
	for i := range MaxVersions + 5 {
		slot, err := trash.Slot(Item{Time: now.Add(-time.Duration(i) * time.Second), Path: "deep/er/file"}, t.TempDir())
		if err != nil || os.WriteFile(slot, make([]byte, i), 0o600) != nil {
			t.Fatal(err)
		}
	}
	err := trash.Prune(now)
	items, _ := trash.List()
	batches, _ := os.ReadDir(string(trash))
	if err != nil || len(items) != MaxVersions || len(batches) != MaxVersions || items[0].Size != 0 || items[0].Path != "deep/er/file" {
		t.Errorf("%d items are left in %d folders: %v", len(items), len(batches), err)
	}
}

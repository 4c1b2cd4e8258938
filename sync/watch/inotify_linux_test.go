package watch

import (
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func TestNetworkDiskMountedLaterIsNotTrusted(t *testing.T) {
	top := t.TempDir()
	var disk unix.Statfs_t
	if err := unix.Statfs(top, &disk); err != nil {
		t.Fatal(err)
	}
	defer func(usual []uint32) { changedElsewhere = usual }(changedElsewhere)
	changedElsewhere = []uint32{uint32(disk.Type)}

	root := filepath.Join(top, "root")
	w := New(Inotify, root, filepath.Join(top, "cookies"))
	defer w.Close()
	w.Take(false)
	if err := unix.Mkdir(root, 0o700); err != nil {
		t.Fatal(err)
	}
	if w.Add("", 1, true); w.Trouble() == nil || !w.Take(true)[""] {
		t.Error("a barrier would go by inotify")
	}
}

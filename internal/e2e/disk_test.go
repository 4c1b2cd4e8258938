package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"testing"

	"ibeji/internal/api"
)

// mount runs a script that mounts something on the folder "$1" of the machine.
func (m *machine) mount(folder, script string) {
	m.t.Helper()
	if runtime.GOOS != "linux" || os.Geteuid() != 0 {
		lacking(m.t, "root on Linux, to mount a disk")
	}
	check(m.t, os.MkdirAll(m.path(folder), 0o700))
	if output, err := m.Command(context.Background(), "sh", "-ec", script, "sh", m.path(folder)).CombinedOutput(); err != nil {
		lacking(m.t, fmt.Sprintf("to mount a disk (%s)", output))
	}
	m.t.Cleanup(func() {
		_ = m.Stop()
		_ = exec.Command("umount", "-l", m.path(folder)).Run()
	})
}

func TestDiskThatFoldsCase(t *testing.T) {
	need(t, "mkfs.exfat", "mount.exfat-fuse", "losetup")
	laptop, desktop := twins(t, api.BypassMode)
	// The loop device is let go of at once, and so goes when the disk is unmounted.
	desktop.mount("disk", `truncate -s 32M image; mkfs.exfat image; loop=$(losetup --find --show image); trap 'losetup -d $loop' EXIT; mount.exfat-fuse $loop "$1"`)
	listing := func(m *machine, folder string) string { return m.command("ls", "-A", folder).ok() }
	laptop.write("atlas/Readme.md", "text")
	check(t, os.Chmod(laptop.path("atlas/Readme.md"), 0o644))
	laptop.space("add", "atlas", "desktop:disk/atlas").ok()

	check(t, os.Rename(laptop.path("atlas/Readme.md"), laptop.path("atlas/README.md")))
	if laptop.wait().ok(); listing(desktop, "disk/atlas") != "README.md\n" {
		t.Fatalf("the replica holds %q", listing(desktop, "disk/atlas"))
	}
	desktop.write("disk/atlas/README.md", "edited")
	check(t, os.Rename(desktop.path("disk/atlas/README.md"), desktop.path("disk/atlas/readme.md")))
	laptop.wait().ok()
	if info, err := os.Stat(laptop.path("atlas/readme.md")); err != nil || info.Mode()&0o111 != 0 || listing(laptop, "atlas") != "readme.md\n" {
		t.Fatalf("the master holds %q, or the disk's modes spread", listing(laptop, "atlas"))
	}

	for _, twin := range [][2]string{{"Lib", "lib"}, {"lib", "Lib"}} {
		laptop.write("atlas/Lib/x", "Lib")
		laptop.write("atlas/lib/x", "lib")
		laptop.write("atlas/other", twin[0])
		laptop.wait().fails(api.NotSynced).shows("cannot tell its name from another")
		desktop.holds("disk/atlas/other", twin[0])
		laptop.holds("atlas/Lib/x", "Lib")
		laptop.holds("atlas/lib/x", "lib")
		check(t, os.RemoveAll(laptop.path("atlas/"+twin[0])))
		laptop.wait().ok()
		laptop.holds("atlas/"+twin[1]+"/x", twin[1])
		desktop.holds("disk/atlas/lib/x", twin[1])
	}
}

func TestFullDisk(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	desktop.mount("disk", `mount -t tmpfs -o size=48m none "$1"`)
	old, updated := randomBytes(20<<20, 6), randomBytes(20<<20, 7)
	laptop.write("atlas/big", old)
	laptop.write("atlas/small", "1")
	laptop.space("add", "atlas", "desktop:disk/atlas").ok()

	desktop.write("disk/filler", old)
	check(t, os.Rename(laptop.write("updated", updated), laptop.path("atlas/big")))
	laptop.write("atlas/small", "2")
	laptop.wait().fails(api.NotSynced).shows("big on desktop: no space left")
	desktop.holds("disk/atlas/small", "2")
	eventually(t, "no part of the new file is in sight", func() bool { return desktop.count("disk/atlas") == 2 })
	desktop.holds("disk/atlas/big", old)
	check(t, os.Remove(desktop.path("disk/filler")))
	eventually(t, "sync recovers alone", func() bool { return desktop.read("disk/atlas/big") == updated })
	laptop.holds("atlas/big", updated)
}

func TestFullStateFolder(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode, func(m *machine) { m.mount(".ibeji/spaces", `mount -t tmpfs -o size=4m none "$1"`) })
	laptop.share(3)
	desktop.sh("cat /dev/zero > .ibeji/spaces/filler").exits(1)
	laptop.write("atlas/file0", "new")
	check(t, os.Remove(laptop.path("atlas/file1")))
	laptop.wait().fails(api.NotSynced).shows("no space left")
	desktop.holds("atlas/file0", "0")
	desktop.holds("atlas/file1", "1")
	check(t, os.Remove(desktop.path(".ibeji/spaces/filler")))
	eventually(t, "sync recovers alone", func() bool { return desktop.read("atlas/file0") == "new" && !desktop.has("atlas/file1") })
}

func TestRunningOutOfWatches(t *testing.T) {
	need(t, "unshare")
	laptop, desktop := twins(t, api.BypassMode, func(m *machine) {
		if m.LimitWatches(50) != nil {
			lacking(t, "user namespaces, to limit inotify")
		}
	})
	for i := range 2000 {
		check(t, os.MkdirAll(desktop.path(fmt.Sprint("atlas/node_modules/", i)), 0o755))
	}
	desktop.write("atlas/dir0/file", "")
	laptop.space("add", "desktop:atlas").ok()
	if notes := list[api.Space](desktop, "space", "list")[0].Notes; len(notes) > 0 {
		t.Fatalf("ignored folders took watches: %q", notes)
	}

	for i := range 200 {
		desktop.write(fmt.Sprintf("atlas/dir%d/deep/file", i), "")
	}
	for i := range 20 {
		desktop.write("atlas/dir199/deep/file", fmt.Sprint(i))
		laptop.wait().ok()
		laptop.holds("atlas/dir199/deep/file", fmt.Sprint(i))
	}
	desktop.space("list").shows("polling, since inotify is out of watches")
	desktop.write("atlas/dir150/deep/file", "unasked")
	eventually(t, "polling finds it", func() bool { return laptop.read("atlas/dir150/deep/file") == "unasked" })
}

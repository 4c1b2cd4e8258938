package place

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func scratchMap(t *testing.T) (*Map, string) {
	root, _ := filepath.EvalSymlinks(t.TempDir())
	for _, dir := range []string{"home/code/.git/modules/sub", "home/code/.env.d", "home/venv/.env", "home/.ssh", "home/kept/state", "data/space", "data/other"} {
		if err := os.MkdirAll(filepath.Join(root, dir), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	for link, target := range map[string]string{
		"home/code/keys": "../.ssh", "home/code/out": "../../data/other", "home/code/dangling": "nowhere", "home/code/loop": "loop",
		"home/.ibeji": "kept/state", "home/.shortcut": "code", "alias": "home", "home/code/innocent": "a.pem",
	} {
		if err := os.Symlink(target, filepath.Join(root, link)); err != nil {
			t.Fatal(err)
		}
	}
	_ = os.WriteFile(filepath.Join(root, "home/code/a.pem"), nil, 0o600)
	return &Map{Home: root + "/alias", State: root + "/alias/.ibeji", Spaces: func() []string { return []string{root + "/data/space"} }}, root
}

func TestClasses(t *testing.T) {
	m, root := scratchMap(t)
	for class, paths := range map[Class][]string{
		Open: {
			"~", "code", "~/code/new.go", "code/.gitignore", "code/.env.example", "code/id_ed25519.pub", "code/.git/HEAD", "code/.git/refs/heads/config-fix", "code/config", "venv/.env", "code/Library",
			".shortcut/x", "code/dangling", "code/loop", "code/a.pem/x", root + "/home/code", root + "/data/space/x", ".ssh/../code",
		},
		Private: {
			".ssh", ".bashrc", "...", "Library/x", "LIBRARY", "snap", "\u017fnap", "\u200c.ssh/x", "code/.env", "code/.ENV.local", "code/.env.", "code/x.\u212aey",
			"code/.git/config", "code/.GIT/Config", "code/.git/modules/sub/config", "code/keys/id", "code/out/x", "code/innocent", "code/../.ssh", "..", "/", "/etc/passwd",
			root + "/data", root + "/data/space/.env", root + "/data/space/../other", "code/.ibeji-staging-1/new/x",
		},
		Forbidden: {".ibeji", ".ibeji/id_ed25519", "kept/state", "kept/state/new/deep", "code/keys/../.ibeji/x"},
	} {
		for _, path := range paths {
			if got := m.Find(path); got.Class != class {
				t.Errorf("%q is %s, of class %d and not %d", path, got.Path, got.Class, class)
			}
		}
	}
	if link, _ := m.Entry(".ibeji"); link.Class != Forbidden || !m.Find("kept").HoldsState() || m.Find("code").HoldsState() {
		t.Error("the state could be moved")
	}
	for path, allowed := range map[string]bool{"code": true, "~": false, ".ssh": false, "code/.git": false, "code/.git/modules": false} {
		if (m.Find(path).ForRule() != "") != allowed {
			t.Errorf("a rule for %s: wanted %t", path, allowed)
		}
	}
}

func TestDotsAfterASymlinkLeadAboveItsTarget(t *testing.T) {
	m, root := scratchMap(t)
	for path, want := range map[string]string{
		"code/out/../space/x": "/data/space/x", "~/.shortcut/keys/..": "/home", root + "/home/code/out/../x": "/data/x", "code/out/../../home/x": "/home/x",
		// An error would tell whether a private folder is there.
		".missing/../code": "/home/code",
	} {
		if got := m.Find(path); got.Path != root+want || got.Err != nil {
			t.Errorf("%s leads to %s: %v", path, got.Path, got.Err)
		}
	}
}

func TestWhatIsOpenedIsWhatWasJudged(t *testing.T) {
	m, root := scratchMap(t)
	_ = os.WriteFile(root+"/home/.ssh/id", nil, 0o600)
	inFolder, itself := m.Find("code/later/id"), m.Find("code/file")
	_ = os.Symlink("../.ssh", root+"/home/code/later")
	_ = os.Symlink("../.ssh/id", root+"/home/code/file")
	for _, judged := range []Place{inFolder, itself} {
		if _, err := judged.Open(unix.O_RDONLY, 0); err == nil || judged.Class != Open {
			t.Errorf("%s was opened through a symlink made since", judged.Path)
		}
	}
}

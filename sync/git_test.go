package sync

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ibeji/internal/api"
)

func (e *end) git(args ...string) string {
	e.t.Helper()
	if _, err := exec.LookPath("git"); err != nil && os.Getenv("CI") == "" {
		e.t.Skip("this test needs git")
	}
	git := exec.Command("git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "gc.auto=0"}, args...)...)
	git.Dir, git.Env = e.root, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + e.state, "GIT_CONFIG_NOSYSTEM=1"}
	output, err := git.CombinedOutput()
	if err != nil {
		e.t.Fatalf("git %s: %v: %s", args, err, output)
	}
	return string(output)
}

func TestSyncedFilesAreGitsView(t *testing.T) {
	patterns := strings.Fields(`*.log !keep.log /build build/ !build/ **/gen docs/**/*.o a/** !a/b *.[oa] /*.c !*.c b/* !b/main.c src/**/ ke?p.log \#x #comment`)
	for seed := range uint64(40) {
		random, r := rand.New(rand.NewPCG(seed, 1)), newRig(t, exactWatcher)
		from := []*end{r.a, r.b}[seed%2]
		pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
		folder := func() (dir string) {
			for range random.IntN(4) {
				dir = filepath.Join(dir, pick("a", "b", "build", "docs", "gen", "src"))
			}
			return dir
		}
		from.git("init", "-q")
		var files []string
		for range 60 {
			files = append(files, filepath.Join(folder(), pick("main.c", "keep.log", "x.log", "lib.o", "#x", "node_modules/m.js", ".DS_Store")))
			from.write(files[len(files)-1] + "=")
		}
		for range 6 {
			rules, ending := pick("", "\ufeff"), pick("\n", "\r\n")
			for range 1 + random.IntN(4) {
				rules += pick(patterns...) + ending
			}
			from.write(filepath.Join(folder(), ".gitignore") + "=" + rules)
		}
		from.git(append([]string{"add", "-f", "--"}, files[:6]...)...)

		var want []string
		for name := range strings.SplitSeq(from.git("ls-files", "-z", "-co", "--exclude-standard"), "\x00") {
			if name != "" && !strings.Contains(name, "node_modules") && !strings.Contains(name, ".DS_Store") {
				want = append(want, name+"="+from.read(name))
			}
		}
		r.sync()
		to := []*end{r.b, r.a}[seed%2]
		if got := to.files(); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
			t.Fatalf("seed %d: only sync has %q, and only git %q", seed,
				slices.DeleteFunc(slices.Clone(got), func(s string) bool { return slices.Contains(want, s) }),
				slices.DeleteFunc(want, func(s string) bool { return slices.Contains(got, s) }))
		}
		r.shutDown()
	}
}

func TestTrackedFilesSyncBothWays(t *testing.T) {
	bothWays(t, func(t *testing.T, r *rig) {
		r.a.git("init", "-q")
		r.a.write(".gitignore=dist/", "dist/kept=1", "dist/junk=2", "mine=3", ".git/info/exclude=mine")
		r.sync()
		r.b.holds(".gitignore=dist/")
		r.a.git("add", "-f", "dist/kept")
		r.sync()
		r.b.holds(".gitignore=dist/", "dist/kept=1")
		r.shutDown()
		r.b.write("dist/kept=4")
		if r.sync(); r.a.read("dist/kept") != "4" {
			t.Error("the edit did not come back")
		}
	})
}

func TestLastTrackedFileOfAnIgnoredFolderIsDeleted(t *testing.T) {
	bothWays(t, func(_ *testing.T, r *rig) {
		r.a.git("init", "-q")
		r.a.write(".gitignore=dist/", "dist/sub/kept=", "dist/junk=")
		r.a.git("add", "-f", "dist/sub/kept")
		r.sync()
		r.b.holds(".gitignore=dist/", "dist/sub/kept=")
		r.a.git("rm", "-qf", "dist/sub/kept")
		r.sync()
		r.b.holds(".gitignore=dist/")
		r.a.write("dist/sub/kept=untracked")
		r.sync()
		r.b.holds(".gitignore=dist/")
	})
}

func TestSubmodulesInIgnoredPlacesSync(t *testing.T) {
	// With no watcher, the barrier's one scan has to find all.
	r := newRig(t, noWatcher)
	want := []string{".gitignore=deps/*/", "deps/a/b/c/file="}
	r.a.write(want[0])
	r.sync()
	r.a.write(want[1])
	for _, dir := range []string{"deps/a/b/c", "deps/a/b", "deps/a", "."} {
		r.a.git("-C", dir, "init", "-q")
		r.a.git("-C", dir, "add", "-f", ".")
		r.a.git("-C", dir, "commit", "-qm", "files")
	}
	r.agree(want...)
}

func TestWorktreeHonoursItsRepositorysExcludes(t *testing.T) {
	r, main := newRig(t, exactWatcher), &end{t: t, root: t.TempDir()}
	main.git("init", "-q")
	main.git("commit", "-q", "--allow-empty", "-m", "first")
	main.write(".git/info/exclude=private")
	main.git("worktree", "add", "-q", r.a.root)
	r.a.write("private=1", "public=2")
	r.sync()
	r.b.holds("public=2")
}

func TestQuickBranchSwitches(t *testing.T) {
	bothWays(t, func(t *testing.T, r *rig) {
		r.a.git("init", "-q", "-b", "one")
		for branch, swapped := range []string{"swap=file", "swap/inner=folder"} {
			for i := range 500 {
				r.a.write(fmt.Sprintf("dir%d/file%d=%d on %d", i%20+10*branch, i, i, branch))
			}
			r.a.write(swapped)
			r.a.git("add", ".")
			r.a.git("commit", "-qm", "files")
			if branch == 0 {
				r.a.git("checkout", "-qb", "two")
				r.a.git("rm", "-qr", ".")
			}
		}
		r.sync()
		for i := range 11 {
			r.a.git("checkout", "-q", []string{"one", "two"}[i%2])
		}
		r.a.write("untracked/junk=")
		r.sync()
		r.a.git("clean", "-qfdx")
		r.sync()
		if r.b.holds(r.a.files()...); r.a.git("status", "--porcelain", "--ignored") != "" || len(r.a.trashed()) > 0 {
			t.Errorf("a was written to: %s", r.a.git("status", "--porcelain", "--ignored"))
		}
	})
}

func TestSecretThatOnlyOuterRulesIgnoreStaysBehind(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("XDG_CONFIG_HOME", "")
	r := newRig(t, exactWatcher)
	r.a.denied.Store(api.CanPrivate, true)
	r.a.git("init", "-q", "..")
	must(t, os.MkdirAll(home+"/.config/git", 0o700))
	must(t, os.WriteFile(home+"/.config/git/ignore", []byte("*.pem\n"), 0o600))
	r.a.write("../.gitignore=.env\nnotes", ".env=secret", ":tls.pem=secret", "fixture.pem=tracked", "deck.key=plain", "notes=plain")
	r.a.git("add", "-f", "fixture.pem")
	r.sync()
	r.b.holds("deck.key=plain", "fixture.pem=tracked", "notes=plain")
	r.a.write(".ibejiignore=!.env")
	r.sync()
	r.b.holds(".env=secret", ".ibejiignore=!.env", "deck.key=plain", "fixture.pem=tracked", "notes=plain")
}

// A checkout writes its files before its index.
func TestWithheldSecretSyncsOnceGitTracksIt(t *testing.T) {
	bothWays(t, func(_ *testing.T, r *rig) {
		r.a.denied.Store(api.CanPrivate, true)
		r.a.git("init", "-q", "..")
		r.a.write("../.gitignore=*.pem", "fixture.pem=tracked", "other/fixture.pem=secret")
		r.sync()
		r.b.holds()
		r.a.git("add", "-f", "fixture.pem")
		r.sync()
		r.b.holds("fixture.pem=tracked")
	})
}

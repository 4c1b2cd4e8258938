package e2e

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"ibeji/internal/api"
)

// shared returns twins with a space called atlas, of the laptop's files.
func shared(t *testing.T, files int, flags ...string) (laptop, desktop *machine) {
	t.Helper()
	laptop, desktop = twins(t, api.BypassMode)
	laptop.share(files, flags...)
	return laptop, desktop
}

func (m *machine) share(files int, flags ...string) {
	m.t.Helper()
	for i := range files {
		m.write(fmt.Sprintf("atlas/file%d", i), fmt.Sprint(i))
	}
	m.space(append([]string{"add", "atlas"}, flags...)...).ok()
}

func (m *machine) space(args ...string) *process {
	return m.ibeji(append([]string{"space"}, args...)...)
}

func (m *machine) wait() *process { return m.space("wait", "atlas") }

func (m *machine) awaitState(state api.SpaceState) {
	m.t.Helper()
	eventually(m.t, "the space is "+string(state), func() bool { return list[api.Space](m, "space", "list")[0].State == state })
}

func (m *machine) count(folder string) int {
	entries, _ := os.ReadDir(m.path(folder))
	return len(entries)
}

func (m *machine) holds(name, want string) {
	m.t.Helper()
	if got := m.read(name); got != want || !m.has(name) {
		m.t.Fatalf("%s on %s holds %.100q, not %.100q", name, m.Name, got, want)
	}
}

// conflict changes files on both machines while they are apart.
func conflict(laptop, desktop *machine, names ...string) {
	laptop.space("pause", "atlas").ok()
	for _, name := range names {
		laptop.write("atlas/"+name, "same\nlaptop\n")
		desktop.write("atlas/"+name, "same\ndesktop\n")
	}
	laptop.space("resume", "atlas").ok()
}

func TestEditHereRunThere(t *testing.T) {
	laptop, desktop := twins(t, api.PromptMode)
	laptop.write("code/atlas/.gitignore", ".env\n")
	laptop.write("code/atlas/.env", "secret")
	laptop.write("code/atlas/src/in", "first")
	check(t, os.Mkdir(laptop.path("code/atlas/empty"), 0o755))
	adding := laptop.space("add", "code/atlas").start()
	desktop.ibeji("approve", desktop.prompt().ID).shows("share the folder .*/code/atlas")
	adding.exits(0).shows(`atlas: 2 files(?s:.*)stay on laptop: \.env`)
	if desktop.has("code/atlas/.env") || !desktop.has("code/atlas/empty") || desktop.count("code/atlas") != 3 {
		t.Fatal("the replica is not as it should be")
	}

	// What is saved while the prompt waits counts too.
	job := laptop.run("pwd; cat in; cp in out").in(laptop.path("code/atlas/src")).start()
	prompt := desktop.prompt()
	laptop.write("code/atlas/src/in", "second")
	desktop.ibeji("approve", prompt.ID, "--space").ok()
	job.prints(desktop.path("code/atlas/src") + "\nsecond")
	laptop.holds("code/atlas/src/out", "second")

	for i := range 100 {
		laptop.write(fmt.Sprintf("code/atlas/new%d/counter", i/10), fmt.Sprint(i))
		laptop.ibeji("run", "--cwd", fmt.Sprint("../new", i/10), "--after-sync", "atlas", "--", "cat", "counter").in(laptop.path("code/atlas/src")).prints(fmt.Sprint(i))
	}
	laptop.ibeji("run", "--cwd", "desktop:", "--", "true").in(laptop.path("code/atlas")).shows("waiting")
	desktop.space("log").shows(`on desktop +updated +new9/counter`)
	desktop.space("log", "-n", "500").shows(`on laptop +added +src/out`)
	laptop.space("list").shows(`atlas +in sync +13 `)
}

func TestAddFromTheReplicaAndElsewhere(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	desktop.write("work/my project/file", "there")
	laptop.space("add", "desktop:work/my project", "here").shows("my-project: 1 file")
	laptop.holds("here/file", "there")
	laptop.write("here/file", "here")
	laptop.run("cat file; pwd").in(laptop.path("here")).prints("here" + desktop.path("work/my project") + "\n")
	laptop.ibeji("run", "--after-sync", "nothing", "--", "true").fails(api.NotFound).shows("its spaces are: my-project")

	laptop.write("big/data", randomBytes(64<<20, 5))
	laptop.space("add", "big", "--name", "large").onTerminal(80, 24).exits(0).shows(`large: 1 file \(67.1 MB\)`)
}

func TestRootsThatAreRefused(t *testing.T) {
	laptop, desktop := shared(t, 1)
	laptop.write("other/.git/x", "")
	laptop.write(".config/x", "")
	laptop.write("atlas/inner/x", "")
	desktop.write(".ssh/x", "")
	check(t, os.Symlink(".ssh", desktop.path("innocent")))
	for cause, args := range map[string][]string{
		"home folder": {"."}, "holds, the home": {"other", "desktop:/"}, "is private": {".config"}, "it is private": {"other", "desktop:innocent"},
		"keeps its state": {"other", "desktop:.ibeji/x"}, "private": {"other/.git"}, "overlaps the space atlas": {"atlas/inner"},
		"on desktop overlaps": {"other", "desktop:atlas/x"}, "already has a space called": {"other", "--name", "atlas"}, "cannot name": {"other", "--name", "a/b"},
		"is already the space atlas": {"atlas"}, "has no default": {"/usr/share"}, "has to be on the twin": {"other", "atlas2"},
	} {
		laptop.space(append([]string{"add"}, args...)...).fails(api.Usage).shows(cause)
	}
	laptop.space("add", "missing").fails(api.NotFound)
	laptop.space("add", "desktop:missing").fails(api.NotFound)
	if len(list[api.Space](laptop, "space", "list")) != 1 || len(list[api.Space](desktop, "space", "list")) != 1 || laptop.has("missing") {
		t.Error("a refused space left something behind")
	}
}

func TestReplicaThatAlreadyHoldsFiles(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	for _, dir := range []string{"merged/", "replaced/"} {
		laptop.write(dir+"same", "same")
		laptop.write(dir+"differs", "laptop")
		desktop.write(dir+"same", "same")
		desktop.write(dir+"differs", "desktop")
		desktop.write(dir+"extra", "extra")
	}
	laptop.space("add", "merged").fails(api.Differs).shows("1 that differ from laptop's, and 1 that laptop lacks")
	desktop.space("list", "--json").prints("[]\n")
	laptop.space("add", "merged", "--merge").exits(0).shows("conflicts")
	laptop.holds("merged/extra", "extra")
	laptop.holds("merged/differs.conflict-from-desktop", "desktop")

	laptop.space("add", "replaced", "--replace").ok()
	desktop.holds("replaced/differs", "laptop")
	if trashed := list[api.Trashed](desktop, "space", "trash", "replaced"); desktop.has("replaced/extra") || len(trashed) != 2 || !trashed[0].Kept || !trashed[1].Kept {
		t.Errorf("the trash holds %+v", trashed)
	}
}

func TestMirrorPromisesOnlyWhatItDoes(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	laptop.write("atlas/file0", "0")
	desktop.write("atlas/file0", "desktop")
	laptop.space("add", "atlas", "--mirror").fails(api.Differs).shows("--merge to put those that differ in the trash")
	laptop.share(2, "--mirror", "--merge")
	desktop.space("restore", "file0").fails(api.Failed).shows("the mirror would undo it(?s:.*)/trash/.*/file0")

	check(t, os.Remove(laptop.path("atlas/file1")))
	laptop.wait().ok()
	desktop.space("restore", "--version", "yesterday").fails(api.NotFound)
	desktop.space("restore", "--all").ok()
	desktop.holds("atlas/file1", "1")

	laptop.down()
	laptop.sh("mv atlas aside").ok()
	laptop.up().wait().fails(api.NotSynced).shows("nothing comes back from desktop")
}

func TestConflicts(t *testing.T) {
	laptop, desktop := shared(t, 1)
	conflict(laptop, desktop, "main.go", "two", "sub/three", "four")
	build := func(flags ...string) *process {
		return laptop.ibeji(append(append([]string{"run", "--after-sync", "atlas"}, flags...), "--", "touch built")...)
	}
	if build().fails(api.SyncConflict).shows(`main.conflict-from-desktop.go(?s:.*)ibeji space promote atlas --all`); desktop.has("built") {
		t.Fatal("the command ran")
	}
	build("--allow-conflicts").ok()
	desktop.wait().fails(api.SyncConflict)
	desktop.awaitState(api.InConflict)
	desktop.space("diff", "atlas", "main.go").shows(`\n same\n-laptop\n\+desktop\n$`)

	desktop.space("promote", "atlas", "main.go").ok()
	laptop.holds("atlas/main.go", "same\ndesktop\n")
	laptop.space("discard", "three").in(laptop.path("atlas/sub")).ok()
	laptop.space("discard", "atlas", "sub/three").fails(api.NotFound)
	for _, here := range []string{".", "./two"} {
		laptop.space("discard", here).in(laptop.path("atlas/sub")).fails(api.NotFound)
	}
	check(t, os.Remove(desktop.path("atlas/four.conflict-from-desktop")))
	if left := list[api.Conflict](laptop, "space", "conflicts"); len(left) != 1 || left[0].Path != "two" {
		t.Fatalf("the conflicts are %+v", left)
	}
	laptop.space("discard", "atlas").fails(api.Usage)
	laptop.space("discard", "atlas", "--all").ok()
	build().ok()

	laptop.space("restore", "atlas", "main.go").ok()
	desktop.holds("atlas/main.go", "same\nlaptop\n")
}

func TestConflictsOfAPausedSpaceOutlastARestart(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	desktop.write("atlas/file0", "desktop")
	laptop.share(2, "--merge")
	laptop.space("pause").ok()
	laptop.down()
	laptop.up()
	laptop.space("list").shows(`paused +3 (?s:.*)1 open conflict`)
	laptop.space("promote", "--all").ok()
	laptop.holds("atlas/file0", "desktop")
	laptop.space("restore", "file0").ok()
	laptop.holds("atlas/file0", "0")
}

func TestSecondBarrier(t *testing.T) {
	laptop, _ := shared(t, 1)
	inside := func(command string) *process { return laptop.run(command).in(laptop.path("atlas")) }
	inside("touch x.conflict-from-desktop").fails(api.SyncConflict).shows(`the command ran \(exit 0\)`)
	laptop.space("discard", "--all").ok()
	inside("touch x.conflict-from-desktop; exit 3").exits(3).shows("sync_conflict")
}

func TestMissingSwappedOrEmptiedRootHalts(t *testing.T) {
	for _, trial := range []struct {
		name, flag        string
		onReplica, asleep bool
	}{{"master", "--merge", false, false}, {"replica", "--merge", true, false}, {"mirror", "--mirror", false, false}, {"stopped", "--merge", false, true}, {"replica stopped", "--merge", true, true}} {
		t.Run(trial.name, func(t *testing.T) {
			hit, other := shared(t, 50, trial.flag)
			if trial.onReplica {
				hit, other = other, hit
			}
			for damage, repair := range map[string]string{
				"mv atlas aside":                                     "mv aside atlas",
				"mv atlas aside; mkdir atlas":                        "rmdir atlas; mv aside atlas",
				"mv atlas aside; mkdir atlas; touch atlas/a atlas/b": "rm -r atlas; mv aside atlas",
			} {
				if trial.asleep {
					hit.down()
				}
				if hit.sh(damage).ok(); trial.asleep {
					hit.up()
				}
				hit.wait().fails(api.NotSynced).shows("atlas on " + hit.Name + " is")
				other.awaitState(api.SyncHalted)
				if other.wait().fails(api.NotSynced); other.count("atlas") != 50 {
					t.Fatalf("after %s, the twin has %d files", damage, other.count("atlas"))
				}
				hit.sh(repair).ok()
				other.wait().ok()
			}

			hit.down()
			hit.sh("rm atlas/*").ok()
			hit.up().wait().fails(api.NotSynced).shows("emptied")
			hit.write("atlas/new", "")
			hit.wait().fails(api.NotSynced).shows("emptied")
			hit.space("resume").ok()
			if hit.wait().ok(); other.count("atlas") != 51 {
				t.Errorf("after resume, the twin has %d files", other.count("atlas"))
			}
		})
	}
}

func TestBulkDeleteCanBeUndone(t *testing.T) {
	laptop, desktop := shared(t, 50)
	laptop.write("atlas/file49", "edited")
	laptop.wait().ok()
	desktop.sh("rm atlas/file[2-9] atlas/file??").ok()
	if laptop.wait().ok(); laptop.count("atlas") != 2 {
		t.Fatal("the delete did not arrive")
	}
	// The desktop's trash has only the version from before the edit.
	desktop.space("restore", "atlas", "--all").exits(0).prints("").shows("twin's trash")
	laptop.space("restore", "atlas", "--all").ok()
	if desktop.holds("atlas/file49", "edited"); desktop.count("atlas") != 50 {
		t.Errorf("%d files are back", desktop.count("atlas"))
	}
}

func TestRestoreBringsRulesBackFirst(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	desktop.write("atlas/.gitignore", ".env\n")
	desktop.write("atlas/.env", "secret")
	laptop.share(2, "--replace")
	restored := list[api.Trashed](desktop, "space", "restore", "--all")
	if laptop.wait().ok(); len(restored) != 2 || restored[0].Path != ".gitignore" || laptop.has("atlas/.env") {
		t.Errorf("the ignored file came back ahead of its rule: %+v", restored)
	}
}

// withoutPrivilege makes permissions bind a daemon that the tests start as root.
func withoutPrivilege(m *machine) {
	if os.Geteuid() == 0 {
		need(m.t, "setpriv")
		m.Enter = []string{"setpriv", "--bounding-set=-dac_override,-dac_read_search"}
	}
}

func TestUnreadableIsNotDeleted(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode, withoutPrivilege)
	for _, name := range []string{"docs/a", "docs/b", "docs/c", "other"} {
		desktop.write("atlas/"+name, "1")
	}
	laptop.space("add", "desktop:atlas").ok()
	check(t, os.Remove(desktop.path("atlas/docs/c")))
	laptop.wait().ok()
	check(t, os.Chmod(desktop.path("atlas/docs"), 0))
	desktop.write("atlas/other", "2")
	laptop.wait().fails(api.NotSynced).shows("docs on desktop: it cannot be read: permission denied")
	laptop.holds("atlas/other", "2")
	if laptop.space("list").shows(`stuck(?s:.*)cannot sync docs on desktop`); laptop.count("atlas/docs") != 2 {
		t.Error("files were deleted")
	}
	check(t, os.Chmod(desktop.path("atlas/docs"), 0o755))
	laptop.wait().ok()
}

func TestReadOnlyFolderIsNotSaidToKeepChanging(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode, withoutPrivilege)
	laptop.write("atlas/outer/shut/file", "1")
	laptop.share(2)
	check(t, os.Chmod(desktop.path("atlas/outer/shut"), 0o555))
	check(t, os.Rename(laptop.path("atlas/outer"), laptop.path("away")))
	laptop.wait().fails(api.NotSynced).shows("not in sync: outer/shut/file on desktop: permission denied\n")
	check(t, os.Chmod(desktop.path("atlas/outer/shut"), 0o755))
	if laptop.wait().ok(); desktop.has("atlas/outer") {
		t.Error("the folder has stayed")
	}
}

func TestLargeFileIsNotSentToAFolderThatIsShut(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it counts a daemon's writes in /proc")
	}
	laptop, desktop := twins(t, api.BypassMode, withoutPrivilege)
	laptop.write("atlas/shut/small", "1")
	laptop.share(2)
	check(t, os.Chmod(desktop.path("atlas/shut"), 0o555))
	laptop.sh("head -c 8000000 /dev/urandom > large; mv large atlas/shut").ok()
	laptop.wait().fails(api.NotSynced).shows("shut/large on desktop: permission denied")
	counts, _ := os.ReadFile(fmt.Sprintf("/proc/%d/io", laptop.Process().Pid))
	var read, written int
	if _, err := fmt.Sscanf(string(counts), "rchar: %d\nwchar: %d", &read, &written); err != nil || written > 4<<20 {
		t.Errorf("the sender has written %d bytes (%v)", written, err)
	}
	check(t, os.Chmod(desktop.path("atlas/shut"), 0o755))
	laptop.wait().ok()
	desktop.holds("atlas/shut/large", laptop.read("atlas/shut/large"))
}

func TestOddEntries(t *testing.T) {
	laptop, desktop := shared(t, 1)
	laptop.write("elsewhere/x", "")
	check(t, os.Symlink(laptop.path("elsewhere"), laptop.path("atlas/absolute")))
	check(t, os.Symlink("nowhere", laptop.path("atlas/dangling")))
	check(t, syscall.Mkfifo(laptop.path("atlas/fifo"), 0o600))
	laptop.write("atlas/normal", "arrives")
	if runtime.GOOS == "linux" {
		laptop.write("atlas/caf\xe9", "latin")
		defer desktop.holds("atlas/caf\xe9", "latin")
	}
	desktop.wait().exits(0).shows("skipped fifo on laptop: it is a socket, FIFO or device")
	desktop.holds("atlas/normal", "arrives")
	if target, _ := os.Readlink(desktop.path("atlas/absolute")); target != laptop.path("elsewhere") || !desktop.has("atlas/dangling") {
		t.Errorf("the link leads to %q", target)
	}

	long := strings.Repeat("n", 250)
	conflict(laptop, desktop, long, "short")
	laptop.wait().fails(api.NotSynced).shows("file name too long")
	desktop.holds("atlas/"+long, "same\ndesktop\n")
	desktop.holds("atlas/short", "same\nlaptop\n")
	check(t, os.Remove(desktop.path("atlas/"+long)))
	laptop.write("atlas/merge.conflict-from-upstream.txt", "only named so")
	laptop.space("discard", "--all").ok()
	laptop.wait().ok()
	desktop.holds("atlas/merge.conflict-from-upstream.txt", "only named so")
}

func TestTwinIsAway(t *testing.T) {
	laptop, desktop := shared(t, 3)
	desktop.down()
	laptop.ibeji("run", "--after-sync", "atlas", "--timeout", "5s", "--", "touch ran").fails(api.Unreachable).shows("desktop")
	laptop.space("wait", "atlas", "--timeout", "5s").fails(api.NotSynced).shows("desktop")
	laptop.awaitState(api.Offline)
	laptop.write("atlas/file0", "from the laptop")
	desktop.write("atlas/file1", "from the desktop")
	desktop.up()
	eventually(t, "the edits merge", func() bool {
		return desktop.read("atlas/file0") == "from the laptop" && laptop.read("atlas/file1") == "from the desktop"
	})

	desktop.down()
	laptop.space("remove", "atlas").ok()
	desktop.up()
	eventually(t, "the twin has dropped it too", func() bool { return len(list[api.Space](desktop, "space", "list")) == 0 })
	if laptop.count("atlas") != 3 || desktop.count("atlas") != 3 || desktop.has("ran") {
		t.Error("files were touched, or the command ran")
	}
}

func TestSpaceThatOnlyTheTwinStillHas(t *testing.T) {
	laptop, desktop := shared(t, 2)
	desktop.space("pause").ok()
	desktop.down()
	laptop.space("remove", "atlas").ok()
	desktop.up()
	laptop.awaitStatus(api.Live)
	laptop.space("add", "atlas").fails(api.Usage).shows("`ibeji space remove atlas` on desktop")
}

func TestPauseAndAccess(t *testing.T) {
	laptop, desktop := shared(t, 2)
	desktop.space("pause", "atlas").prints("atlas: paused\n")
	desktop.down()
	desktop.up()
	laptop.write("atlas/file0", "new")
	laptop.run("true").in(laptop.path("atlas")).fails(api.NotSynced).shows("paused on desktop")
	laptop.ibeji("run", "--no-sync", "--", "cat", "file0").in(laptop.path("atlas")).prints("0")
	laptop.space("resume", "atlas").prints("atlas: in sync\n")

	desktop.ibeji("access", "set", "laptop", "write", "deny").ok()
	laptop.write("atlas/file0", "refused")
	desktop.write("atlas/file1", "still goes out")
	laptop.wait().fails(api.NotSynced).shows("file0 on desktop: write is denied")
	desktop.holds("atlas/file0", "new")
	laptop.holds("atlas/file1", "still goes out")
	desktop.ibeji("access", "set", "laptop", "write", "ask").ok()
	laptop.wait().ok()

	laptop.ibeji("access", "remove", "desktop").ok()
	laptop.write("atlas/file0", "private now")
	desktop.wait().fails(api.NotSynced)
	desktop.holds("atlas/file0", "refused")

	laptop.ibeji("unpair").ok()
	eventually(t, "no space is left", func() bool {
		return len(list[api.Space](laptop, "space", "list"))+len(list[api.Space](desktop, "space", "list")) == 0
	})
	desktop.holds("atlas/file1", "still goes out")
}

func TestClonesOnDifferentCommits(t *testing.T) {
	need(t, "git")
	laptop, desktop := shared(t, 2)
	for _, m := range []*machine{laptop, desktop} {
		if m == desktop {
			laptop.run("git", "status").in(laptop.path("atlas")).exits(128).shows("not a repository on desktop: use git on laptop")
		}
		m.sh("cd atlas && git init -q && git add . && git -c user.name=test -c user.email=test@example.invalid commit -qm " + m.Name).ok()
	}
	laptop.space("list").shows("commits do not sync")
	laptop.run("git", "status", "--porcelain", "--ignored").in(laptop.path("atlas")).prints("").shows("commits do not sync")
}

package e2e

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"ibeji/internal/api"
	"ibeji/internal/scratch"
)

// tree describes all in a folder: each path's mode, and its content or target.
func (m *machine) tree(folder string) map[string]string {
	found, err := treeAt(m.path(folder))
	check(m.t, err)
	return found
}

func treeAt(root string) (map[string]string, error) {
	found := map[string]string{}
	return found, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		what, notLink := os.Readlink(path)
		if notLink != nil {
			content, _ := os.ReadFile(path)
			what = info.Mode().String() + " " + string(content)
		}
		found[strings.TrimPrefix(path, root)] = what
		return nil
	})
}

func sameTree(t *testing.T, got, want map[string]string) {
	t.Helper()
	if !maps.Equal(got, want) {
		t.Fatalf("got  %.40q\nwant %.40q", got, want)
	}
}

// plant makes a folder with one of everything.
func (m *machine) plant(folder string) {
	for i, name := range awkwardNames {
		m.write(filepath.Join(folder, name, name), randomBytes(i*100_000, byte(i)))
	}
	m.sh(fmt.Sprintf(`cd %s && mkdir empty shut && touch own all shut/file && chmod 600 own && chmod 666 all && chmod 444 shut/file && chmod 555 shut && chmod 777 empty &&
		ln -s own link && ln -s /nowhere dangling`, folder)).ok()
	m.t.Cleanup(func() { _ = exec.Command("chmod", "-R", "u+w", m.Home).Run() })
}

func TestCopyKeepsEverything(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	laptop.plant("src")
	defer func() { desktop.command("chmod", "-R", "u+w", ".").ok() }()
	want := laptop.tree("src")
	check(t, syscall.Mkfifo(laptop.path("src/fifo"), 0o600))
	laptop.ibeji("cp", "-r", "src", "desktop:").prints("").exits(0).shows("left out as a socket, FIFO or device.*: .*fifo")
	sameTree(t, desktop.tree("src"), want)
	laptop.ibeji("cp", "-r", "desktop:src", "back").ok()
	sameTree(t, laptop.tree("back"), want)
	if left := desktop.sh("ls -A").ok(); left != ".ibeji\nsrc\n" {
		t.Errorf("home holds %q", left)
	}
}

// The machine's own cp is the judge.
func TestCopyFollowsTheRulesOfCp(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the cp of macOS reads a last slash otherwise")
	}
	laptop, desktop := twins(t, api.BypassMode)
	for i, words := range []string{
		"file new", "file old", "file folder", "file folder/", "file new/", "file no/new", "file old/", "file other folder", "file other new", "file other old", "file/ folder",
		"link new", "missing new", "dir new", "-r dir new", "-r dir/ new/", "-r dir folder", "-r dir/ folder", "-r dir/. folder", "-r dir/. new", "-r dir old",
		"-r dir no/new", "-r dir file folder/.", "-r dir clash", "file clash",
	} {
		args := strings.Fields(words)
		for _, upward := range []bool{true, false} {
			from, to, source, target := laptop, desktop, "", "desktop:"
			if !upward {
				from, to, source, target = desktop, laptop, "desktop:", ""
			}
			lab := fmt.Sprint("lab", i, "-", upward)
			const prepare = `mkdir -p from/dir/sub to/folder/dir to/clash/file && cd from && echo 1 >file && echo 2 >other && echo 3 >dir/sub/a && echo 4 >dir/b && ln -s file link &&
				cd ../to && echo 5 >old && echo 6 >folder/dir/b && echo 7 >folder/dir/stays && echo 8 >clash/dir`
			for _, place := range [][2]string{{from.Home, lab}, {to.Home, lab}, {laptop.Home, lab + "-cp"}} {
				laptop.sh(fmt.Sprintf("mkdir %s/%s && cd %[1]s/%s && %s", place[0], place[1], prepare)).ok()
			}
			spell := func(source, target string) (spelled []string) {
				for n, arg := range args {
					if n == len(args)-1 {
						arg = target + "/to/" + arg
					} else if arg != "-r" {
						arg = source + "/from/" + arg
					}
					spelled = append(spelled, arg)
				}
				return spelled
			}
			ours, theirs := laptop.ibeji(append([]string{"cp"}, spell(source+lab, target+lab)...)...), laptop.command("cp", spell(lab+"-cp", lab+"-cp")...)
			if (ours.status() == 0) != (theirs.status() == 0) || !maps.Equal(to.tree(lab+"/to"), laptop.tree(lab+"-cp/to")) {
				t.Errorf("%s left %q\n%s", ours.Args, to.tree(lab+"/to"), ours.printed())
			}
		}
	}
	laptop.write("site/page", "")
	laptop.write("logo", "")
	desktop.write("www/old", "")
	for _, sources := range [][2]string{{"site/.", "logo"}, {"logo", "site/."}, {"site", "logo"}} {
		laptop.ibeji("cp", "-r", sources[0], sources[1], "desktop:www").exits(0).shows("to desktop:" + desktop.path("www") + "\n")
	}
	laptop.ibeji("cp", "a", "b").fails(api.Usage)
	laptop.ibeji("cp", "desktop:a", "desktop:b").fails(api.Usage)
	laptop.ibeji("cp", laptop.write("a/x", ""), laptop.write("b/x", ""), "desktop:").fails(api.Usage).shows("one would replace the other")
	before := desktop.tree("www")
	laptop.ibeji("cp", "-r", "a/.", "b/.", "desktop:www").fails(api.Usage).shows("both bring x, so one would replace the other")
	if after := desktop.tree("www"); !maps.Equal(after, before) {
		t.Errorf("a refused copy left %q", after)
	}
}

func TestCopyAsksOnce(t *testing.T) {
	laptop, desktop := twins(t, api.PromptMode)
	for _, name := range []string{"a", "sub/b", "sub/c", ".env"} {
		laptop.write("site/"+name, "new")
	}
	desktop.write("www/site/a", "old")
	copying := laptop.ibeji("cp", "-r", "site", "desktop:www")
	copying.shows("waiting")
	desktop.answers("deny", "3 files", "replaces "+desktop.path("www/site/a"))
	copying.fails(api.Declined)
	desktop.sh("find www -mindepth 1").prints("www/site\nwww/site/a\n")

	// What appears while the prompt waits was not approved for replacing, and what changes is sent as it then is.
	copying = laptop.ibeji("cp", "-r", "site", "desktop:www").start()
	desktop.prompt()
	desktop.write("www/site/sub", "saved meanwhile")
	laptop.write("site/a", "newer and longer")
	desktop.answers("approve --always")
	copying.fails(api.Failed).shows("site/sub .another file has taken its name")
	desktop.holds("www/site/sub", "saved meanwhile")
	desktop.holds("www/site/a", "newer and longer")

	// The rule covers that folder, but not its private files, its .git or its neighbour.
	desktop.ibeji("rules").shows("any write in " + desktop.path("www/site"))
	laptop.ibeji("cp", "site/a", "desktop:www/site/other").ok()
	desktop.write("www/site/.git/hooks/x", "")
	for _, target := range []string{"www/site/.env", "www/site/.git/hooks/x", "www/site2", "in-home"} {
		copying = laptop.ibeji("cp", "site/a", "desktop:"+target).start()
		if prompt := desktop.answers("deny"); slices.Contains(prompt.Choices, api.Always) != (target == "www/site2") {
			t.Errorf("%s offers %v", target, prompt.Choices)
		}
		copying.fails(api.Declined)
	}
	if desktop.prompted() != 6 || desktop.has("www/site/.env") {
		t.Errorf("there were %d prompts", desktop.prompted())
	}
	desktop.ibeji("access", "set", "laptop", "write", "deny").ok()
	laptop.ibeji("send", "site").fails(api.Denied)
	if desktop.has("Ibeji") {
		t.Error("a refused copy made the inbox")
	}
}

func TestSend(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	inbox := "desktop:" + desktop.path("Ibeji/Inbox")
	laptop.write("notes.txt", "first")
	laptop.ibeji("cp", "notes.txt", "desktop:Ibeji/Inbox").ok()
	laptop.write("notes.txt", "second")
	laptop.write("trip/notes.txt", "third")
	laptop.ibeji("send", "notes.txt", "trip/notes.txt", "trip/").prints(fmt.Sprintf("%s/notes-2.txt\n%[1]s/notes-3.txt\n%[1]s/trip\n", inbox))
	laptop.ibeji("send", ".").in(laptop.path("trip")).prints(inbox + "/trip-2\n")
	desktop.sh("cd Ibeji/Inbox; cat notes.txt notes-2.txt notes-3.txt trip/* trip-2/*").prints("firstsecondthirdthirdthird")
	laptop.ibeji("send", laptop.write(".netrc", ""), ".netrc").ok()
	if listed := list[api.FileInfo](laptop, "ls", "desktop:Ibeji/Inbox/.netrc-2"); !listed[0].Private {
		t.Error("a number made a secret open")
	}
	laptop.ibeji("send", "missing").fails(api.NotFound)
}

func TestDeletedWorkingFolderIsNotTakenForTheRoot(t *testing.T) {
	laptop, _ := twins(t, api.BypassMode)
	fromRoot := strings.TrimPrefix(laptop.write("notes.txt", "kept"), "/")
	for _, words := range []string{"send " + fromRoot, "cp " + fromRoot + " desktop:"} {
		laptop.sh("mkdir gone && cd gone && rmdir ../gone && exec " + laptop.Binary + " " + words).fails(api.NotFound).shows("no longer exists")
	}
}

func TestStreamsOfTheDaemonAreNotTakenForTheCommands(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	desktop.write("file", "")
	for _, words := range []string{"cp desktop:file /dev/stdout", "cp /dev/stdin desktop:file", "send /dev/fd/63", "cp /proc/self/fd/11 desktop:"} {
		laptop.ibeji(strings.Fields(words)...).fails(api.Usage).shows("is a stream")
	}
}

func TestCopyThatDoesNotFitIsRefused(t *testing.T) {
	laptop, desktop := twins(t, api.PromptMode)
	desktop.mount("small", `mount -t tmpfs -o size=1m none "$1"`)
	laptop.write("big/a", randomBytes(700<<10, 1))
	laptop.write("big/b", randomBytes(700<<10, 2))
	laptop.ibeji("cp", "-r", "big", "desktop:small").fails(api.Failed).shows("needs 1.43 MB, .* nothing was sent")
	for i := range 300 {
		laptop.write(fmt.Sprint("many/", i), "x")
	}
	laptop.ibeji("cp", "-r", "many", "desktop:small").fails(api.Failed).shows("nothing was sent")
	desktop.sh("ls -A small").prints("")

	// A folder that is a disk of its own can be merged into, but not along with another.
	desktop.ibeji("mode", "bypass").ok()
	laptop.write("small/fits", "x")
	laptop.ibeji("cp", "-r", "small", "many", "desktop:").fails(api.Failed).shows("disk of its own")
	laptop.ibeji("cp", "-r", "small", "desktop:").ok()
	desktop.sh("ls -A small").prints("fits\n")
}

func TestReplacingOpensNoFileToOthers(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	laptop.sh("mkdir d; touch d/own d/tool d/shared; chmod 664 d/own; chmod 755 d/tool; chmod 600 d/shared").ok()
	desktop.sh("mkdir -p d/.ibeji-staging-old; touch d/own d/tool d/shared; chmod 600 d/own; chmod 644 d/tool d/shared; touch -t 202001010000 d/.ibeji-staging-old").ok()
	laptop.ibeji("cp", "-r", "d", "desktop:").ok()
	eventually(t, "an abandoned copy is cleared away", func() bool { return !desktop.has("d/.ibeji-staging-old") })
	sameTree(t, desktop.tree("d"), map[string]string{"": "drwxr-xr-x ", "/own": "-rw------- ", "/tool": "-rwxr-xr-x ", "/shared": "-rw------- "})
}

func TestUnreadableFileFailsTheCopyAndStopsNoOther(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode, withoutPrivilege)
	for _, name := range []string{"a", "file", "folder/x", "z"} {
		desktop.write("src/"+name, name)
	}
	desktop.sh("chmod 0 src/file src/folder").ok()
	defer func() { desktop.sh("chmod 700 src/folder").ok() }()
	laptop.ibeji("cp", "-r", "desktop:src", ".").fails(api.Failed).shows("2 files copied, but not .*src/folder .permission denied.*src/file .*permission denied")
	laptop.sh("ls -A src; cat src/*").prints("a\nz\naz")
}

func TestFileIsCopiedFromAFolderThatCannotBeListed(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("on macOS a folder is opened only by those who may list it")
	}
	laptop, desktop := twins(t, api.BypassMode, withoutPrivilege)
	desktop.write("shut/file", "content")
	desktop.sh("chmod 100 shut").ok()
	defer func() { desktop.sh("chmod 700 shut").ok() }()
	laptop.ibeji("cp", "desktop:shut/file", ".").ok()
	laptop.holds("file", "content")
}

func TestFileThatHidesItsSizeIsNotCopiedAsEmpty(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has /proc")
	}
	laptop, _ := twins(t, api.BypassMode)
	if laptop.ibeji("cp", "desktop:/proc/version", ".").fails(api.Failed).shows("use cat"); laptop.has("version") {
		t.Error("an empty file arrived")
	}
}

func TestInterruptedCopyResumes(t *testing.T) {
	l := pairedLAN(t)
	need(t, "tc")
	laptop, desktop := l.laptop, l.desktop
	for i := range 40 {
		laptop.write(fmt.Sprint("src/small", i), randomBytes(100<<10, byte(i)))
	}
	laptop.write("src/large", randomBytes(24<<20, 99))
	sent := func() (bytes int) {
		_, _ = fmt.Sscan(laptop.command("cat", "/sys/class/net/"+scratch.Device+"/statistics/tx_bytes").ok(), &bytes)
		return bytes
	}
	rate := func(verb, rate string) {
		laptop.sh("tc qdisc " + verb + " dev " + scratch.Device + " root tbf burst 256k latency 20ms rate " + rate).ok()
	}
	arrived := func(least int64) func() bool {
		return func() bool {
			partials, _ := filepath.Glob(desktop.path(".ibeji-staging-*/partial-*"))
			info, err := os.Stat(strings.Join(partials, ""))
			return err == nil && info.Size() >= least
		}
	}
	rate("add", "40mbit")
	copying := laptop.ibeji("cp", "-r", "src", "desktop:dst").onTerminal(100, 24)
	copying.shows(`\[#+-+\] +\d+% .* of 29.3 MB +[\d.]+ .B/s +\w+ left`)
	eventually(t, "a part has arrived", arrived(1<<20))
	copying.types("\x03")
	copying.exits(130)

	copying = laptop.ibeji("cp", "-r", "src", "desktop:dst").start()
	eventually(t, "more has arrived", arrived(8<<20))
	rate("change", "1mbit")
	check(t, desktop.Process().Kill())
	copying.fails(api.Unreachable).shows("same command again")
	if _ = desktop.Stop(); desktop.has("dst") {
		t.Fatal("half a copy is in place")
	}

	rate("change", "1gbit")
	laptop.write("src/small0", "changed since")
	check(t, os.Remove(laptop.path("src/small1")))
	desktop.up()
	laptop.awaitStatus(api.Live)
	before := sent()
	laptop.ibeji("cp", "-r", "src", "desktop:dst").ok()
	sameTree(t, desktop.tree("dst"), laptop.tree("src"))
	if again := sent() - before; again > 18<<20 {
		t.Errorf("%d bytes were sent", again)
	}
	desktop.sh("ls -d .ibeji-*").prints("")

	before = sent()
	laptop.write("src/large", "inserted"+laptop.read("src/large"))
	laptop.ibeji("cp", "src/large", "desktop:dst").ok()
	if desktop.holds("dst/large", laptop.read("src/large")); sent()-before > 1<<20 {
		t.Errorf("an insertion cost %d bytes", sent()-before)
	}
}

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"ibeji/internal/api"
)

var awkwardNames = []string{"with space", "new\nline", "-dash", "caf\u00e9", "quote'\"$x*", "\x1b[31mred"}

func init() {
	// APFS takes only UTF-8, and takes the two spellings of an accent for one.
	if runtime.GOOS == "linux" {
		awkwardNames = append(awkwardNames, "cafe\u0301", "latin\xe9\xff")
	}
}

// answers waits for a prompt, checks that it says all the parts, and answers it.
func (m *machine) answers(answer string, parts ...string) api.Approval {
	m.t.Helper()
	prompt := m.prompt()
	for _, part := range parts {
		if said := fmt.Sprint(prompt.Action, prompt.Details, prompt.Capabilities); !strings.Contains(said, part) {
			m.t.Fatalf("the prompt lacks %q: %s", part, said)
		}
	}
	words := strings.Fields(answer)
	m.ibeji(slices.Insert(words, 1, prompt.ID)...).ok()
	return prompt
}

func (m *machine) prompted() int {
	return len(slices.DeleteFunc(list[api.Entry](m, "trace"), func(entry api.Entry) bool { return entry.Stage != api.Waiting }))
}

func (m *machine) link(name, target string) {
	m.t.Helper()
	check(m.t, os.Symlink(target, m.path(name)))
}

func TestListAndRead(t *testing.T) {
	laptop, desktop := twins(t, api.PromptMode)
	content := randomBytes(3<<20, 1)
	for _, name := range awkwardNames {
		desktop.write("odd/"+name, content)
		laptop.ibeji("cat", "desktop:odd/"+name).prints(content)
	}
	desktop.write("odd/.env", "")
	desktop.link("odd/link", "with space")
	var names []string
	for _, file := range list[api.FileInfo](laptop, "ls", "desktop:~/odd") {
		if names = append(names, string(file.Name)); file.Private != (file.Name == ".env") || (file.Target == "with space") != (file.Type == "link") {
			t.Errorf("it lists %+v", file)
		}
	}
	if want := slices.Sorted(slices.Values(append(slices.Clone(awkwardNames), ".env", "link"))); !slices.Equal(names, want) {
		t.Errorf("it lists %q", names)
	}
	laptop.ibeji("ls", "odd/link").shows(`-rwx.* 3.15 MB .* with space\n`)
	desktop.write("odd/escapes", "a\tb\x1b]0;title\a\r\n")
	for _, command := range [][]string{{"ls", ":odd"}, {"cat", ":odd/escapes"}, {"grep", ":odd", "title"}} {
		if screen := laptop.ibeji(command...).onTerminal(80, 24).ok(); strings.Contains(screen, "\x1b") || !strings.Contains(screen, `\x1b`) {
			t.Errorf("%s showed %q", command, screen)
		}
	}
	check(t, syscall.Mkfifo(desktop.path("fifo"), 0o600))
	laptop.ibeji("cat", "desktop:fifo").fails(api.Usage)
	laptop.ibeji("cat", "desktop:odd").fails(api.Usage)
	laptop.ibeji("ls", "desktop:odd/*.go").fails(api.NotFound).shows("wildcards")
	laptop.ibeji("ls", "stranger:").fails(api.NotPaired)
}

// Every client is tried on every way to a private file.
func TestNoWayRoundPrivate(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	need(t, "scp")
	desktop.ibeji("access", "set", "laptop", "private", "deny").ok()
	for _, name := range []string{".ssh/id", "code/.env", "code/server.pem", "code/.git/config", "Library/x", "code/.ENV.Local"} {
		desktop.write(name, "SECRET\n")
	}
	desktop.write("code/plain", "plain\n")
	desktop.link("code/to-file", "../.ssh/id")
	desktop.link("code/to-folder", "../.ssh")
	desktop.link("code/to-key", "../.ibeji/id_ed25519")
	clients := func(path string) []*process {
		return []*process{
			laptop.ibeji("cat", "desktop:"+path), laptop.ibeji("grep", "desktop:"+path, "."), laptop.ibeji("cp", "desktop:"+path, "got"), laptop.ibeji("cp", "mine", "desktop:"+path),
			laptop.scp("desktop:"+path, "got"), laptop.scp("mine", "desktop:"+path),
		}
	}
	laptop.write("mine", "overwritten")
	refused := func(paths ...string) {
		for _, path := range paths {
			for _, client := range clients(path) {
				if client.shows("ibeji: denied"); client.status() == 0 || client.stdout.String() != "" || laptop.has("got") {
					t.Errorf("%s got through", client.Args)
				}
			}
		}
	}
	private := []string{".ssh/id", "code/../.ssh/id", "code/to-file", "code/to-folder/id", "code/.ENV.Local", "code/.git/config", "Library/x"}
	if runtime.GOOS == "linux" {
		private = append(private, "/proc/self/root"+desktop.path(".ssh/id"), "/proc/self/environ", fmt.Sprintf("/proc/%d/cwd/.ssh/id", desktop.Process().Pid))
	}
	refused(private...)

	for _, batch := range []string{
		"rename code/.env code/open", "ln code/.env code/open", "rename .ssh code/open", "rename code/.git code/open", "ln .ssh/id code/open",
		"rename code/plain .bashrc", "ls .ssh", "rm code/.env", "chmod 777 .ssh", "mkdir .config", "rename -l code/.env code/open",
	} {
		laptop.sftp(batch).exits(1).shows("ibeji: denied")
	}
	laptop.sftp("ln -s .env code/mine\nget code/mine got").exits(1).shows("ibeji: denied")
	laptop.ibeji("grep", "desktop:", "SECRET", "--hidden").exits(1).shows("left out as private")
	laptop.ibeji("grep", "desktop:", "SECRET", "--private").fails(api.Denied)
	laptop.ibeji("cp", "-r", "desktop:.", "all").exits(0).shows("left out as private")
	laptop.holds("all/code/plain", "plain\n")
	laptop.sh("grep -r SECRET all; ls all/.ibeji").prints("")
	desktop.holds(".ssh/id", "SECRET\n")
	desktop.holds("code/.env", "SECRET\n")

	// The state is out of reach even of a twin that may do everything.
	desktop.ibeji("access", "set", "laptop", "private", "allow").ok()
	refused(".ibeji/id_ed25519", "code/to-key", "code/../.ibeji/twin.json")
	laptop.sftp("rename .ibeji moved").exits(1).shows("ibeji: denied")
	laptop.sftp(fmt.Sprintf("rename %s %[1]s-moved", desktop.Home)).exits(1).shows("ibeji: denied")
	laptop.ibeji("grep", "desktop:", "PRIVATE KEY", "--private", "--hidden").exits(1)
	laptop.ibeji("cp", "-r", "--private", "desktop:.", "all").ok()
	laptop.sh("cat all/.ssh/id; ls all/.ibeji").prints("SECRET\n")
}

func TestPrivatePathAsks(t *testing.T) {
	laptop, desktop := twins(t, api.PromptMode)
	desktop.write("code/.env", "SECRET=1\n")
	reading := laptop.ibeji("cat", "desktop:code/.env").start()
	if prompt := desktop.answers("approve", "read "+desktop.path("code/.env"), "private"); slices.Contains(prompt.Choices, api.Always) {
		t.Error("a rule was offered for a private path")
	}
	reading.prints("SECRET=1\n")
	// That a private path is missing is private too.
	missing := laptop.ibeji("ls", "desktop:.missing").start()
	desktop.answers("deny")
	missing.fails(api.Declined)
	searching := laptop.ibeji("grep", "desktop:code", "SECRET", "--private").start()
	desktop.answers("approve", "every private file")
	searching.prints("code/.env:1:SECRET=1\n")
}

func TestGrep(t *testing.T) {
	laptop, desktop := twins(t, api.PromptMode)
	desktop.write("code/a.go", "one\nNeedle\nthree\nfour\nfive\nneedle\n")
	desktop.write("code/sub/b.txt", strings.Repeat("x", 5<<20)+"needle"+strings.Repeat("y", 9000)+"\n")
	grep := func(args ...string) *process {
		return laptop.ibeji(append([]string{"grep", "desktop:code"}, args...)...)
	}
	grep("-i", "needle", "-C1", "--glob", "*.go").prints("code/a.go-1-one\ncode/a.go:2:Needle\ncode/a.go-3-three\n--\ncode/a.go-5-five\ncode/a.go:6:needle\n")
	grep("-l", "needle", "--glob", "!*.go").prints("code/sub/b.txt\n")
	laptop.ibeji("grep", "desktop:", "-l", "Needle").prints("code/a.go\n")
	grep(`one\nNeedle`).fails(api.Usage).shows("line break")
	grep("--name", `\.txt$`).prints("code/sub/b.txt\n")
	grep("xneedle").exits(0).shows(`^code/sub/b.txt:1:\[\d+ bytes cut\]x+needley+\[\d+ bytes cut\]\n$`)
	grep("-F", "n.edle").exits(1).prints("")
	grep("absent", "--json").exits(1).prints("[]\n")
	desktop.write("turns-binary", "needle\n"+strings.Repeat("hay\n", 1<<20)+"\x00")
	failed := laptop.ibeji("grep", "desktop:turns-binary", "needle", "--json").exits(2)
	if failed.shows("is binary"); !json.Valid([]byte(failed.stdout.String())) {
		t.Errorf("got %s", failed.printed())
	}
	grep("(").fails(api.Usage).shows("-F")
	grep("e$", "--limit", "2").exits(0).shows("cut short at 2")
	if exact := grep("Needle", "--limit", "1").exits(0); exact.stderr.String() != "" {
		t.Errorf("with all shown, it said %s", exact.printed())
	}
	for _, name := range awkwardNames {
		desktop.write("odd/"+name, "found \xff\n")
		if matches := list[api.Match](laptop, "grep", "desktop:odd/"+name, "found"); !slices.Equal(matches, []api.Match{{Path: api.Raw("odd/" + name), Line: 1, Text: "found \xff"}}) {
			t.Errorf("got %#v", matches)
		}
	}
	if strings.Contains(desktop.ibeji("trace").ok(), "eedle") {
		t.Error("the trace holds a pattern")
	}
}

func TestGrepFollowsGitignoreInAReplica(t *testing.T) {
	laptop, desktop := shared(t, 1)
	laptop.write("atlas/.gitignore", "\ufeffbuilt\r\n")
	laptop.write("atlas/sub/source", "needle\n")
	laptop.wait().ok()
	desktop.write("atlas/sub/built/out", "needle\n")
	laptop.ibeji("grep", "-l", "desktop:atlas/sub", "needle").prints("atlas/sub/source\n")
	laptop.ibeji("grep", "-l", "desktop:atlas/sub/built", "needle").prints("atlas/sub/built/out\n")
}

package e2e

import (
	"errors"
	"io"
	"os"
	"testing"

	"github.com/pkg/sftp"

	"ibeji/internal/api"
)

func (m *machine) scp(args ...string) *process {
	need(m.t, "scp")
	return m.command("scp", append([]string{"-F", m.sshConfig()}, args...)...)
}

func (m *machine) sftp(batch string) *process {
	need(m.t, "sftp")
	return m.command("sftp", "-q", "-F", m.sshConfig(), "-b", "-", "desktop").input(batch + "\n")
}

func TestScpInBothModes(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode, func(m *machine) { m.write(".profile", "echo welcome") })
	content := randomBytes(5<<20, 1)
	laptop.write("dir/sub/with space", content)
	for _, mode := range []string{"-s", "-O"} {
		laptop.scp(mode, "-rp", "dir", "desktop:up"+mode).ok()
		laptop.scp(mode, "-rp", "desktop:~/up"+mode, "down"+mode).ok()
		sameTree(t, desktop.tree("up"+mode), laptop.tree("dir"))
		sameTree(t, laptop.tree("down"+mode), laptop.tree("dir"))
		laptop.scp(mode, laptop.write("with space", "short"), "desktop:up"+mode+"/sub").ok()
		desktop.holds("up"+mode+"/sub/with space", "short")
		for _, noFolder := range []string{"missing/", "missing/.", "up" + mode + "/sub/with space/"} {
			laptop.scp(mode, "dir/sub/with space", "desktop:"+noFolder).exits(1)
		}
		desktop.holds("up"+mode+"/sub/with space", "short")
		laptop.scp(mode, "desktop:missing", ".").exits(1).shows("No such file")
	}
}

func TestSftp(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	laptop.sh("mkdir -m 700 own; echo script >script; echo secret >own/note; chmod 755 script; chmod 600 own/note; printf 'scr' >begun").ok()
	laptop.sftp(`mkdir work
		cd work
		put script
		put -r own
		put begun resumed
		reput script resumed
		ln -s script link
		ln script hard
		rename hard renamed
		put begun gone
		rm gone
		mkdir empty
		rmdir empty
		chmod 640 resumed
		get link
		df
		pwd
		ls -l`).exits(0).shows(`(?s)directory: ` + desktop.path("work") + `.*lrwx.* link\n.*-rwxr-xr-x +2 \w+ .* renamed`)
	sameTree(t, desktop.tree("work"), map[string]string{
		"": "drwxr-xr-x ", "/script": "-rwxr-xr-x script\n", "/own": "drwx------ ", "/own/note": "-rw------- secret\n", "/resumed": "-rw-r----- script\n",
		"/link": "script", "/renamed": "-rwxr-xr-x script\n",
	})
	laptop.holds("link", "script\n")
	for _, name := range awkwardNames {
		laptop.write("odd/"+name, name)
	}
	laptop.sftp("put -r odd\nget -r odd back").ok()
	sameTree(t, laptop.tree("back"), laptop.tree("odd"))
}

func TestHandlesOfSftp(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	client, err := sftp.NewClient(laptop.dialAsTwin(desktop))
	check(t, err)
	desktop.write("file", "precious data")
	file, err := client.OpenFile("file", os.O_RDWR)
	check(t, err)
	if content, err := io.ReadAll(file); err != nil || string(content) != "precious data" || desktop.read("file") != "precious data" {
		t.Fatalf("reading gave %q and left %q: %v", content, desktop.read("file"), err)
	}
	// A handle stays with its file, and a name does not.
	check(t, client.Rename("file", "moved"))
	if _, err := client.Stat("file"); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the old name gave %v", err)
	}
	desktop.write("file", "another")
	check(t, file.Truncate(8))
	if info, err := file.Stat(); err != nil || info.Size() != 8 || desktop.read("moved") != "precious" || desktop.read("file") != "another" {
		t.Errorf("the handle has lost its file: %v", err)
	}
	// So it does once its old name is open too, as after the rotation of a log.
	successor, err := client.OpenFile("file", os.O_RDWR)
	check(t, err)
	check(t, file.Truncate(8))
	if info, err := successor.Stat(); err != nil || info.Size() != 7 || desktop.read("file") != "another" {
		t.Errorf("one handle was taken for the other: %v", err)
	}
	if client.Rename("moved", "file") == nil || client.PosixRename("moved", "other") != nil {
		t.Error("the two kinds of rename are mixed up")
	}
	desktop.ibeji("access", "set", "laptop", "write", "deny").ok()
	_ = client.Wait()
	if _, err := file.WriteAt([]byte("late"), 0); err == nil || desktop.read("other") != "precious" {
		t.Error("a handle outlived the access")
	}
}

func TestRecursiveUploadAsksOnce(t *testing.T) {
	laptop, desktop := twins(t, api.PromptMode)
	need(t, "rsync")
	for _, name := range []string{"a", "b", "sub/c", "sub/deep/d", "z/e", ".git/HEAD"} {
		laptop.write("dir/"+name, name)
	}
	uploads := []*process{
		laptop.scp("-rp", "dir", "desktop:"), laptop.scp("-r", "dir", "desktop:"), laptop.sftp("put -r dir second"), laptop.scp("-O", "-r", "dir", "desktop:legacy"),
		laptop.scp("dir/a", "dir/b", "desktop:"), laptop.command("rsync", "-a", "-e", "ssh -F "+laptop.sshConfig(), "dir/", "desktop:synced"),
	}
	for _, upload := range uploads {
		upload.shows("waiting")
		desktop.answers("approve")
		upload.ok()
	}
	for _, copied := range []string{"dir", "second", "legacy", "synced"} {
		sameTree(t, desktop.tree(copied), laptop.tree("dir"))
	}
	refused := laptop.scp("-r", "dir/.", "dir/sub", "desktop:second/z").start()
	desktop.answers("deny", "all in "+desktop.path("second/z"))
	if refused.exits(1).shows("declined"); desktop.prompted() != len(uploads)+1 {
		t.Errorf("there were %d prompts", desktop.prompted())
	}

	// A caller that leaves takes its prompt along, so a late answer truncates nothing.
	leaving := laptop.ssh("-s", "desktop", "sftp")
	requests := leaving.openInput()
	_, err := requests.WriteString("\x00\x00\x00\x05\x01\x00\x00\x00\x03" + "\x00\x00\x00\x12\x03\x00\x00\x00\x01\x00\x00\x00\x01a\x00\x00\x00\x12\x00\x00\x00\x00")
	check(t, err)
	leaving.shows("waiting")
	check(t, leaving.Process.Kill())
	desktop.awaitPrompts(0)
	desktop.holds("a", "a")
}

func TestLeaveForFilesInHomeCoversNoFolder(t *testing.T) {
	laptop, desktop := twins(t, api.PromptMode)
	laptop.write("note", "")
	desktop.write("Documents/tax", "")
	session := laptop.sftp("put note\nrename Documents gone").start()
	desktop.answers("approve", "the files directly in "+desktop.Home)
	eventually(t, "the note is there", func() bool { return desktop.has("note") })
	desktop.answers("deny", "all in "+desktop.path("Documents"))
	if session.exits(1); !desktop.has("Documents/tax") {
		t.Error("the folder was moved")
	}
}

func TestPrivateFilesOfADownloadAskOnce(t *testing.T) {
	laptop, desktop := twins(t, api.PromptMode)
	for _, name := range []string{"a.pem", "b.pem", "sub/.env", "plain"} {
		desktop.write("certs/"+name, name)
	}
	download := laptop.scp("-r", "desktop:certs", ".").start()
	desktop.answers("approve", "all in "+desktop.path("certs")+", private files too")
	download.ok()
	sameTree(t, laptop.tree("certs"), desktop.tree("certs"))
}

func TestRuleForAFolderStopsAtGitOverSftp(t *testing.T) {
	laptop, desktop := twins(t, api.PromptMode)
	laptop.write("hook", "")
	desktop.write("code/.git/hooks/keep", "")
	first := laptop.sftp("put hook code/").start()
	desktop.answers("approve --always")
	first.ok()
	second := laptop.sftp("put hook code/again\nput hook code/.git/hooks/").start()
	desktop.answers("deny", ".git/hooks/hook")
	if second.exits(1); !desktop.has("code/again") || desktop.has("code/.git/hooks/hook") {
		t.Error("the rule covers too little or too much")
	}
}

func TestSshfs(t *testing.T) {
	need(t, "sshfs", "git")
	laptop, desktop := twins(t, api.BypassMode)
	desktop.write("work/old", "precious data")
	laptop.mount("mnt", `sshfs -F "`+laptop.sshConfig()+`" desktop:work "$1" >/dev/null 2>&1`)
	laptop.sh(`cd mnt && umask 022 &&
		perl -e 'use Fcntl; sysopen(F, "tool", O_CREAT|O_WRONLY, 0755) && sysopen(G, "own", O_CREAT|O_WRONLY, 0600) && mkdir("shut", 0700) or die' &&
		perl -e 'open(F, "+<", "old") or die; read(F, $got, 8); print $got; seek(F, 9, 0); print F "DATA"' &&
		echo one >log && echo two >>log && echo saved >log.tmp && mv log.tmp saved &&
		git init -q repo && cd repo && echo x >x && git add x && git -c user.name=t -c user.email=t@example.com commit -qm first && git fsck 2>&1 && git status --short`).exits(0).prints("precious")
	desktop.sh("cd work; stat -c %a tool own shut; cat log saved old; git -C repo show HEAD:x").prints("755\n600\n700\none\ntwo\nsaved\nprecious DATAx\n")

	// sshfs sends a write without waiting for the last, and each has to take effect in its turn.
	laptop.sh(`cd mnt && perl -e 'for $i (1..100) {
		open(F, "+>", "f$i") or die; syswrite(F, "a" x 100000); sysseek(F, 0, 0); syswrite(F, "b" x 100000); truncate(F, 50000); utime(1e9, 1e9, *F); close F;
		open(F, ">", "g$i") or die; syswrite(F, "c" x 100000); print "short" if (stat F)[7] != 100000; close F }'`).exits(0).prints("")
	desktop.sh(`cd work; stat -c '%s %Y' f* | uniq; cat f* | tr -d b`).prints("50000 1000000000\n")
	laptop.sh(`exec 3>>mnt/shared; echo one >&3; cat mnt/shared >/dev/null; echo there >>` + desktop.path("work/shared") + `; echo two >&3`).ok()
	desktop.holds("work/shared", "one\nthere\ntwo\n")
}

func TestGitPush(t *testing.T) {
	need(t, "git", "ssh")
	laptop, desktop := twins(t, api.BypassMode)
	desktop.sh("git init -q --bare repo.git").ok()
	laptop.sh(`git clone -q desktop:repo.git && cd repo && echo x >x && git add x && git -c user.name=t -c user.email=t@example.com commit -qm pushed && git push -q origin HEAD:refs/heads/new`).
		env("GIT_SSH_COMMAND=ssh -F " + laptop.sshConfig()).ok()
	desktop.sh("git -C repo.git log --format=%s new").prints("pushed\n")
}

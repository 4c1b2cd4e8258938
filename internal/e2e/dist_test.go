//go:build dist

package e2e

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// newUser has no ibeji, and ~/tools first on PATH.
func newUser(t *testing.T) *machine {
	m := newMachine(t, "user")
	check(t, os.Mkdir(m.path("tools"), 0o755))
	m.Env = append(m.Env, "PATH="+m.path("tools")+":"+filepath.Join(goEnv(t, "GOROOT"), "bin")+":/usr/bin:/bin")
	for _, name := range []string{"GOCACHE", "GOMODCACHE", "GOPROXY", "GOFLAGS"} {
		m.Env = append(m.Env, name+"="+goEnv(t, name))
	}
	return m
}

func TestDistFromAnArchive(t *testing.T) {
	dist, user := t.TempDir(), newUser(t)
	build := exec.Command("scripts/dist.sh", "1.2.3", dist)
	build.Dir, build.Stderr = "../..", os.Stderr
	check(t, build.Run())
	if archives, _ := filepath.Glob(dist + "/ibeji_1.2.3_*_a[mr]*64.tar.gz"); len(archives) != 4 {
		t.Fatalf("there are %q", archives)
	}
	script, archive := dist+"/install.sh", dist+"/ibeji_1.2.3_"+runtime.GOOS+"_"+runtime.GOARCH+".tar.gz"
	user.command(script, "--help").exits(0).shows("--force")
	user.command(script, "--fast").exits(2)

	user.sh("mkdir bad; cp " + archive + " " + dist + "/SHA256SUMS bad; echo >>bad/" + filepath.Base(archive)).ok()
	user.command(script, "bad").exits(1).shows("does not match")
	user.sh("rm bad/SHA256SUMS").ok()
	user.command(script, "bad/"+filepath.Base(archive)).exits(1).shows("cannot be verified")
	if user.has(".local") {
		t.Fatal("something was installed")
	}

	user.command(script, "file://"+archive).exits(0).shows("as " + user.path("tools/ibeji"))
	user.sh("ibeji demo").exits(0).shows("hello from desktop")
	replaced := func(install *process) bool {
		before, _ := os.Stat(user.path("tools/ibeji"))
		install.exits(0)
		after, _ := os.Stat(user.path("tools/ibeji"))
		return !os.SameFile(before, after)
	}
	answering := func(answer string) *process {
		install := user.command(script).onTerminal(80, 24)
		install.shows(`1.2.3 is installed already. Install it again\?`)
		install.types(answer + "\n")
		return install
	}
	if replaced(user.command(script).input("y\n")) || replaced(answering("")) || !replaced(user.command(script, "--force")) || !replaced(user.command(script, "--yes")) {
		t.Error("the same version was dealt with wrongly")
	}
	answering("y").exits(0).shows("Installed")

	if runtime.GOOS == "linux" {
		need(t, "dpkg-deb", "groff")
		user.command("dpkg-deb", "-x", dist+"/ibeji_1.2.3_"+runtime.GOARCH+".deb", "deb").ok()
		user.command("deb/usr/bin/ibeji", "--version").prints("ibeji version 1.2.3\n")
		user.sh(`bash -c '. deb/usr/share/bash-completion/completions/ibeji; complete -p ibeji'`).ok()
		user.sh("grep -A 3 -e '== golang.org/x/crypto' deb/usr/share/doc/ibeji/LICENSE.libraries").exits(0).shows("Copyright")
		manual := user.sh("gzip -dc deb/usr/share/man/man1/ibeji.1.gz | groff -man -Tascii -P-cbou -wall")
		if page := manual.ok(); manual.stderr.String() != "" || !strings.Contains(page, "--after-sync") {
			t.Error(manual.printed())
		}
	}
}

func TestDistFromGit(t *testing.T) {
	user := newUser(t)
	// The web app is built from the packages that are at hand, so that no registry is waited for.
	user.Env = append(user.Env, "npm_config_offline=true")
	for _, name := range []string{"cache", "registry"} {
		value, err := exec.Command("npm", "config", "get", name).Output()
		check(t, err)
		user.Env = append(user.Env, "npm_config_"+name+"="+strings.TrimSpace(string(value)))
	}
	for _, name := range []string{"node", "npm"} {
		program, err := exec.LookPath(name)
		check(t, errors.Join(err, os.Symlink(program, user.path("tools/"+name))))
	}
	checkout, _ := filepath.Abs("../..")
	user.sh(`mkdir origin; tar -cf - -C '` + checkout + `' --exclude .git --exclude node_modules --exclude ./bin --exclude ./dist . | tar -xf - -C origin --no-same-owner
		cd origin; git init -q; git add -A; git -c user.name=test -c user.email=test@localhost commit -qm all; git tag v4.5.6`).ok()
	user.command("origin/scripts/install.sh", "file://"+user.path("origin")).exits(0).shows("Installed ibeji version 4.5.6")
	user.sh(`grep -q xterm-viewport "$(command -v ibeji)"`).ok()
	user.sh("rm -rf origin; ibeji demo").exits(0).shows("hello from desktop")
}

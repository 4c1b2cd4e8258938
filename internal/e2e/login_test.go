package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"

	"ibeji/internal/api"
)

func withShell(shell string, files map[string]string) func(*machine) {
	return func(m *machine) {
		need(m.t, shell)
		path, _ := exec.LookPath(shell)
		m.Env = append(m.Env, "SHELL="+path)
		for name, content := range files {
			m.write(name, content)
		}
	}
}

func TestEnvironmentFromAlmostNothing(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode, func(m *machine) {
		m.Env = []string{"HOME=" + m.Home, "IBEJI_HOME=" + string(m.Dir()), "GORACE=atexit_sleep_ms=0", "A_SECRET=of the daemon's terminal"}
	})
	for _, p := range []*process{laptop.run("env"), laptop.ssh("desktop", "env")} {
		for _, line := range []string{"HOME=" + desktop.Home, "USER=.+", "SHELL=/.+", "PATH=.*/usr/bin.*", "LANG=.*UTF-8"} {
			p.shows("(?m)^" + line + "$")
		}
		if got := p.ok(); strings.Contains(got, "A_SECRET") || strings.Contains(got, "IBEJI_READING") {
			t.Errorf("the environment holds too much:\n%s", got)
		}
	}
	laptop.run("printenv", "LANG").env("LANG=yo_NG.UTF-8").prints("yo_NG.UTF-8\n")
	laptop.ssh("-oSendEnv=LANG", "desktop", "printenv LANG").env("LANG=yo_NG.UTF-8").prints("yo_NG.UTF-8\n")
}

func TestEnvironmentRequestsAreAllowListed(t *testing.T) {
	laptop, _ := twins(t, api.BypassMode)
	laptop.ssh("-oSetEnv=BASH_ENV=/x LD_PRELOAD=/x PATH=/x LC_ALL=/x/y LC_TIME=C GIT_PROTOCOL=version=2", "desktop",
		`echo "$BASH_ENV|$LD_PRELOAD|$LC_ALL|$LC_TIME|$GIT_PROTOCOL"; [ "$PATH" != /x ]`).prints("|||C|version=2\n").exits(0)
}

func TestChattyProfileCorruptsNothing(t *testing.T) {
	need(t, "rsync", "git", "scp")
	const chatter = "echo Welcome; echo Warning >&2\n"
	laptop, desktop := twins(t, api.BypassMode, withShell("bash", map[string]string{
		".bash_profile": chatter + `export PATH="$HOME/tools:` + os.Getenv("PATH") + `"`,
		".bashrc":       chatter,
		"tools/mine":    "#!/bin/sh\necho found\n",
	}))
	content := randomBytes(300_000, 3)
	desktop.write("repo/data", content)
	desktop.sh("cd repo && git init -q . && git add . && git -c user.name=test -c user.email=test@example.invalid commit -qm data").ok()
	ssh := "ssh -F " + laptop.sshConfig()

	laptop.run("cat", "repo/data").prints(content)
	if p := laptop.ssh("desktop", "cat < repo/data").prints(content); p.stderr.String() != "" {
		t.Errorf("the profile was heard: %s", p.stderr.String())
	}
	laptop.command("rsync", "-e", ssh, "desktop:repo/data", "by-rsync").ok()
	laptop.command("scp", "-O", "-F", laptop.sshConfig(), "desktop:repo/data", "by-scp").ok()
	laptop.command("git", "clone", "-q", "desktop:repo", "clone").env("GIT_SSH_COMMAND=" + ssh).ok()
	laptop.command("rsync", "-e", ssh, "by-rsync", "desktop:sent-back").ok()
	for _, got := range []string{laptop.read("by-rsync"), laptop.read("by-scp"), laptop.read("clone/data"), desktop.read("sent-back")} {
		if got != content {
			t.Error("a copy differs from the original")
		}
	}
	laptop.ssh("desktop", "mine").prints("found\n")
}

func TestProfileIsReadOnceAndAgainWhenItChanges(t *testing.T) {
	for _, shell := range []struct{ name, login, interactive, addPath string }{
		{"bash", ".bash_profile", ".bashrc", "export PATH=$HOME/%:$PATH"},
		{"zsh", ".zprofile", ".zshrc", "export PATH=$HOME/%:$PATH"},
		{"fish", ".config/fish/conf.d/login.fish", ".config/fish/config.fish", "status is-interactive; and set -x PATH $HOME/% $PATH"},
	} {
		t.Run(shell.name, func(t *testing.T) {
			add := func(folder string) string { return strings.ReplaceAll(shell.addPath, "%", folder) + "\n" }
			laptop, desktop := twins(t, api.BypassMode, withShell(shell.name, map[string]string{
				shell.login: add("one") + "echo read >> $HOME/readings; echo chatter\n", shell.interactive: add("two"), ".zshenv": "echo chatter",
				"one/first": "#!/bin/sh\necho 1", "two/second": "#!/bin/sh\necho 2", "three/third": "#!/bin/sh\necho 3",
			}))
			laptop.run("first; second").prints("1\n2\n")
			// A shell's first start can write files of its own, which costs one more reading.
			laptop.run("true").ok()
			readings := desktop.read("readings")
			laptop.run("second", "x").prints("2\n")
			laptop.run("third", "x").exits(127)
			if desktop.read("readings") != readings {
				t.Error("a command read the profile again")
			}
			desktop.write(shell.interactive, add("three"))
			laptop.run("third", "x").prints("3\n")
		})
	}
}

func TestBashrcIsReadOnceAndInItsPlace(t *testing.T) {
	laptop, _ := twins(t, api.BypassMode, withShell("bash", map[string]string{".profile": `. ~/.bashrc; export ORDER="$ORDER profile"`, ".bashrc": `export ORDER="$ORDER rc"`}))
	laptop.run("printenv", "ORDER").prints(" rc profile\n")
}

func TestProfileThatHangsIsGivenUpOn(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode, func(m *machine) { m.write(".profile", `echo $$ > "$HOME/pid"; sleep 300`) })
	laptop.run("echo", "ran").prints("ran\n").shows("profile of /bin/sh")
	laptop.ibeji("info").shows("profile of /bin/sh")
	desktop.down()
	awaitDeath(t, desktop.pidIn("pid"))
}

func TestProfileThatLeavesForAnotherShell(t *testing.T) {
	laptop, _ := twins(t, api.BypassMode, withShell("bash", map[string]string{".bash_profile": "export SET=yes", ".bashrc": "exec true"}))
	laptop.run("printenv", "SET").prints("yes\n")
}

func TestInfo(t *testing.T) {
	laptop, desktop := twins(t, api.PromptMode, func(m *machine) {
		m.write(".profile", `PATH="$HOME/tools"`)
		m.write("tools/zig", "#!/bin/sh\necho 0.15.2")
		m.write("tools/node", "#!/bin/sh\nexit 1")
	})
	var info api.DeviceInfo
	check(t, json.Unmarshal([]byte(laptop.ibeji("info", "--json").ok()), &info))
	if !slices.Equal([]string{info.Name, info.OS, info.Arch, info.Home}, []string{"desktop", runtime.GOOS, runtime.GOARCH, desktop.Home}) ||
		len(info.Toolchains) != 1 || info.Toolchains["zig"] != "0.15.2" {
		t.Errorf("info is %+v", info)
	}
	laptop.ibeji("info", "laptop").shows(`name +laptop`)
	desktop.ibeji("access", "set", "laptop", "read", "deny").ok()
	laptop.ibeji("info").fails(api.Denied)
}

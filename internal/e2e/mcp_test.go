package e2e

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"ibeji/internal/api"
)

const jobID = `job ([a-z2-7]{6})`

func TestToolList(t *testing.T) {
	t.Parallel()
	listed, err := newMachine(t, "laptop").mcpSession("", nil).ListTools(t.Context(), nil)
	check(t, err)
	var reading, changing []string
	for _, tool := range listed.Tools {
		if tool.Annotations.ReadOnlyHint {
			reading = append(reading, tool.Name)
		} else {
			changing = append(changing, tool.Name)
		}
	}
	if got := strings.Join(reading, " ") + "; " + strings.Join(changing, " "); got != "check_connectivity device_info list_devices list_remote_dir list_remote_ports "+
		"list_remote_processes read_job read_remote_file search_remote_files wait_for_sync; "+
		"copy_files edit_remote_file kill_remote_process open_tunnel run_remote_command type_into_job write_remote_file" {
		t.Errorf("the tools are %s", got)
	}
	if encoded, _ := json.Marshal(listed.Tools); len(encoded) > 12_000 {
		t.Errorf("the list takes %d characters", len(encoded))
	}
}

// Meanwhile a prompt goes unanswered.
func TestNoCallOutlastsTheClient(t *testing.T) {
	withEachClient(t, func(t *testing.T, connect connector) {
		laptop, desktop := twins(t, api.BypassMode)
		laptop.share(1)
		desktop.ibeji("mode", "prompt").ok()
		claude, began := connect(laptop, "atlas"), time.Now()
		long := claude.run("echo >>../starts; " + gated("once", "../go") + "echo later | tee made; exit 4")
		if asked := desktop.answers("approve"); asked.Who != "claude@laptop" || asked.Via != "mcp" {
			t.Errorf("the prompt is %+v", asked)
		}
		claude.run("touch ../never").fails(api.TimedOut, "Nobody is there.*Do not retry in a loop")
		id := long.says(`^still running as ` + jobID + `.*\nonce$`)
		if took := time.Since(began); took >= time.Minute || !strings.Contains(claude.progress.String(), "for the person at desktop") {
			t.Errorf("that took %s, with the progress %q", took, claude.progress.String())
		}
		desktop.awaitPrompts(0)

		claude.call("read_job", arguments{"job": id, "wait_seconds": 0}).says(`^still running as job \w+; [^\n]*$`)
		claude.leave()
		rest := connect(laptop, "atlas").call("read_job", arguments{"job": id})
		desktop.write("go", "")
		rest.says(`^exit 4\nonce\nlater$`)
		if desktop.read("starts") != "\n" || desktop.has("never") || laptop.read("atlas/made") != "later\n" {
			t.Errorf("it started %q, and made %q", desktop.read("starts"), laptop.read("atlas/made"))
		}
		desktop.ibeji("trace").shows(`claude@laptop.*timed_out`)
	})
}

func TestToolDeadline(t *testing.T) {
	withEachClient(t, func(t *testing.T, connect connector) {
		l := pairedLAN(t)
		claude := connect(l.laptop, "")
		stubborn := func(name string) reply {
			return claude.call("run_remote_command", arguments{"timeout_seconds": 2, "command": "trap '' TERM; sleep 300 & echo $! >" + name + "; echo begun; wait"})
		}
		stubborn("first").fails(api.Deadline, "begun")
		awaitDeath(t, l.desktop.pidIn("first"))

		frozen := stubborn("second")
		child := l.desktop.pidIn("second")
		l.laptop.firewall("drop")
		frozen.fails(api.Deadline, "no word on whether the work has stopped")
		l.laptop.firewall("")
		awaitDeath(t, child)
		eventually(t, "a call gets through", func() bool { return claude.run("echo back").text() == "exit 0\nback" })
	})
}

func TestRepliesFitAModel(t *testing.T) {
	withEachClient(t, func(t *testing.T, connect connector) {
		laptop, desktop := twins(t, api.BypassMode)
		claude := connect(laptop, "")
		flood := claude.run(`seq 10000000 12300000; printf '\033[31merror: it broke\033[m\r\n' >&2; exit 1`)
		flood.says(`(?s)^exit 1\n10000000\n10000001\n.*\n\[206\d{5} bytes left out.*\n12300000\nerror: it broke$`)
		id, offset := flood.says(`job "(\w+)"`), flood.says(`offset (\d+)`)
		for range 40 {
			claude.call("run_remote_command", arguments{"command": "true", "cwd": nil}).says("^exit 0$")
		}
		for range 2 {
			at, _ := strconv.Atoi(offset)
			offset = claude.call("read_job", arguments{"job": id, "offset": at}).says(fmt.Sprintf(`(?s)^[^\n]*\n%d\n.*again with offset (\d+)`, 10000000+at/9))
		}

		desktop.write("wide/line", "first\n"+strings.Repeat("x", 3<<20)+"needle"+strings.Repeat("y", 2<<20)+"\nlast\n")
		claude.call("search_remote_files", arguments{"path": "wide", "pattern": "needle"}).says(`^wide/line:2:\[\d+ bytes cut\]x{10,300}needley+\[\d+ bytes cut\]$`)
		claude.call("read_remote_file", arguments{"path": "wide/line", "line": 2}).says(`^x+\n\[bytes 6 to \d+ of 5242898: call again with offset`)
		claude.call("read_remote_file", arguments{"path": "wide/line", "line": 3}).says("^last\n$")
		claude.call("read_remote_file", arguments{"path": "wide/line", "offset": -7}).says("^y\nlast\n$")

		want := "a" + strings.Repeat("語", 70_000)
		desktop.write("kanji", want)
		for _, exact := range []bool{false, true} {
			var joined []byte
			for more := []string{"", "0"}; more != nil; {
				at, _ := strconv.Atoi(more[1])
				page := claude.call("read_remote_file", arguments{"path": "kanji", "offset": at, "base64": exact})
				piece := []byte(page.blocks()[0])
				if exact {
					piece, _ = base64.StdEncoding.DecodeString(string(piece))
				}
				joined, more = append(joined, piece...), regexp.MustCompile(`offset (\d+)`).FindStringSubmatch(page.text())
			}
			if string(joined) != want {
				t.Errorf("the pages come to %d bytes", len(joined))
			}
		}
		desktop.write("mixed", "語"+strings.Repeat("x", 40_000))
		claude.call("read_remote_file", arguments{"path": "mixed", "offset": 1}).says(`^x+\n\[bytes 3 to \d+ of 40003: call again`)
		claude.run("cat kanji").says(`^exit 0\na語+\n\[.*\]\n語+$`)

		var picture bytes.Buffer
		check(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 9, 9))))
		desktop.write("shot.png", picture.String())
		desktop.write("blob", strings.Repeat("\x00\x01\xff", 9000))
		desktop.write("latin", "caf\xe9\n")
		if shown, _ := claude.call("read_remote_file", arguments{"path": "shot.png"}).result().Content[0].(*sdk.ImageContent); shown == nil || !bytes.Equal(shown.Data, picture.Bytes()) {
			t.Errorf("the picture came as %+v", shown)
		}
		claude.run("cat shot.png").says(`binary data \(image/png\)`)
		claude.run("echo before; head -c 8000 /dev/zero; echo; echo after").says(`^exit 0\nbefore\n\[8001 bytes of binary data\]\nafter\n`)
		claude.run(`for i in 1 2 3; do printf "\r$i%%"; done; printf "\na\0b\a"`).says(`^exit 0\n3%\na\\x00b\\x07\n`)
		claude.call("read_remote_file", arguments{"path": "blob"}).says(`^\[binary: .* 27000 bytes`)
		claude.call("read_remote_file", arguments{"path": "latin"}).says(`^caf\\xe9\n\n\[bytes that are not UTF-8`)

		for i := range 2000 {
			desktop.write(fmt.Sprintf("many/a-file-with-a-long-name-%04d", i), "hit")
		}
		for tool, given := range map[string]arguments{"list_remote_dir": {"path": "many"}, "search_remote_files": {"path": "many", "pattern": "hit"}} {
			given["offset"], _ = strconv.Atoi(claude.call(tool, given).says(`(?s)name-0000.*offset (\d+)`))
			claude.call(tool, given).says(fmt.Sprintf(`^[\w/-]*name-%04d`, given["offset"]))
		}
	})
}

func TestToolRunsScriptsAsAShellWould(t *testing.T) {
	withEachClient(t, func(t *testing.T, connect connector) {
		t.Parallel()
		laptop, desktop := newMachine(t, "laptop"), newMachine(t, "desktop")
		daemon := desktop.ibeji("daemon").onTerminal(80, 24)
		eventually(t, "the daemon answers", desktop.Client().Answers)
		pairUp(laptop.up(), desktop, api.BypassMode)
		claude := connect(laptop, "")
		desktop.write("a dir/file", "")
		for script, want := range map[string]string{
			"cat <<'END'\n$HOME `x`\nEND":                                "exit 0\n$HOME `x`",
			"ls\necho $WORD # a comment":                                 "exit 0\nfile\ntwo words",
			"echo before; true &":                                        "exit 0\nbefore",
			"sleep 20 & echo word; exit 3":                               "exit 3\nword",
			"read line || echo no input; exit 5":                         "exit 5\nno input",
			"kill -TERM $$":                                              "exit 143 (signal TERM)",
			"(echo Password: >/dev/tty) 2>/dev/null || echo no terminal": "exit 0\nno terminal",
		} {
			claude.call("run_remote_command", arguments{"command": script, "cwd": laptop.path("a dir"), "env": arguments{"WORD": "two words"}}).says("^" + regexp.QuoteMeta(want) + "$")
		}
		claude.call("run_remote_command", arguments{"command": "touch ~/ran", "cwd": "missing"}).fails(api.NotFound, "nothing ran")
		claude.call("run_remote_command", arguments{"cmd": "touch ~/ran"}).fails(api.Usage, "cmd")
		claude.call("run_remote_command", arguments{"command": "touch ran", "device": "Laptop"}).fails(api.Usage, "this machine")
		claude.call("read_remote_file", arguments{"path": "laptop:.profile"}).fails(api.Usage, "this machine")
		if desktop.has("ran") || laptop.has("ran") || strings.Contains(daemon.stdout.String(), "Password") {
			t.Errorf("something ran, or the daemon's terminal shows %q", daemon.stdout.String())
		}
		daemon.signal(syscall.SIGTERM)
		daemon.ok()
	})
}

func TestServerPrintsOnlyTheProtocol(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	laptop.down()
	server := laptop.ibeji("mcp")
	in := server.openInput()
	fmt.Fprintln(in, `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"Visual Studio Code","version":"1"}}}`)
	fmt.Fprintln(in, `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	run := func(id int, command string) {
		fmt.Fprintf(in, `{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"run_remote_command","arguments":{"command":%q}}}`+"\n", id, command)
	}
	run(1, "echo $IBEJI_ASKER")
	server.shows(`exit 0\\nvscode@laptop`)
	desktop.down()
	run(2, "true")
	server.shows(`"id":2.*unreachable`)
	desktop.up()
	laptop.awaitStatus(api.Live)
	run(3, "echo $$ >pid; exec sleep 300")
	job := desktop.pidIn("pid")
	in.Close()
	for line := range strings.Lines(server.ok()) {
		if !json.Valid([]byte(line)) || !strings.HasPrefix(line, `{"jsonrpc":"2.0"`) {
			t.Errorf("it printed %q", line)
		}
	}
	awaitDeath(t, job)
}

func TestToolsAtTheGate(t *testing.T) {
	withEachClient(t, func(t *testing.T, connect connector) {
		laptop, desktop := twins(t, api.PromptMode)
		claude := connect(laptop, "")
		cancelled := claude.run("touch ran")
		desktop.awaitPrompts(1)
		cancelled.cancel()
		desktop.awaitPrompts(0)

		declined := claude.call("write_remote_file", arguments{"path": "notes/new/a.txt", "content": "one\r\ntwo\r\ntwo\r\n"})
		desktop.answers("deny", "notes/new/a.txt", "nothing")
		declined.fails(api.Declined, "ask your user")
		if desktop.has("ran") || desktop.has("notes") {
			t.Fatal("something was done unasked")
		}
		written := claude.call("write_remote_file", arguments{"path": "notes/new/a.txt", "content": "one\r\ntwo\r\ntwo\r\n"})
		desktop.answers("approve")
		written.says("^made ")
		check(t, os.Chmod(desktop.path("notes/new/a.txt"), 0o751))
		edit := func(path, old string) reply {
			return claude.call("edit_remote_file", arguments{"path": path, "old_string": old, "new_string": "1\n2"})
		}
		edit("notes/new/a.txt", "three").fails(api.NotFound, "not in the file")
		edit("notes/new/a.txt", "two").fails(api.Usage, "2 times")
		edited := edit("notes/new/a.txt", "one\ntwo")
		if diff := desktop.answers("approve").Diff; strings.Join(diff[1:], " ") != "-one -two +1 +2" {
			t.Errorf("the diff is %q", diff)
		}
		edited.says("changed 1 place")
		if info, _ := os.Stat(desktop.path("notes/new/a.txt")); desktop.read("notes/new/a.txt") != "1\r\n2\r\ntwo\r\n" || info.Mode() != 0o751 || desktop.count("notes/new") != 1 {
			t.Errorf("the file is %q, %v", desktop.read("notes/new/a.txt"), info.Mode())
		}

		// Not even whether the text is there is told of a private file, by whatever name.
		desktop.write(".netrc", "secret")
		desktop.link("notes/link", "../.netrc")
		probe := edit("notes/link", "guess")
		desktop.answers("deny", "private", ".netrc")
		probe.fails(api.Declined, "")
		claude.call("write_remote_file", arguments{"path": ".ibeji/access.json", "content": ""}).fails(api.Denied, "own state")
		laptop.write(".ssh/id_ed25519", "key")
		claude.call("copy_files", arguments{"direction": "upload", "local_path": ".ssh", "remote_path": "notes"}).fails(api.Denied, "private on this machine")
		claude.call("copy_files", arguments{"direction": "download", "local_path": "~/.profile", "remote_path": "notes/new/a.txt"}).fails(api.Denied, "private on this machine")

		withdrawn := claude.run("touch ran")
		desktop.awaitPrompts(1)
		desktop.ibeji("pause").ok()
		withdrawn.fails(api.Paused, "tell your user")
		claude.call("list_remote_dir", arguments{}).fails(api.Paused, "")
	})
}

func TestAgentsDay(t *testing.T) {
	withEachClient(t, func(t *testing.T, connect connector) {
		laptop, desktop := twins(t, api.BypassMode)
		laptop.write("atlas/pkg/a.txt", "first")
		laptop.space("add", "atlas", "desktop:elsewhere").ok()
		claude := connect(laptop, "atlas/pkg")
		claude.call("list_devices", arguments{}).says(`^desktop: live\nspace atlas .*\n.* start in .*/elsewhere/pkg$`)
		claude.call("device_info", arguments{"device": "desktop"}).says(`^desktop: \w+/\w+, \d+ CPUs`)
		laptop.write("atlas/pkg/a.txt", "second")
		claude.run("cat a.txt; echo made >b.txt").says("^exit 0\nsecond$")
		claude.call("list_remote_dir", arguments{}).says("^a.txt\t6 B\nb.txt\t5 B$")
		claude.call("search_remote_files", arguments{"pattern": "MADE", "ignore_case": true, "glob": "*.txt"}).says("^b.txt:1:made$")
		claude.call("search_remote_files", arguments{"pattern": "made", "path": "desktop:"}).says("^desktop:elsewhere/pkg/b.txt:1:made$")

		laptop.write("atlas/pkg/a.txt", "third")
		claude.call("read_remote_file", arguments{"path": "a.txt"}).says("^third$")

		var edits []reply
		claude.call("write_remote_file", arguments{"path": "b.txt", "content": "a b c d e f"}).says("^replaced .*/elsewhere/pkg/b.txt")
		for letter := range strings.FieldsSeq("a b c d e f") {
			edits = append(edits, claude.call("edit_remote_file", arguments{"path": "b.txt", "old_string": letter, "new_string": strings.ToUpper(letter)}))
		}
		for _, each := range edits {
			each.says("changed")
		}
		laptop.holds("atlas/pkg/b.txt", "A B C D E F")
		claude.call("wait_for_sync", arguments{}).says("^atlas is in sync$")

		laptop.write("data/.env", "secret")
		laptop.write("data/set", "1")
		claude.call("copy_files", arguments{"direction": "upload", "local_path": "../../data", "remote_path": "~"}).says(`(?s)^copied 1 file.*left behind: .*\.env`)
		claude.call("copy_files", arguments{"direction": "upload", "local_path": "", "remote_path": "~"}).fails(api.Usage, "needs both")
		claude.call("copy_files", arguments{"direction": "download", "local_path": "~/back", "remote_path": "~/data/set"}).says("^copied 1 file")
		laptop.holds("back", "1")

		web := httptest.NewServer(http.NotFoundHandler())
		defer web.Close()
		port, _ := strconv.Atoi(web.URL[strings.LastIndex(web.URL, ":")+1:])
		claude.call("check_connectivity", arguments{"target": web.URL}).says("^reached .*HTTP 404")
		local := claude.call("open_tunnel", arguments{"port": port}).says(`localhost:\d+`)
		claude.call("list_remote_ports", arguments{}).says(fmt.Sprintf(`(?s)\b%d on 127.0.0.1.*tunnel desktop:%[1]d`, port))
		laptop.curl(local).prints("404 page not found\n")
		claude.call("open_tunnel", arguments{"port": port, "close": true}).says("^closed")

		id := claude.call("run_remote_command", arguments{"command": "echo $$ >~/pid; printf 'rea\\033[1mdy'; exec sleep 300", "detach": true}).says(jobID)
		claude.call("read_job", arguments{"job": id, "until": "ready"}).says("\nready$")
		claude.call("list_remote_processes", arguments{}).says("^" + id + " running.*claude@laptop")
		claude.call("kill_remote_process", arguments{"job": id}).says("signal TERM")
		awaitDeath(t, desktop.pidIn("pid"))
		claude.call("read_job", arguments{"job": id}).says(`^exit 143 \(signal TERM\)$`)
		claude.call("type_into_job", arguments{"job": id, "text": "x"}).fails(api.Usage, "nothing was typed")
	})
}

func TestAgentLearnsWhatBecameOfAJob(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	claude := goAgent(laptop, "")
	cut := claude.run("echo $IBEJI_JOB >id; echo begun; echo $$ >pid; exec sleep 300")
	desktop.pidIn("pid")
	desktop.down()
	claude.call("list_remote_dir", arguments{}).fails(api.Unreachable, "start its daemon|comes back|may have been done")
	desktop.up()
	cut.fails(api.Unreachable, "Do not start it again")
	laptop.awaitStatus(api.Live)
	claude.call("read_job", arguments{"job": strings.TrimSpace(desktop.read("id")), "offset": 0}).says(`ran, and was stopped before its end .*daemon.*\nbegun$`)

	id := claude.call("run_remote_command", arguments{"command": "PS1='% ' sh", "terminal": true}).says(jobID)
	claude.call("read_job", arguments{"job": id, "until": "%"}).says("%")
	claude.call("type_into_job", arguments{"job": id, "text": "sleep 1; seq 100\n", "until": "% "}).says(`scrolled off\n(?s).*\n100\n%$`)
	claude.call("read_job", arguments{"job": id, "offset": 0}).says(`\n1\n2\n3\n`)
	desktop.ibeji("pause").ok()
	eventually(t, "the job has ended", func() bool { return !laptop.job(id).Running() })
	desktop.ibeji("resume").ok()
	claude.call("read_job", arguments{"job": id}).says(`was stopped before its end \(paused`)
}

func TestAgentDrivesATerminal(t *testing.T) {
	laptop, desktop := twins(t, api.PromptMode)
	need(t, "vim")
	claude := goAgent(laptop, "")
	desktop.write("list", "one\ntwo\n")
	started := claude.call("run_remote_command", arguments{"command": "vim -u NONE -N list", "terminal": true})
	desktop.answers("approve", "has a terminal")
	id := started.says(jobID)
	claude.call("read_job", arguments{"job": id, "until": "two"}).says(`row 1, column 1\none\ntwo\n~`)
	claude.call("type_into_job", arguments{"job": id, "keys": []string{"Down"}, "wait_seconds": 0}).says(jobID)
	claude.call("type_into_job", arguments{"job": id, "text": "A and a half", "keys": []string{"esc"}, "until": "half"}).says(`\none\ntwo and a half\n`)

	person := laptop.ibeji("attach", id).onTerminal(80, 24)
	eventually(t, "the person has control", func() bool { return laptop.job(id).Driver == "laptop" })
	claude.call("type_into_job", arguments{"job": id, "text": "dd"}).fails(api.Busy, "laptop has control")
	claude.call("read_job", arguments{"job": id}).says("laptop has control")
	person.types("\x1dh")
	eventually(t, "control is handed back", func() bool { return laptop.job(id).Driver == "" })
	claude.call("type_into_job", arguments{"job": id, "text": ":wq\n", "wait_seconds": 40}).says(`exit 0`)
	desktop.holds("list", "one\ntwo and a half\n")

	// Another's shell is asked about once, and not at each key.
	desktop.detach("shell", "desktop", "--name", "theirs", "--", "cat")
	typed := claude.call("type_into_job", arguments{"job": "theirs", "text": "first", "until": "first"})
	if asked := desktop.answers("approve", "take control", "10 minutes"); !slices.Contains(asked.Capabilities, api.CanControl) {
		t.Errorf("the prompt is %+v", asked)
	}
	typed.says("\nfirst$")
	claude.call("type_into_job", arguments{"job": "theirs", "text": " second", "until": "second"}).says("\nfirst second$")
	desktop.ibeji("access", "set", "claude@laptop", "control", "deny").ok()
	claude.call("type_into_job", arguments{"job": "theirs", "text": "third"}).fails(api.Denied, "Do not retry")
}

func TestInstallForClients(t *testing.T) {
	t.Parallel()
	laptop := newMachine(t, "laptop")
	laptop.write(".claude.json", `{"theme": "dark"}`)
	for client := range strings.FieldsSeq("claude codex cursor vscode gemini") {
		var installed struct{ Path string }
		check(t, json.Unmarshal([]byte(laptop.ibeji("mcp", "install", client, "--json").ok()), &installed))
		settings, err := os.ReadFile(installed.Path)
		check(t, err)
		if !strings.Contains(string(settings), binary) || !strings.Contains(string(settings), string(laptop.Dir())) {
			t.Errorf("%s has %s", client, settings)
		}
	}
	laptop.ibeji("mcp", "install", "emacs").fails(api.Usage).shows("claude, ")
	if !strings.Contains(laptop.read(".claude.json"), `"theme": "dark"`) {
		t.Error("a setting was lost")
	}
}

func TestRedrawnLinesAreText(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	claude := goAgent(laptop, "")
	for printed, want := range map[string]string{
		"a.bin 10%\b\b\b20%\b\b\b30%\b\b\bCRC failed\n": "a.bin CRC failed",
		"O\bOP\bPT\bTI\bIO\bON\bNS\bS\n":                "OPTIONS",
		"1/2\b\b\b\b\b\b\r\x1b[1m2/2\x1b[m\r\n":         "2/2",
		"\x1b[1G1 of 2\x1b[2K\x1b[G2 of 2\x1b[0G\n":     "2 of 2",
		"\x1b]0;✳ a title\atext\n":                      "text",
	} {
		desktop.write("printed", printed)
		claude.run("cat printed").says("^exit 0\n" + want + "$")
	}
	desktop.write("pattern", "/\bword\b/")
	claude.run("cat pattern").says(`/\\x08word\\x08/`)
}

func TestEndedTerminalPromisesNoMoreThanIsKept(t *testing.T) {
	laptop, _ := twins(t, api.BypassMode)
	claude := goAgent(laptop, "")
	id := claude.call("run_remote_command", arguments{"command": "read x; seq 100", "terminal": true}).says(jobID)
	claude.call("type_into_job", arguments{"job": id, "text": "\n", "wait_seconds": 40}).says(`exit 0.*has scrolled off is not kept`)
}

func TestReadKeepsAnOldEncodingsFirstByte(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	claude := goAgent(laptop, "")
	desktop.write("latin", "one\n\xa3100\n")
	claude.call("read_remote_file", arguments{"path": "latin", "line": 2}).says(`^\\xa3100\n`)
	claude.call("read_remote_file", arguments{"path": "latin", "offset": 4}).says(`^\\xa3100\n`)
}

func TestEditsAndLineEndings(t *testing.T) {
	laptop, desktop := twins(t, api.BypassMode)
	claude := goAgent(laptop, "")
	for _, each := range []struct{ file, old, new, want string }{
		{"a\r\nb\r\n", "\r\n", "\n", "a\nb\n"},
		{"a\r\nb\r\n", "a\r\n", "x\ny\n", "x\r\ny\r\nb\r\n"},
		{"a\r\nb\r\nc\n", "a\nb", "x\ny", "x\r\ny\r\nc\n"},
		{"a\r\nb\nc\n", "b\nc", "x\ny", "a\r\nx\ny\n"},
	} {
		desktop.write("file", each.file)
		claude.call("edit_remote_file", arguments{"path": "file", "old_string": each.old, "new_string": each.new, "replace_all": true}).says("^changed")
		if got := desktop.read("file"); got != each.want {
			t.Errorf("%q gave %q", each, got)
		}
	}
}

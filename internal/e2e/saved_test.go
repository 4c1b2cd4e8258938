package e2e

import (
	"crypto/tls"
	"encoding/json"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"ibeji/internal/api"
)

// savedState has the state folders of three machines, as format 1 wrote them. It is never changed.
const savedState = "testdata/state-1"

// savedNotes is what the people at those machines knew.
type savedNotes struct {
	Saved                      time.Time
	UnusedCode, Authority, Job string
	PhoneCookie                string
}

func savedMachines(t *testing.T) []*machine {
	return []*machine{newMachine(t, "laptop").up(), newMachine(t, "desktop").up(), newMachine(t, "friend").up()}
}

// placeholders pairs what differs from one run to the next with what stands for it.
func placeholders(machines []*machine) (pairs []string) {
	for _, m := range machines {
		pairs = append(pairs, m.Home, "$HOME_OF_"+m.Name, m.address(), "$ADDRESS_OF_"+m.Name)
	}
	return pairs
}

// copyState changes only the files that are text. It leaves out those that each start makes anew.
func copyState(t *testing.T, from, to string, change func(string) string) {
	check(t, fs.WalkDir(os.DirFS(from), ".", func(name string, entry fs.DirEntry, err error) error {
		if top, _, _ := strings.Cut(name, "/"); err != nil || !entry.Type().IsRegular() || slices.Contains([]string{"browser", "config.toml", "daemon.lock", "logs", "ssh"}, top) {
			return err
		}
		content, err := os.ReadFile(filepath.Join(from, name))
		if check(t, err); strings.Contains(name, ".json") {
			content = []byte(change(string(content)))
		}
		check(t, os.MkdirAll(filepath.Dir(filepath.Join(to, name)), 0o700))
		return os.WriteFile(filepath.Join(to, name), content, 0o600)
	}))
}

// restored returns the saved machines, stopped. Their times are moved on, so that nothing has expired.
func restored(t *testing.T) (laptop, desktop, friend *machine, notes savedNotes) {
	t.Parallel()
	encoded, err := os.ReadFile(savedState + "/notes.json")
	check(t, err)
	check(t, json.Unmarshal(encoded, &notes))
	machines := savedMachines(t)
	pairs := placeholders(machines)
	slices.Reverse(pairs)
	for _, m := range machines {
		m.down()
		copyState(t, filepath.Join(savedState, m.Name), string(m.Dir()), func(saved string) string {
			return regexp.MustCompile(`\d{4}-\d\d-\d\dT[^"]+`).ReplaceAllStringFunc(strings.NewReplacer(pairs...).Replace(saved), func(spelled string) string {
				then, err := time.Parse(time.RFC3339, spelled)
				check(t, err)
				return then.Add(time.Since(notes.Saved)).Format(time.RFC3339Nano)
			})
		})
	}
	return machines[0], machines[1], machines[2], notes
}

// TestSaveState is how savedState was made. After a change of format, add another beside it.
func TestSaveState(t *testing.T) {
	into := os.Getenv("SAVE_STATE")
	if into == "" {
		t.Skip("SAVE_STATE names no folder")
	}
	machines := savedMachines(t)
	laptop, desktop, friend := machines[0], machines[1], machines[2]
	pairUp(laptop, desktop, api.BypassMode)
	laptop.write("atlas/src/main.go", "package main\n")
	check(t, os.Symlink("src/main.go", laptop.path("atlas/link")))
	laptop.share(3)
	check(t, os.Remove(laptop.path("atlas/file0")))
	laptop.wait().ok()
	notes := savedNotes{Job: laptop.detach("run", "--", "echo out; echo err >&2; exit 3")}
	laptop.ibeji("attach", notes.Job).exits(3)
	laptop.ibeji("tunnel", "desktop:17749").ok()

	desktop.ibeji("mode", "prompt").ok()
	desktop.ibeji("access", "set", "claude@laptop", "run", "deny").ok()
	asked := laptop.ibeji("run", "--cwd", "desktop:/", "-e", "WORD=remembered", "--", "echo $WORD").start()
	desktop.answers("approve --always")
	asked.ok()
	friend.joins(desktop, api.WatchLevel, "--for", "1w")
	notes.UnusedCode = desktop.invite(api.ControlLevel).Code
	friend.join(desktop, "0000-0000").fails(api.Denied)
	invitation := report[api.Invitation](desktop, "phone")
	phone := newClient(t, invitation.URL).enrol(invitation.URL)
	phone.gets("not_paired", "enrol", `{"token": "wrong"}`)
	origin, _ := url.Parse(phone.origin)
	cookie := phone.Jar.Cookies(origin)[0]
	notes.Authority, notes.PhoneCookie = invitation.Authority, cookie.Value

	// A crash leaves the last write in the journal, and out of the base.
	pairs := placeholders(machines)
	laptop.write("atlas/file1", "edited")
	eventually(t, "the edit has arrived", func() bool { return desktop.read("atlas/file1") == "edited" })
	for _, m := range machines {
		check(t, m.Process().Kill())
		_ = m.Stop()
		copyState(t, string(m.Dir()), filepath.Join(into, m.Name), strings.NewReplacer(append(pairs, ": "+origin.Port(), ": 17750")...).Replace)
	}
	notes.Saved = time.Now()
	encoded, _ := json.MarshalIndent(notes, "", "  ")
	check(t, os.WriteFile(filepath.Join(into, "notes.json"), encoded, 0o600))
}

func TestSavedStateOpensWhole(t *testing.T) {
	laptop, desktop, friend, notes := restored(t)
	desktop.up()
	laptop.up().awaitStatus(api.Live)
	laptop.ibeji("run", "--cwd", "desktop:/", "-e", "WORD=remembered", "--", "echo $WORD").prints("remembered\n")
	laptop.run("true").env(api.AgentVariable + "=claude").fails(api.Denied)
	desktop.ibeji("access").shows(`laptop +allow +ask +ask +ask`)
	desktop.ibeji("trace", "-n", "1000").shows(`laptop → desktop.*twin.offer`)
	laptop.ibeji("tunnel").shows("desktop:17749")
	laptop.ibeji("attach", notes.Job).exits(3).prints("out\n").shows("err")

	friend.up().ibeji("ps", "desktop").shows(notes.Job)
	friend.ibeji("ls", "desktop:").fails(api.Denied)
	friend.join(desktop, notes.UnusedCode).ok()

	// Its folders are gone, and so all that is known of the space comes from its records.
	desktop.awaitState(api.SyncHalted)
	if space := list[api.Space](desktop, "space", "list")[0]; space.Files == 0 || space.Master || space.TwinPath != api.Raw(laptop.path("atlas")) {
		t.Errorf("the space is %+v", space)
	}
	desktop.space("log").shows("deleted +file0")
	desktop.ibeji("mode", "bypass").ok()
	laptop.space("resume", "atlas").ok()
	desktop.space("resume", "atlas").ok()
	desktop.space("restore", "file0").ok()
	desktop.wait().ok()
	laptop.holds("atlas/file0", "0")

	needWebApp(t)
	invitation := report[api.Invitation](desktop, "phone")
	origin, _, _ := strings.Cut(invitation.URL, "/#")
	// The authority will expire one day, so it is only compared.
	phone := client{&http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}}, t, origin}
	phone.gets("phone:browser", "session", "", "Cookie", "__Host-ibeji-"+origin[strings.LastIndex(origin, ":")+1:]+"="+notes.PhoneCookie)
	if invitation.Authority != notes.Authority {
		t.Error("the phone would have to trust a new authority")
	}
}

func TestEachStoredFileIsReportedAndLeftAlone(t *testing.T) {
	laptop, desktop, friend, notes := restored(t)
	// These concern one thing only. Any other keeps the daemon from starting.
	failsAlone := map[string][]string{"job.json": {"attach", "desktop", notes.Job}, "journal": {"space", "wait", "atlas"}, "phone-certificates.json": {"phone"}}
	tried := map[string]bool{}
	for _, m := range []*machine{desktop, laptop, friend} {
		check(t, fs.WalkDir(os.DirFS(m.Home), ".ibeji", func(name string, entry fs.DirEntry, err error) error {
			base := entry.Name()
			if tried[base] || filepath.Ext(base) != ".json" && base != "journal" && base != "id_ed25519" {
				return err
			}
			good, command := m.read(name), []string{"devices"}
			if tried[base] = true; failsAlone[base] != nil {
				command = failsAlone[base]
			}
			if _, missing := os.Stat("../cockpit/static/app.js"); missing != nil && command[0] == "phone" {
				return nil
			}
			for _, bad := range []string{good[:min(len(good)/2, 100)], strings.NewReplacer(`"version": 1`, `"version": 99`, "journal 1", "journal 99", "OPENSSH", "NEWER").Replace(good)} {
				m.write(name, bad)
				failed := m.ibeji(command...)
				if failed.shows(regexp.QuoteMeta(m.path(name)) + `.*\n.+`); failed.status() == 0 {
					t.Errorf("%s did not fail", command)
				}
				if m.ibeji("daemon", "--stop").ok(); m.read(name) != bad {
					t.Errorf("%s was overwritten", name)
				}
			}
			m.write(name, good)
			return err
		}))
	}
	if len(tried) != 14 {
		t.Errorf("only these were tried: %v", tried)
	}
}

package sync

import (
	"crypto/sha256"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"ibeji/internal/transfer"
	"ibeji/sync/folder"
	"ibeji/sync/plan"
)

// impostor is a master that sends whatever a test wants to a real replica.
func impostor(t *testing.T, e *end) *wire {
	e.open()
	toReplica, fromUs := io.Pipe()
	toUs, fromReplica := io.Pipe()
	session := NewSession(Options{Folder: e.folder, Log: func(plan.Side, []plan.Step) {}, Changed: func() {}})
	go session.Run(t.Context(), toReplica, fromReplica) //nolint:errcheck // It ends with the test.
	t.Cleanup(func() { <-session.ended; fromUs.Close(); fromReplica.Close() })
	x := transfer.NewWire[message](t.Context(), toUs, fromUs)
	x.Unasked = func(m message) (bool, error) { return m.Hello != nil || m.Report != nil, nil }
	x.Send(message{Hello: &hello{Epoch: "any"}})
	x.Send(message{Scan: &scanRequest{Exact: true}})
	return x
}

func TestTwinWritesNothingOutsideTheRules(t *testing.T) {
	r := newRig(t, exactWatcher)
	outside := r.a.root
	r.a.write("victim=untouched")
	r.b.write(".git/hooks/keep=", ".git/config=", ".gitignore=.env\nignored/", ".env=secret", "ignored/x=", "plain=text")
	must(t, os.Symlink(outside, r.b.path("out")))
	must(t, os.Symlink(".git", r.b.path("in")))
	before := snapshot(r.b.root)

	entry := func(content string) plan.Entry {
		return plan.Entry{Kind: plan.File, Size: int64(len(content)), Hash: sha256.Sum256([]byte(content)), Perm: 0o4777}
	}
	file, dir := entry("x"), plan.Entry{Kind: plan.Dir}
	var steps []plan.Step
	for _, path := range []string{
		"../a/new", filepath.Join(outside, "new"), "..", ".", "", "x//y", "x/../../a/new", "out/new", "in/hooks/x", "ignored/new", "nul\x00",
		".git/hooks/x", ".GIT/hooks/x", ".Git", ".git.", ".git ", "GIT~1", ".g\u200cit", ".git::$DATA", "plain/x", ".ibeji-staging", strings.Repeat("x/", 3000) + "x",
	} {
		steps = append(steps, plan.Step{Path: path, To: file}, plan.Step{Path: path, To: dir})
	}
	steps = append(steps,
		plan.Step{Path: ".env", Was: entry("secret"), To: file},
		plan.Step{Path: ".env", Was: plan.Entry{Kind: plan.Ignored}},
		plan.Step{Path: "out/victim", Was: entry("untouched")},
		plan.Step{Path: "stolen", To: entry("secret"), From: ".env"},
		plan.Step{Path: "stolen", To: entry("untouched"), From: "../a/victim"},
		plan.Step{Path: "stolen", To: plan.Entry{Kind: plan.File}, From: ".env"},
		plan.Step{Path: "plain", Was: entry("text"), To: file, Aside: "../a/plain"},
		plan.Step{Path: "plain", Was: entry("text"), To: file, Aside: ".gitignore"},
	)
	refused := len(steps)
	// A link and a folder of one name in one batch must not lead outside either.
	link := plan.Entry{Kind: plan.Link, Text: outside}
	steps = append(steps, plan.Step{Path: "new", To: dir}, plan.Step{Path: "new/link", To: link}, plan.Step{Path: "new/link", To: dir},
		plan.Step{Path: "new/link/x", To: file}, plan.Step{Path: "new/.git", To: file})

	x := impostor(t, r.b)
	x.Send(message{Apply: &folder.Batch{Number: 1, Steps: steps}})
	for _, step := range steps {
		if step.NeedsContent() {
			_, err := io.Copy(x, transfer.Replay([][]byte{[]byte("x")}))
			must(t, err)
		}
	}
	must(t, x.Flush())
	results, err := x.Await(func(m message) *[]folder.Result { return m.Results })
	must(t, err)
	for i, result := range results[:refused] {
		if result.Outcome == folder.Done {
			t.Errorf("%+.60v was taken", steps[i])
		}
	}
	before["new"], before["new/link"] = "/", "-> "+outside
	hooks, _ := os.ReadDir(r.b.path(".git/hooks"))
	if r.a.holds("victim=untouched"); !maps.Equal(snapshot(r.b.root), before) || len(hooks) != 1 {
		t.Errorf("b now holds %q", snapshot(r.b.root))
	}

	// Nor can it read what does not sync.
	fetches := []plan.Step{{Path: ".env", To: entry("secret")}, {Path: "out/victim", To: entry("untouched")}, {Path: "../a/victim", To: entry("untouched")}, {Path: ".git/config", To: file}}
	x.Send(message{Fetch: &fetches})
	for _, step := range fetches {
		// With room for no content, a single byte of it is an error of the stream's.
		receiver, got := transfer.NewReceiver(x, -1, new(atomic.Int64)), &transfer.Incoming{}
		must(t, errors.Join(receiver.Expect(got), receiver.Finish()))
		if refusal, ok := errors.AsType[*transfer.FileError](got.Err); !ok || !refusal.AtSender {
			t.Errorf("%s gave %v", step.Path, got.Err)
		}
	}
}

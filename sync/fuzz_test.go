package sync

import (
	"bytes"
	"context"
	"crypto/sha256"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"ibeji/internal/transfer"
	"ibeji/sync/folder"
	"ibeji/sync/plan"
)

// spelledEntry reads "/" as a folder, "@target" as a link, "?" and "!" as unknown and ignored, "" as nothing and all else as a file's content.
func spelledEntry(spelled string) plan.Entry {
	if target, isLink := strings.CutPrefix(spelled, "@"); isLink {
		return plan.Entry{Kind: plan.Link, Text: target}
	} else if kind, ok := map[string]plan.Kind{"": plan.Absent, "/": plan.Dir, "?": plan.Unknown, "!": plan.Ignored}[spelled]; ok {
		return plan.Entry{Kind: kind}
	}
	return plan.Entry{Kind: plan.File, Exec: spelled[0] == '#', Perm: 0o4777, Size: int64(len(spelled)), Hash: sha256.Sum256([]byte(spelled))}
}

// recite sends a script's messages, one a line: a verb, then steps spelled as path,was,to,from,aside.
func recite(x *wire, script string) {
	x.Send(message{Hello: &hello{Epoch: "any"}})
	for number, line := range strings.Split(script, "\n") {
		verb, rest, _ := strings.Cut(line, " ")
		var (
			steps   []plan.Step
			paths   []string
			sent    [][]byte
			results []folder.Result
			news    = report{Asked: verb != "news", Contents: folder.Contents{}}
		)
		for spelled := range strings.FieldsSeq(rest) {
			field := strings.Split(spelled+",,,,", ",")
			step := plan.Step{Path: field[0], Was: spelledEntry(field[1]), To: spelledEntry(field[2]), From: field[3], Aside: field[4]}
			if step.NeedsContent() {
				sent, news.Contents[step.To.Hash] = append(sent, []byte(field[2])), []byte(field[2])
			}
			steps, paths, results = append(steps, step), append(paths, step.Path), append(results, folder.Result{Outcome: folder.Outcome(step.To.Kind)})
			news.Changes = append(news.Changes, plan.Change{Path: step.Path, Entry: step.To})
		}
		x.Send(map[string]message{
			"scan": {Scan: &scanRequest{Exact: true, Doubt: paths}}, "track": {Scan: &scanRequest{Tracked: &tracked{paths}}},
			"apply": {Apply: &folder.Batch{Number: uint64(number), Steps: steps}}, "fetch": {Fetch: &steps}, "took": {Took: &steps},
			"flush": {Flush: &flushRequest{uint64(number)}}, "listen": {Listen: &listen{Permit: true}}, "announce": {Announce: uint64(number)},
			"report": {Report: &news}, "news": {Report: &news}, "results": {Results: &results},
		}[verb])
		if verb == "apply" {
			_, _ = io.Copy(x, transfer.Replay(sent))
			_ = x.Flush()
		}
	}
	x.Drain()
}

// FuzzTwin has a twin say anything to a real master or replica. Nothing outside the
// space or in .git changes, neither is sent, and a file that is gone is in the trash.
func FuzzTwin(f *testing.F) {
	f.Add(false, "scan\napply new,,/ new/a,,#text link,,@../a plain,text,other,,plain.conflict-from-b\nfetch dir/file,,inner\nflush\nlisten")
	f.Add(false, "scan\napply moved,,inner,dir/file dir/file,inner, dir,/, out,@../a,/ out/victim,,x in/config,,x\ntook plain,text,x")
	f.Add(false, "scan ../a .git\ntrack .git/config out/victim\napply .gitignore,,!.git\nscan\nfetch .git/config,,1234567 out/victim,,1234567")
	f.Add(true, "report plain,,other new,,/ new/a,,text dir,,?\nresults a b c d\nreport\nresults a b\nnews plain,, out,,/ out/victim,,x\nreport in,,! .git,,!")
	f.Add(true, "report plain,,text dir,,/ dir/file,,inner in,,@.git out,,@../a\nnews dir,, link,,@..\nannounce\nnews link,,/ link/x,,x plain,,#text")
	f.Fuzz(func(t *testing.T, asMaster bool, script string) {
		// Too long a script has content that a sender would wait to be asked for.
		script = script[:min(len(script), 16<<10)]
		r := newRig(t, noWatcher)
		r.a.write("victim=private")
		r.b.write(".git/config=private", "plain=text", "dir/file=inner")
		must(t, os.Symlink("../a", r.b.path("out")))
		must(t, os.Symlink(".git", r.b.path("in")))
		if asMaster {
			r.b.side = plan.Master
		}
		r.b.open()

		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		var said bytes.Buffer
		recite(transfer.NewWire[message](ctx, new(bytes.Buffer), &said), script)
		heard, answers := io.Pipe()
		go func() {
			session := NewSession(Options{Folder: r.b.folder, Machines: [2]string{"a", "b"}, Log: func(plan.Side, []plan.Step) {}, Changed: func() {}})
			_ = session.Run(ctx, &said, answers)
			answers.Close()
		}()
		if answered, _ := io.ReadAll(heard); bytes.Contains(answered, []byte("private")) && !strings.Contains(script, "private") {
			t.Error("what does not sync was sent")
		}

		r.a.holds("victim=private")
		beside, _ := os.ReadDir(r.b.path(".."))
		if git, _ := os.ReadDir(r.b.path(".git")); r.b.read(".git/config") != "private" || len(git) > 1 || len(beside) != 3 {
			t.Errorf("there is now %v in .git, and %v beside the space", git, beside)
		}
		kept := slices.AppendSeq(r.b.trashed(), maps.Values(snapshot(r.b.root)))
		if !slices.Contains(kept, "text") || !slices.Contains(kept, "inner") {
			t.Errorf("only %q is left", kept)
		}
	})
}

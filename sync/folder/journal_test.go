package folder

import (
	"crypto/sha256"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"ibeji/sync/plan"
)

// Package gob passes over a field that has been renamed, and a base with none of its hashes would still load.
func TestSavedJournalsOpenWhole(t *testing.T) {
	load := func(machine string) stored {
		paths, _ := filepath.Glob("../../internal/e2e/testdata/state-1/" + machine + "/spaces/*/journal")
		found, _, err := (&journal{path: paths[0]}).load()
		if err != nil {
			t.Fatal(err)
		}
		return found
	}
	file := func(content string) plan.Entry {
		return plan.Entry{Kind: plan.File, Exec: true, Size: int64(len(content)), Hash: sha256.Sum256([]byte(content))}
	}
	master, replica := load("laptop"), load("desktop")
	if master.partner != replica.epoch || replica.partner != master.epoch || master.settled == 0 || master.kept.Identity[0] == 0 {
		t.Errorf("the master has %+v", master)
	}
	want := map[string]plan.Entry{"src": {Kind: plan.Dir}, "src/main.go": file("package main\n"), "link": {Kind: plan.Link, Text: "src/main.go"}, "file1": file("1"), "file2": file("2")}
	for path, entry := range want {
		if seen := master.index.Get(path); !master.base.Get(path).Same(entry) || !seen.Same(entry) || entry.Kind == plan.File && (seen.Inode == 0 || seen.Changed == 0 || seen.Time == 0) {
			t.Errorf("%s is %+v in the base, and %+v in the index", path, master.base.Get(path), seen)
		}
	}
	if master.base.Len() != len(want) || len(replica.writes) != 1 {
		t.Fatalf("the base is %v, and the writes are %+v", master.base, replica.writes)
	}
	if last := replica.writes[0]; last.Path != "file1" || last.Side != plan.Replica || last.Batch <= master.settled || !last.Was.Same(file("1")) || !last.To.Same(file("edited")) ||
		last.SourceTime == 0 || last.Boots[0] == "" || !last.Done {
		t.Errorf("the last write is %+v", last)
	}
}

func TestJournalIsTidiedHoweverOftenItIsReopened(t *testing.T) {
	j := &journal{path: filepath.Join(t.TempDir(), "journal"), point: func(Point) {}}
	stale := page{Base: []plan.Change{{Path: "link", Entry: plan.Entry{Kind: plan.Link, Text: strings.Repeat("x", 1<<20)}}}}
	for range 16 {
		_, err := j.open()
		if err := errors.Join(err, j.append(stale, false), j.tidy(1)); err != nil {
			t.Fatal(err)
		}
		j.close()
	}
	if j.end > 8<<20 {
		t.Errorf("a journal that holds 1 MiB has grown to %d", j.end)
	}
}

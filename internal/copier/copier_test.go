package copier

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"ibeji/internal/api"
	"ibeji/internal/nofollow"
	"ibeji/internal/place"
	"ibeji/internal/transfer"
)

// download takes whatever an impostor lists, into home/into. Each file holds "x".
func download(t *testing.T, home string, entries []entry) error {
	ctx, cancel := context.WithCancel(t.Context())
	downRead, downWrite := io.Pipe()
	upRead, upWrite := io.Pipe()
	var impostor sync.WaitGroup
	defer impostor.Wait()
	defer downRead.Close()
	defer upRead.Close()
	defer cancel()
	impostor.Go(func() {
		conn := NewConn(ctx, upRead, downWrite, "")
		conn.Send(message{Listing: &listing{Entries: entries}})
		heard, _ := conn.Await(func(m message) *verdict { return m.Verdict })
		sender := transfer.NewSender(conn, new(atomic.Int64))
		for i, wanted := range heard.Wanted {
			if wanted && entries[i].Mode.IsRegular() {
				open := func() (*nofollow.File, error) { return nofollow.OpenFile(unix.AT_FDCWD, home+"/x") }
				_ = sender.Send(transfer.Outgoing{Size: 1, Open: open, Hashed: checkSteady})
			}
		}
		_ = sender.Finish()
	})
	end := &End{
		Request: api.CopyRequest{Sources: []api.Raw{"~/asked"}, Destination: api.Raw(home + "/into"), Recursive: true, Download: true},
		Places:  &place.Map{Home: home, State: home + "/into/asked/state", Spaces: func() []string { return nil }},
	}
	end.Tidying = &impostor
	conn := NewConn(ctx, downRead, upWrite, "")
	plan, err := end.Hear(conn)
	if err == nil {
		_, err = plan.Receive(ctx, conn)
	}
	return err
}

func TestDownloadWritesOnlyWhatWasAskedFor(t *testing.T) {
	home, _ := filepath.EvalSymlinks(t.TempDir())
	outside := home + "/outside"
	if err := errors.Join(os.MkdirAll(home+"/into/asked/state", 0o700), os.Mkdir(outside, 0o700), os.WriteFile(home+"/x", []byte("x"), 0o600), os.WriteFile(outside+"/victim", nil, 0o600),
		os.Symlink(outside, home+"/into/asked/old-link"), os.Symlink(outside+"/victim", home+"/into/asked/file-link")); err != nil {
		t.Fatal(err)
	}
	top := entry{In: -1, Mode: fs.ModeDir | 0o700}
	file := func(in int, name string) entry { return entry{In: in, Name: name, Mode: 0o600, Size: 1} }
	dir := func(in int, name string) entry { return entry{In: in, Name: name, Mode: fs.ModeDir | 0o700} }
	link := func(in int, name string) entry { return entry{In: in, Name: name, Mode: fs.ModeSymlink, Link: outside} }
	for name, entries := range map[string][]entry{
		"up":                     {top, dir(0, ".."), file(1, "new")},
		"a path":                 {top, file(0, "../new")},
		"an absolute path":       {top, file(0, outside+"/new")},
		"no name":                {top, dir(0, ""), file(1, "new")},
		"a second source":        {top, file(-1, "new")},
		"a link for the source":  {link(-1, "")},
		"inside a link":          {top, link(0, "link"), file(1, "new")},
		"through an older link":  {top, dir(0, "old-link"), file(1, "new")},
		"a link, then a folder":  {top, link(0, "both"), dir(0, "both"), file(2, "new")},
		"the same, in a new one": {top, dir(0, "fresh"), link(1, "both"), dir(1, "both"), file(3, "new")},
		"a folder listed later":  {top, file(2, "new"), dir(0, "later")},
		"a device":               {top, {Name: "dev", Mode: fs.ModeDevice}},
		"a size below zero":      {top, {Name: "minus", Size: -1}},
		"more than the disk":     {top, {Name: "huge", Size: 1 << 49}},
		"nothing":                nil,
	} {
		if download(t, home, entries) == nil {
			t.Errorf("%s was taken", name)
		}
	}
	renamed := dir(-1, "other")
	if err := download(t, home, []entry{renamed, file(0, "file-link"), dir(0, "state"), file(2, "new"), {Name: "suid", Mode: fs.ModeSetuid | 0o755, Size: 1}}); err != nil {
		t.Fatal(err)
	}
	_ = filepath.Walk(home, func(path string, info fs.FileInfo, _ error) error {
		name := strings.TrimPrefix(path, home)
		untouched := slices.Contains([]string{"", "/x", "/into", "/outside"}, name) || name == "/outside/victim" && info.Size() == 0
		if !untouched && !strings.HasPrefix(name, "/into/asked") || strings.Contains(name, "state/") || info.Mode()&fs.ModeSetuid != 0 {
			t.Errorf("%s was written", name)
		}
		return nil
	})
}

func TestFreeName(t *testing.T) {
	for name, want := range map[string]string{"a.txt": "a-3.txt", "a": "a-3", ".env": ".env-3", "a.tar.gz": "a-3.tar.gz", "v1.2.zip": "v1.2-3.zip"} {
		if got := freeName(name, false, func(tried string) bool { return strings.Contains(tried, "-3") }); got != want {
			t.Errorf("%s became %s", name, got)
		}
	}
}

func TestFileThatChangesAsItIsRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	for later, steady := range map[string]bool{"first and more": true, "first": true, "other and more": false, "other": false, "fir": false} {
		if err := os.WriteFile(path, []byte(later), 0o600); err != nil {
			t.Fatal(err)
		}
		file, err := nofollow.OpenFile(unix.AT_FDCWD, path)
		if err != nil {
			t.Fatal(err)
		}
		// When it was opened and sent, a second ago, it held "first".
		file.Opened.Size, file.Opened.Ctim.Sec = 5, file.Opened.Ctim.Sec-1
		if err := checkSteady(file, sha256.Sum256([]byte("first"))); (err == nil) != steady {
			t.Errorf("%q gave %v", later, err)
		}
		file.Close()
	}
}

package job

import (
	"encoding/json"
	"errors"
	"net"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"ibeji/internal/api"
)

func TestViewerWhoComesBackToAnEndedShellSeesItsLastScreen(t *testing.T) {
	dir := t.TempDir()
	j := newJob(Record{Terminal: true, Ended: time.Now(), Exit: &api.Exit{}}, output{})
	j.screen = newScreen(api.Size{Columns: 80, Rows: 24}, func([]byte) {})
	defer j.screen.close()
	j.screen.write([]byte("last words"))
	j.putAway(dir)

	var seen strings.Builder
	visit := Visit{From: 5000, Again: true}
	_, err := held{dir, filepath.Join(dir, "gone")}.View(t.Context(), visit, api.Streams{Stdout: &seen, Event: func(json.RawMessage) error { return nil }})
	if err != nil || seen.String() != "last words\r\n" {
		t.Errorf("it saw %q and %v", &seen, err)
	}
}

func TestHolderThatAcceptsNoCallsStillHasItsJob(t *testing.T) {
	t.Chdir(t.TempDir())
	h := held{".", "socket"}
	fd, _ := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	defer syscall.Close(fd)
	if err := errors.Join(syscall.Bind(fd, &syscall.SockaddrUnix{Name: h.socket}), syscall.Listen(fd, 0), storeIn(h.dir).Save(stored{})); err != nil {
		t.Fatal(err)
	}
	filler, err := net.Dial("unix", h.socket)
	if err != nil {
		t.Fatal(err)
	}
	defer filler.Close()
	if record, err := h.Describe(t.Context()); err != nil || !record.Running() {
		t.Errorf("it gave %+v and %v", record, err)
	}
}

package copier

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// FuzzListing downloads whatever is listed, an entry a line: the number of its folder, a letter for its kind, and its name.
// Nothing is made but under what was asked for, nothing reaches ibeji's state, and no file gets a special mode.
func FuzzListing(f *testing.F) {
	f.Add("-1 d\n0 d fresh\n1 f a\n1 l both\n0 s suid\n0 f file-link")
	f.Add("-1 d\n0 l both\n0 d both\n2 f new")
	f.Add("-1 d other\n0 d state\n1 f new\n0 d old-link\n3 f ../new\n0 p ..")
	kinds := map[string]fs.FileMode{"d": fs.ModeDir | 0o750, "l": fs.ModeSymlink, "s": fs.ModeSetuid | 0o755, "p": fs.ModeNamedPipe}
	f.Fuzz(func(t *testing.T, listed string) {
		home, _ := filepath.EvalSymlinks(t.TempDir())
		if err := errors.Join(os.MkdirAll(home+"/into/asked/state", 0o700), os.Mkdir(home+"/outside", 0o700), os.WriteFile(home+"/x", []byte("x"), 0o600),
			os.Symlink(home+"/outside", home+"/into/asked/old-link"), os.Symlink(home+"/outside/new", home+"/into/asked/file-link")); err != nil {
			t.Fatal(err)
		}
		var entries []entry
		for line := range strings.SplitSeq(listed, "\n") {
			fields := append(strings.SplitN(line, " ", 3), "", "")
			next := entry{Name: fields[2], Mode: kinds[fields[1]] | 0o600, Link: home + "/outside"}
			if next.In, _ = strconv.Atoi(fields[0]); next.Mode.IsRegular() {
				next.Size = 1
			}
			entries = append(entries, next)
		}
		_ = download(t, home, entries)
		_ = filepath.Walk(home, func(path string, info fs.FileInfo, err error) error {
			name := strings.TrimPrefix(path, home)
			allowed := slices.Contains([]string{"", "/x", "/into", "/into/asked", "/outside"}, name) || strings.HasPrefix(name, "/into/asked/")
			if !allowed || strings.HasPrefix(name, "/into/asked/state/") || err == nil && info.Mode()&(fs.ModeSetuid|fs.ModeNamedPipe) != 0 {
				t.Errorf("%q was written", name)
			}
			return nil
		})
	})
}

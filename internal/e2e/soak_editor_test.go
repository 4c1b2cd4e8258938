//go:build linux

package e2e

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// soakSpace is where both machines keep the space.
const soakSpace = "work/atlas"

// editor changes a folder of the space from both machines, and makes each change in a
// model too, which sync never sees. Each machine has one half of the folder, and they
// trade halves when a barrier has passed. So a conflict is always sync's own fault.
type editor struct {
	*soak
	folder, model string
	dice          *rand.Rand
	trades, edits int
}

func (s *soak) newEditor(name string) *editor {
	e := &editor{soak: s, folder: filepath.Join(soakSpace, name), model: s.laptop.path("model-" + name), dice: s.random(name)}
	for _, root := range []string{e.model, s.laptop.path(e.folder)} {
		s.laptop.command("mkdir", "-p", root+"/0", root+"/1").ok()
	}
	return e
}

// edit makes a few changes on one machine.
func (e *editor) edit(side int) error {
	m, half := e.machines[side], fmt.Sprint((side+e.trades)%2)
	for range 1 + e.dice.IntN(3) {
		e.edits++
		change := randomChange(e.dice)
		// Many changes make no sense where they fall, such as a rename of what is not there.
		want, got := change(filepath.Join(e.model, half)), change(filepath.Join(m.path(e.folder), half))
		if (want == nil) != (got == nil) {
			return fmt.Errorf("edit %d gave %v on %s, and %v in the model", e.edits, got, m.Name, want)
		}
	}
	return nil
}

// trade is for when sync says that it is done. It fails if that is not so.
func (e *editor) trade() error {
	e.trades++
	return e.compare()
}

func (e *editor) compare() error {
	want, err := treeAt(e.model)
	for _, m := range e.machines {
		got, unread := treeAt(m.path(e.folder))
		if err = errors.Join(err, unread); err == nil && !maps.Equal(got, want) {
			err = fmt.Errorf("after edit %d, %s on %s is not as it was left:%s", e.edits, e.folder, m.Name, differences(got, want))
		}
	}
	return err
}

func differences(got, want map[string]string) (lines string) {
	either := maps.Clone(got)
	maps.Copy(either, want)
	for _, path := range slices.Sorted(maps.Keys(either)) {
		if got[path] != want[path] {
			lines += fmt.Sprintf("\n%s is %.20q (%d), not %.20q (%d)", path, got[path], len(got[path]), want[path], len(want[path]))
		}
	}
	return lines
}

// randomChange returns something that does the same to any two folders that are alike.
func randomChange(dice *rand.Rand) func(root string) error {
	pick := func() string {
		folder := []string{"", "", "a", "b", "a/b", "b/a"}[dice.IntN(6)]
		return filepath.Join(folder, []string{"a", "b", "x.go", "y.go", "y.go", "z.go"}[dice.IntN(6)])
	}
	kind, name, other, size := dice.IntN(12), pick(), pick(), 8+dice.IntN(2000)
	if dice.IntN(25) == 0 {
		// This is too large to travel with its change.
		size += 300 << 10
	}
	content := fmt.Appendf(nil, "%08x%s", dice.Uint32(), randomBytes(size, byte(dice.Uint32())))
	return func(root string) error {
		path := filepath.Join(root, name)
		_ = os.MkdirAll(filepath.Dir(path), 0o755)
		switch kind {
		case 0:
			return os.RemoveAll(path)
		case 1, 2:
			return os.Rename(path, filepath.Join(root, other))
		case 3:
			// It leads nowhere, so no later change goes through it.
			return os.Symlink("/nowhere/"+other, path)
		case 4:
			return toggleExecutable(path)
		case 5:
			return writeInto(path, os.O_APPEND, content)
		case 6, 7:
			return overwriteUnseen(path, content[:8])
		case 8, 9:
			return saveByRename(path, content)
		default:
			return os.WriteFile(path, content, 0o644)
		}
	}
}

func toggleExecutable(path string) error {
	info, err := os.Stat(path)
	if err != nil || info.IsDir() {
		return err
	}
	return os.Chmod(path, info.Mode()^info.Mode()&0o444>>2)
}

func writeInto(path string, flags int, content []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|flags, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}

// overwriteUnseen leaves a file's size, inode and time as they were.
func overwriteUnseen(path string, start []byte) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	return errors.Join(writeInto(path, 0, start), os.Chtimes(path, time.Time{}, info.ModTime()))
}

func saveByRename(path string, content []byte) error {
	defer os.Remove(path + ".new")
	return errors.Join(os.WriteFile(path+".new", content, 0o644), os.Rename(path+".new", path))
}

// Package trash keeps what sync replaces or deletes. It has no index to lose:
// each version lies at BATCH/PATH, where a person can also find it by hand.
package trash

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// The bounds. They never apply to content that the other machine did not have.
const (
	MaxAge      = 30 * 24 * time.Hour
	MaxVersions = 20
	MaxBytes    = 1 << 30
	// SafeAge is how long a path's last version is kept, whatever its size.
	SafeAge = 24 * time.Hour
	// overhead is roughly what a version takes on disk besides its content.
	overhead = 8 << 10
)

const (
	batchLayout  = "20060102-150405.000000"
	unsharedMark = "-only"
	replacedMark = "-old"
)

// Trash is the folder that holds one space's trash.
type Trash string

// Item is one version of one path.
type Item struct {
	// Batch is shared by all that went at once, and in the same way.
	Batch string
	Path  string
	Time  time.Time
	Size  int64
	// Unshared is set if the other machine never had this content.
	Unshared bool
	// Replaced is set if another version took its place, and so it was not deleted.
	Replaced bool
}

// Moment is the part of a batch's name that all that went at once has in common.
func Moment(batch string) string { return batch[:min(len(batch), len(batchLayout))] }

// Slot returns where to put a new item's content. Its folders are made as they are under root, for Unearth to go by.
func (t Trash) Slot(item Item, root string) (string, error) {
	item.Batch = item.Time.UTC().Format(batchLayout)
	if item.Replaced {
		item.Batch += replacedMark
	}
	if item.Unshared {
		item.Batch += unsharedMark
	}
	slot, batch := t.Locate(item), filepath.Join(string(t), item.Batch)
	if info, err := os.Lstat(filepath.Dir(slot)); err == nil && info.IsDir() {
		return slot, nil
	} else if err := os.MkdirAll(batch, 0o700); err != nil {
		return "", err
	}
	return slot, copyFolders(root, batch, filepath.Dir(item.Path))
}

// Unearth makes the folders that an item needs under root, as they were, and returns where it lies.
func (t Trash) Unearth(item Item, root string) (string, error) {
	return t.Locate(item), copyFolders(filepath.Join(string(t), item.Batch), root, filepath.Dir(item.Path))
}

// copyFolders makes a folder and those above it, with the modes that they have under from. It
// follows no symlink, since the twin may have put one in a folder's place.
func copyFolders(from, to, dir string) error {
	if dir == "." {
		return nil
	}
	path := filepath.Join(to, dir)
	if err := copyFolders(from, to, filepath.Dir(dir)); err != nil {
		return err
	} else if info, err := os.Lstat(path); err == nil && info.IsDir() {
		return nil
	} else if err == nil {
		return fmt.Errorf("%s is in the way, and is not a folder", path)
	}
	mode := fs.FileMode(0o700)
	if model, err := os.Lstat(filepath.Join(from, dir)); err == nil && model.IsDir() {
		mode |= model.Mode().Perm()
	}
	return os.Mkdir(path, mode)
}

// Locate returns where an item lies.
func (t Trash) Locate(item Item) string { return filepath.Join(string(t), item.Batch, item.Path) }

// List returns every item, newest first.
func (t Trash) List() ([]Item, error) {
	batches, err := os.ReadDir(string(t))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var items []Item
	for _, batch := range batches {
		stamp, unshared := strings.CutSuffix(batch.Name(), unsharedMark)
		stamp, replaced := strings.CutSuffix(stamp, replacedMark)
		when, err := time.Parse(batchLayout, stamp)
		if err != nil {
			continue
		}
		top := filepath.Join(string(t), batch.Name())
		_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || path == top {
				return nil
			}
			if info, err := entry.Info(); err == nil {
				items = append(items, Item{batch.Name(), path[len(top)+1:], when, info.Size(), unshared, replaced})
			}
			return nil
		})
	}
	slices.SortFunc(items, func(a, b Item) int { return cmp.Or(b.Time.Compare(a.Time), cmp.Compare(a.Path, b.Path)) })
	return items, nil
}

// Prune brings the trash within its bounds.
func (t Trash) Prune(now time.Time) error {
	items, err := t.List()
	for _, item := range evictions(items, now) {
		// Each folder that this empties goes too.
		for path := t.Locate(item); path != string(t) && os.Remove(path) == nil; {
			path = filepath.Dir(path)
		}
	}
	return err
}

// evictions picks what to drop from items, which are newest first. A path's older
// versions go before any path's last one, so a busy log cannot push out the rest.
func evictions(items []Item, now time.Time) (evicted []Item) {
	var older, last []Item
	var total int64
	versions := map[string]int{}
	for _, item := range items {
		if item.Unshared {
			continue
		}
		versions[item.Path]++
		age := now.Sub(item.Time)
		switch {
		case age > MaxAge || versions[item.Path] > MaxVersions:
			evicted = append(evicted, item)
			continue
		case versions[item.Path] > 1:
			older = append(older, item)
		case age > SafeAge:
			last = append(last, item)
		}
		total += item.Size + overhead
	}
	for _, item := range slices.Backward(append(last, older...)) {
		if total <= MaxBytes {
			break
		}
		evicted, total = append(evicted, item), total-item.Size-overhead
	}
	return evicted
}

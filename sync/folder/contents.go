package folder

import (
	"crypto/sha256"

	"golang.org/x/sys/unix"

	"ibeji/internal/nofollow"
	"ibeji/internal/transfer"
	"ibeji/sync/plan"
)

// Contents is the content of small files, by hash.
type Contents map[plan.Hash][]byte

// maxContents bounds what travels with a report.
const maxContents = 1 << 20

// Contents reads the changed files if they are few and small, so that the other
// side need not ask for them.
func (f *Folder) Contents(changes []plan.Change) Contents {
	var total int64
	for _, change := range changes {
		if total += change.Entry.Size + 1024; change.Entry.Size >= transfer.LargeFile || total > maxContents {
			return nil
		}
	}
	root, err := f.openRoot()
	if err != nil {
		return nil
	}
	defer unix.Close(root)
	cursor, contents := nofollow.Cursor{Root: root}, Contents{}
	defer cursor.Close()
	for _, change := range changes {
		if f.unflushed[change.Path] = true; change.Entry.Kind != plan.File {
			continue
		}
		if opened, err := f.openSynced(&cursor, change.Path); err == nil {
			content := make([]byte, change.Entry.Size)
			_, _ = opened.ReadAt(content, 0)
			opened.Close()
			contents[sha256.Sum256(content)] = content
		}
	}
	return contents
}

// Inlet returns the steps' content as a sender would write it, if it is all here.
func (c Contents) Inlet(steps []plan.Step) (transfer.Inlet, bool) {
	var contents [][]byte
	for _, step := range steps {
		if !step.NeedsContent() {
			continue
		}
		content, here := c[step.To.Hash]
		if !here || isLarge(step) {
			return nil, false
		}
		contents = append(contents, content)
	}
	return transfer.Replay(contents), true
}

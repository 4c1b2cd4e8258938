package folder

import (
	"crypto/sha256"
	"io"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"ibeji/internal/nofollow"
	"ibeji/internal/transfer"
	"ibeji/sync/plan"
)

// record is an entry as it was last seen, with what shows that it has not changed.
type record struct {
	plan.Entry
	Inode   uint64
	Changed int64
	// Racy is set if the file could have changed again within one tick of its clock.
	Racy bool
	// TwinTracks is set if only the twin's git keeps the entry from being ignored.
	TwinTracks bool
	// Linked is set if the file has other names.
	Linked bool
	// Placed is set while a file is as sync wrote it.
	Placed bool
	// Cache is set on a folder that is ignored for its tag.
	Cache bool
}

// watched includes a cache, which syncs again once its tag is gone.
func (r record) watched() bool { return r.Kind == plan.Dir || r.Cache }

// A disk's clock moves in ticks. Those that keep no fine times have long ones.
const (
	fineTick   = 20 * time.Millisecond
	coarseTick = 2 * time.Second
)

func tickOf(stat *unix.Stat_t) time.Duration {
	if stat.Ctim.Nsec%1e6 == 0 {
		return coarseTick
	}
	return fineTick
}

var readBuffers = sync.Pool{New: func() any { return new([256 << 10]byte) }}

func kindOf(stat *unix.Stat_t) plan.Kind {
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		return plan.File
	case unix.S_IFDIR:
		return plan.Dir
	case unix.S_IFLNK:
		return plan.Link
	default:
		return plan.Special
	}
}

// matches goes by the change time too, which no program can set back.
func (r record) matches(stat *unix.Stat_t) bool {
	return r.Changed == stat.Ctim.Nano() && r.sameFile(stat)
}

// sameFile is matches for a file that has just been renamed, which changes that time.
func (r record) sameFile(stat *unix.Stat_t) bool {
	return r.Inode == stat.Ino && r.Size == stat.Size && r.Time == stat.Mtim.Nano()
}

// fileRecord describes a file whose content was hash at the moment seen.
func (f *Folder) fileRecord(stat *unix.Stat_t, hash plan.Hash, seen time.Time, exec bool) record {
	if f.disk.keepsModes {
		exec = stat.Mode&0o100 != 0
	}
	return record{
		Kind: plan.File, Exec: exec, Perm: uint16(stat.Mode & 0o777), Time: stat.Mtim.Nano(), Size: stat.Size, Hash: hash,
		Inode:   stat.Ino,
		Linked:  stat.Nlink > 1,
		Changed: stat.Ctim.Nano(),
		Racy:    stat.Ctim.Nano() > seen.Add(-tickOf(stat)).UnixNano(),
	}
}

// readFile hashes as much as the file held when it was opened, so one that keeps
// growing still gives a version that can be sent.
func (f *Folder) readFile(dir int, name string, was record) (record, error) {
	return f.readFileInto(io.Discard, dir, name, was)
}

// readFileInto is readFile that also copies a small file's content.
func (f *Folder) readFileInto(copied io.Writer, dir int, name string, was record) (record, error) {
	seen := time.Now()
	opened, err := nofollow.OpenFile(dir, name)
	if err != nil {
		return record{}, err
	}
	defer opened.Close()
	buf := readBuffers.Get().(*[256 << 10]byte)
	defer readBuffers.Put(buf)
	sum := sha256.New()
	if opened.Opened.Size >= transfer.LargeFile {
		copied = io.Discard
	}
	size, err := io.CopyBuffer(io.MultiWriter(sum, copied), io.NewSectionReader(opened, 0, opened.Opened.Size), buf[:])
	opened.Opened.Size = size
	now := f.fileRecord(&opened.Opened, plan.Hash(sum.Sum(nil)), seen, was.Exec)
	now.Placed = was.Placed && now.Hash == was.Hash
	return now, err
}

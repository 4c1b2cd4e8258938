package trace

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

// Rolling is a log in bounded space: a file that is appended to, and a few older ones whose
// names sort by age. It is made at the first write. Unlike the usual library, it starts no
// goroutine, which each space's log would leave behind.
type Rolling struct {
	Path string
	// MaxBytes bounds each file, and Older is how many are kept besides the one at Path.
	MaxBytes int64
	Older    int

	mu   sync.Mutex
	file *os.File
	size int64
}

// Write never splits data between two files.
func (r *Rolling) Write(data []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	err := r.open()
	if err == nil && r.size > 0 && r.size+int64(len(data)) > r.MaxBytes {
		r.roll()
		err = r.open()
	}
	if err != nil {
		return 0, err
	}
	n, err := r.file.Write(data)
	r.size += int64(n)
	return n, err
}

func (r *Rolling) open() (err error) {
	if r.file != nil {
		return nil
	}
	_ = os.MkdirAll(filepath.Dir(r.Path), 0o700)
	if r.file, err = os.OpenFile(r.Path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err != nil {
		return err
	}
	r.size, err = r.file.Seek(0, io.SeekEnd)
	return err
}

func (r *Rolling) roll() {
	r.file.Close()
	r.file = nil
	folder, name := filepath.Split(r.Path)
	extension := filepath.Ext(name)
	olderName := func(stamp string) string { return strings.TrimSuffix(name, extension) + "-" + stamp + extension }
	_ = os.Rename(r.Path, folder+olderName(time.Now().UTC().Format("2006-01-02T15-04-05.000000")))
	older, _ := fs.Glob(os.DirFS(folder), olderName("*"))
	for _, spare := range older[:max(len(older)-r.Older, 0)] {
		_ = os.Remove(folder + spare)
	}
}

// Close closes the file, until the next write.
func (r *Rolling) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	file := r.file
	if r.file = nil; file == nil {
		return nil
	}
	return file.Close()
}

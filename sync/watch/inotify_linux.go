package watch

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"
	"golang.org/x/sys/unix"
)

// cookieTime bounds the wait for a cookie, whose event an overflow can swallow.
const cookieTime = time.Second

// changedElsewhere are the file systems that can change without this kernel's knowing.
var changedElsewhere = []uint32{
	unix.NFS_SUPER_MAGIC, unix.SMB_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC,
	unix.FUSE_SUPER_MAGIC, unix.V9FS_MAGIC, unix.CEPH_SUPER_MAGIC, unix.AFS_SUPER_MAGIC,
}

// inotify is exact. Its events are ordered, so once a cookie's has come, all
// earlier ones have. The cookie is outside the tree, on the same queue.
type inotify struct {
	events        *fsnotify.Watcher
	root, scratch string
	done          chan struct{}
	cookies       chan string
	count         int

	mu     sync.Mutex
	inodes map[string]uint64
	dirs   map[uint64]string
}

// Inotify is an Opener.
func Inotify(root, scratch string, to *Watcher) (Source, error) {
	events, err := fsnotify.NewBufferedWatcher(64)
	if err != nil {
		return nil, errors.New("inotify is out of instances (raise fs.inotify.max_user_instances)")
	}
	n := &inotify{
		events: events, root: root, scratch: scratch, done: make(chan struct{}), cookies: make(chan string, 1),
		inodes: map[string]uint64{}, dirs: map[uint64]string{},
	}
	go n.read(to)
	if err := errors.Join(os.MkdirAll(scratch, 0o700), events.Add(scratch)); err != nil {
		n.Close()
		return nil, err
	}
	return n, nil
}

func (n *inotify) read(to *Watcher) {
	defer close(n.done)
	for {
		select {
		case event, ok := <-n.events.Events:
			if !ok {
				return
			}
			if filepath.Dir(event.Name) != n.scratch {
				to.Report(strings.TrimPrefix(strings.TrimPrefix(event.Name, n.root), "/"), event.Has(fsnotify.Remove))
			} else if event.Has(fsnotify.Create) {
				select {
				case <-n.cookies:
				default:
				}
				n.cookies <- event.Name
			}
		case <-n.events.Errors: //nolint:errcheck // Any of them means that events may be lost.
			to.Report("", false)
		}
	}
}

func (n *inotify) Prove() bool {
	n.count++
	cookie := filepath.Join(n.scratch, strconv.Itoa(n.count))
	defer unix.Unlink(cookie) //nolint:errcheck // One that stays costs a later barrier a walk.
	if unix.Mknod(cookie, unix.S_IFREG|0o600, 0) != nil {
		return false
	}
	for giveUp := time.After(cookieTime); ; {
		select {
		case seen := <-n.cookies:
			if seen == cookie {
				return true
			}
		case <-giveUp:
			return false
		}
	}
}

func (n *inotify) Add(dir string, inode uint64, afresh bool) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !afresh && n.inodes[dir] == inode {
		return nil
	}
	// The root's disk may have been mounted since the watcher started.
	var disk unix.Statfs_t
	if dir == "" && unix.Statfs(n.root, &disk) == nil && slices.Contains(changedElsewhere, uint32(disk.Type)) {
		return errors.New("the folder is on a network or FUSE file system")
	}
	// A folder that was renamed is still watched under its old name, which the
	// library would go on reporting.
	if old, moved := n.dirs[inode]; moved {
		n.remove(old)
	}
	n.remove(dir)
	switch err := n.events.Add(filepath.Join(n.root, dir)); {
	case err == nil:
		n.inodes[dir], n.dirs[inode] = inode, dir
	case errors.Is(err, unix.ENOSPC):
		return errors.New("inotify is out of watches (raise fs.inotify.max_user_watches)")
	case !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.ENOTDIR) && !errors.Is(err, unix.EACCES):
		// Those three mean that the folder has just changed, which its parent reports.
		return err
	}
	return nil
}

func (n *inotify) Remove(dir string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.remove(dir)
}

func (n *inotify) remove(dir string) {
	if inode, watched := n.inodes[dir]; watched {
		_ = n.events.Remove(filepath.Join(n.root, dir))
		delete(n.inodes, dir)
		delete(n.dirs, inode)
	}
}

func (n *inotify) Close() {
	n.events.Close()
	<-n.done
}

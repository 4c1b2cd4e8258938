package folder

import (
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"ibeji/internal/api"
	"ibeji/internal/nofollow"
	"ibeji/sync/plan"
)

// kept is what is stored about the folder as a whole.
type kept struct {
	// Identity is the root's inode and time of birth. Inodes alone are soon reused.
	Identity [2]int64
	// Emptied is set from when the root is found empty until all is back.
	Emptied bool
	// Withheld has the names of the secrets that stay here against the space's rules. By
	// name, one stays behind when it is saved anew or its folder is renamed.
	Withheld []string
}

// openRoot opens the root, unless it is missing or another folder has taken its place.
func (f *Folder) openRoot() (int, error) {
	root, err := unix.Open(f.Root, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if nofollow.IsGone(err) {
		return -1, f.halt("is missing")
	} else if err != nil {
		return -1, f.halt("cannot be opened: " + err.Error())
	}
	identity, device, err := identify(root)
	switch f.disk.device = device; {
	case err != nil:
	case f.kept.Identity == [2]int64{}:
		err = f.keep(func(k *kept) { k.Identity = identity })
	case f.kept.Identity != identity:
		err = f.halt("is not the folder that was being synced: it was replaced, or its disk is not mounted")
	}
	if err != nil {
		unix.Close(root)
		return -1, err
	}
	return root, nil
}

func (f *Folder) halt(why string) error {
	// Watches do not outlive a root's absence.
	f.dirty[""] = true
	return api.Errorf(api.Halted, "%s on %s %s", f.Root, f.Machine, why).
		Hintf("put it back, or run `ibeji space resume` to fill it again from the other machine")
}

func (f *Folder) keep(change func(*kept)) error {
	next := f.kept
	change(&next)
	err := f.journal.append(page{Kept: &next}, true)
	if err == nil {
		f.kept = next
	}
	return err
}

// checkNotEmptied halts when every file has gone at once. With a .git there, that
// is git's doing.
func (f *Folder) checkNotEmptied(root int) error {
	if f.Census().Files < 2 {
		return nil
	}
	names, err := nofollow.List(root)
	if err != nil {
		return f.halt("cannot be read: " + err.Error())
	}
	emptied := !slices.ContainsFunc(names, func(name string) bool {
		return name == ".git" || name != ".DS_Store" && name != stagingName && f.index.Get(name).Kind != plan.Ignored
	})
	if f.kept.Emptied {
		// One new file does not make it whole, nor does the first of a slow restore.
		slices.Sort(names)
		for name, seen := range f.index[""] {
			_, back := slices.BinarySearch(names, name)
			emptied = emptied || seen.Syncs() && !back
		}
	}
	if emptied != f.kept.Emptied {
		err = f.keep(func(k *kept) { k.Emptied = emptied })
	}
	if emptied {
		return f.halt("has been emptied")
	}
	return err
}

// Check says why the folder is halted, if it is.
func (f *Folder) Check() error {
	root, err := f.openRoot()
	if err != nil {
		return err
	}
	defer unix.Close(root)
	return f.checkNotEmptied(root)
}

// Accept takes whatever is now at the root as the folder. Its new epoch tells
// the master to drop the base, so the two sides merge and nothing is deleted.
func (f *Folder) Accept() error {
	if err := os.MkdirAll(f.Root, 0o777); err != nil {
		return err
	}
	for name := range f.index[""] {
		f.note(name, record{})
	}
	f.kept, f.disk, f.writes, f.dirty[""] = kept{Withheld: f.kept.Withheld}, disk{}, nil, true
	if err := f.journal.rewrite(stored{}); err != nil {
		return err
	}
	return f.Check()
}

package nofollow

import "golang.org/x/sys/unix"

// searchOnly opens a folder just to find names in it.
const searchOnly = unix.O_PATH

// openAtOnce has the kernel refuse every symlink on the way, which takes Linux 5.6.
func openAtOnce(root int, path string, flags int) (int, error) {
	return unix.Openat2(root, path, &unix.OpenHow{Flags: uint64(flags), Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS})
}

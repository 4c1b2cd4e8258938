package nofollow

import "golang.org/x/sys/unix"

// O_SEARCH came only with macOS 13.
const searchOnly = unix.O_RDONLY

func openAtOnce(int, string, int) (int, error) { return -1, unix.ENOSYS }

package host

import "golang.org/x/sys/unix"

// Swap exchanges two names in one step.
func Swap(dirA int, a string, dirB int, b string) error {
	return unix.RenameatxNp(dirA, a, dirB, b, unix.RENAME_SWAP)
}

func renameExclusive(fromDir int, from string, toDir int, to string) error {
	return unix.RenameatxNp(fromDir, from, toDir, to, unix.RENAME_EXCL)
}

// FlushDisk makes all that was written to fd's file system durable.
func FlushDisk(fd int) error {
	if err := unix.Sync(); err != nil {
		return err
	}
	return flushBy(fd, unix.F_FULLFSYNC)
}

// FlushAhead gets a file's data to the disk before anything written later.
func FlushAhead(fd int) error { return flushBy(fd, unix.F_BARRIERFSYNC) }

// StartFlush does nothing, since macOS starts on a growing file by itself.
func StartFlush(int) {}

// SetTime sets an open file's times of access and modification, to the microsecond.
func SetTime(fd int, nanoseconds int64) error {
	return unix.Futimes(fd, []unix.Timeval{unix.NsecToTimeval(nanoseconds), unix.NsecToTimeval(nanoseconds)})
}

// flushBy settles for fsync on the file systems that offer no more.
func flushBy(fd, command int) error {
	if _, err := unix.FcntlInt(uintptr(fd), command, 0); err == nil {
		return nil
	}
	return unix.Fsync(fd)
}

// Born returns when a file was made, or 0 if its disk does not record that.
func Born(fd int) int64 {
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil {
		return 0
	}
	return stat.Btim.Nano()
}

// BootID changes each time the machine starts.
func BootID() string {
	id, _ := unix.Sysctl("kern.bootsessionuuid")
	return id
}

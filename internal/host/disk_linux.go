package host

import (
	"os"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Swap exchanges two names in one step.
func Swap(dirA int, a string, dirB int, b string) error {
	return unix.Renameat2(dirA, a, dirB, b, unix.RENAME_EXCHANGE)
}

func renameExclusive(fromDir int, from string, toDir int, to string) error {
	return unix.Renameat2(fromDir, from, toDir, to, unix.RENAME_NOREPLACE)
}

// FlushDisk makes all that was written to fd's file system durable.
func FlushDisk(fd int) error { return unix.Syncfs(fd) }

// FlushAhead gets a file's data to the disk before anything written later.
func FlushAhead(fd int) error { return unix.Fdatasync(fd) }

// StartFlush has the disk begin on a file's data, so that a later flush finds less to do.
func StartFlush(fd int) { _ = unix.SyncFileRange(fd, 0, 0, unix.SYNC_FILE_RANGE_WRITE) }

// SetTime sets an open file's times of access and modification.
func SetTime(fd int, nanoseconds int64) error {
	// With no path, the call is futimens, which x/sys does not offer.
	times := [2]unix.Timespec{unix.NsecToTimespec(nanoseconds), unix.NsecToTimespec(nanoseconds)}
	if _, _, errno := unix.Syscall6(unix.SYS_UTIMENSAT, uintptr(fd), 0, uintptr(unsafe.Pointer(&times)), 0, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// Born returns when a file was made, or 0 if its disk does not record that.
func Born(fd int) int64 {
	var stat unix.Statx_t
	if unix.Statx(fd, "", unix.AT_EMPTY_PATH, unix.STATX_BTIME, &stat) != nil || stat.Mask&unix.STATX_BTIME == 0 {
		return 0
	}
	return stat.Btime.Sec*1e9 + int64(stat.Btime.Nsec)
}

// BootID changes each time the machine starts.
func BootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id))
}

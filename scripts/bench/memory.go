package main

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// A virtual machine may give its free memory back to its host. The first touch of such a
// page then costs more than the work that is timed, and falls on either side by chance.
// So the rows that write much use pages that were touched a moment ago.

// warmMemory touches some memory, and frees it.
func warmMemory(size int) error {
	pages, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		return err
	}
	for i := 0; i < size; i += os.Getpagesize() {
		pages[i] = 1
	}
	return unix.Munmap(pages)
}

// uncache frees the memory that holds a copy, for the next round to use again.
func uncache(copied string) error {
	syscall.Sync()
	return filepath.WalkDir(copied, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		return errors.Join(dropCache(int(file.Fd())), file.Close())
	})
}

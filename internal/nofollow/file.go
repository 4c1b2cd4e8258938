package nofollow

import (
	"errors"
	"io"

	"golang.org/x/sys/unix"
)

// Fd is a bare descriptor. An os.File costs several more system calls for each.
type Fd int

// Open opens whatever a name holds, and would not hang on a FIFO.
func Open(dir int, name string, flags int, perm uint32) (Fd, error) {
	fd, err := unix.Openat(dir, name, flags|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, perm)
	return Fd(fd), err
}

// ReadAt implements io.ReaderAt.
func (f Fd) ReadAt(buf []byte, offset int64) (n int, err error) {
	for n < len(buf) {
		got, err := unix.Pread(int(f), buf[n:], offset+int64(n))
		switch {
		case err == unix.EINTR:
		case err != nil:
			return n, err
		case got == 0:
			return n, io.EOF
		default:
			n += got
		}
	}
	return n, nil
}

func (f Fd) Write(data []byte) (n int, err error) {
	for n < len(data) && (err == nil || err == unix.EINTR) {
		var put int
		put, err = unix.Write(int(f), data[n:])
		n += max(put, 0)
	}
	return n, err
}

// Stat describes the file as it now is.
func (f Fd) Stat() (stat unix.Stat_t, err error) {
	err = unix.Fstat(int(f), &stat)
	return stat, err
}

// Close implements io.Closer.
func (f Fd) Close() error { return unix.Close(int(f)) }

// File is a regular file, and how it looked when it was opened.
type File struct {
	Fd
	Opened unix.Stat_t
}

// OpenFile opens a regular file for reading. Anything else gives ErrChanged.
func OpenFile(dir int, name string) (*File, error) {
	fd, err := Open(dir, name, unix.O_RDONLY, 0)
	if err != nil {
		return nil, err
	}
	file := &File{Fd: fd}
	if file.Opened, err = fd.Stat(); err == nil && !Mode(&file.Opened).IsRegular() {
		err = ErrChanged
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// ReadFile returns a regular file's content. One of more than limit bytes gives EFBIG.
func ReadFile(dir int, name string, limit int64) ([]byte, error) {
	file, err := OpenFile(dir, name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if file.Opened.Size > limit {
		return nil, unix.EFBIG
	}
	return io.ReadAll(io.NewSectionReader(file, 0, limit))
}

// Create makes a new file with its content, or leaves none. finish, if set, gets it last.
func Create(dir int, name string, content []byte, perm uint32, finish func(Fd) error) error {
	fd, err := Open(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, perm)
	if err != nil {
		return err
	}
	if _, err = fd.Write(content); err == nil && finish != nil {
		err = finish(fd)
	}
	if err = errors.Join(err, fd.Close()); err != nil {
		_ = unix.Unlinkat(dir, name, 0)
	}
	return err
}

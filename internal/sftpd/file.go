package sftpd

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/pkg/sftp"
	"golang.org/x/sys/unix"

	"ibeji/internal/nofollow"
	"ibeji/internal/place"
)

const maxOpen = 1024

// file is behind a handle.
type file struct {
	*os.File
	session *session
	// path is as the request spelled it.
	path            string
	key             string
	at              place.Place
	writes, appends bool
	// undo is set for a guest's write.
	undo *undo
}

// Fileread opens a file to read.
func (s *session) Fileread(r *sftp.Request) (io.ReaderAt, error) { return s.OpenFile(r) }

// Filewrite opens a file to write.
func (s *session) Filewrite(r *sftp.Request) (io.WriterAt, error) { return s.OpenFile(r) }

// OpenFile opens a file to do both. Without it, the library answers a read by writing zeros.
func (s *session) OpenFile(r *sftp.Request) (sftp.WriterAtReaderAt, error) {
	mode, namesFolder := s.tap.take(r.Filepath, 0o666)
	if namesFolder {
		return nil, unix.ENOENT
	}
	asked := r.Pflags()
	u := use{at: s.places.Find(r.Filepath), verb: "read", write: asked.Write || asked.Append || asked.Creat || asked.Trunc}
	if u.write {
		u.verb = "write"
	}
	if asked.Creat && asked.Excl {
		u.at, _ = s.places.Entry(r.Filepath)
	}
	if err := s.allow(u); err != nil {
		return nil, err
	}
	undo, err := s.undoFor(u)
	if err != nil {
		return nil, err
	}
	fd, err := u.at.Open(flagsOf(asked), mode)
	if err != nil {
		undo.close()
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if stat, _ := fd.Stat(); !nofollow.Mode(&stat).IsRegular() {
		err = errors.New("only a regular file can be opened")
	} else if len(s.open) >= maxOpen {
		err = unix.EMFILE
	}
	if err != nil {
		fd.Close()
		undo.close()
		return nil, err
	}
	// The library passes a request on a handle as one for the path left here. A name may
	// since have gone to another file, so this is a key that no path can be.
	s.opened++
	key := fmt.Sprintf("/\x00%d", s.opened)
	opened := &file{os.NewFile(uintptr(fd), r.Filepath), s, r.Filepath, key, u.at, u.write, asked.Append, undo}
	s.open[key], r.Filepath = opened, key
	return opened, nil
}

func flagsOf(asked sftp.FileOpenFlags) (flags int) {
	if writes := asked.Write || asked.Append; writes && asked.Read {
		flags = unix.O_RDWR
	} else if writes {
		flags = unix.O_WRONLY
	}
	for flag, set := range map[int]bool{unix.O_CREAT: asked.Creat, unix.O_TRUNC: asked.Trunc, unix.O_EXCL: asked.Excl, unix.O_APPEND: asked.Append} {
		if set {
			flags |= flag
		}
	}
	return flags
}

// WriteAt appends, if that was asked for, wherever the client takes the end to be.
func (f *file) WriteAt(data []byte, offset int64) (int, error) {
	if f.undo != nil {
		f.undo.mu.Lock()
		defer f.undo.mu.Unlock()
		if f.appends {
			offset, _ = f.Seek(0, io.SeekEnd)
		}
		if err := f.holdToLimit(offset + int64(len(data))); err != nil {
			return 0, err
		}
	}
	if f.appends {
		return f.Write(data)
	}
	return f.File.WriteAt(data, offset)
}

func (f *file) Close() error {
	f.session.mu.Lock()
	defer f.session.mu.Unlock()
	delete(f.session.open, f.key)
	f.undo.close()
	return f.File.Close()
}

// handleOf returns the file if a request was made on a handle.
func (s *session) handleOf(r *sftp.Request) *file {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.open[r.Filepath]
}

package copier

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"ibeji/internal/api"
	"ibeji/internal/nofollow"
	"ibeji/internal/place"
	"ibeji/internal/transfer"
)

// Sources is what an end has to send.
type Sources struct {
	*End
	listing
	// paths has each entry's real path.
	paths []string
}

// List reads the sources, which are the request's as they have been judged.
func (e *End) List(sources []place.Place) (*Sources, error) {
	s := &Sources{End: e}
	for i, source := range sources {
		if _, err := source.Needs(api.CanRead); err != nil {
			return nil, err
		}
		err := source.In(func(dir int, name string) error {
			stat, err := nofollow.Lstat(dir, name)
			if err == nil {
				err = e.checkSource(e.Request.Sources[i], source, nofollow.Mode(&stat))
			}
			if err == nil {
				err = s.add(source, source, -1, dir, name, &stat)
			}
			return err
		})
		if err != nil {
			return nil, source.Explain(err)
		}
	}
	return s, nil
}

func (e *End) checkSource(spelled api.Raw, source place.Place, mode fs.FileMode) error {
	switch {
	case mode.IsDir() && !e.Request.Recursive:
		return api.Errorf(api.Usage, "%s on %s is a folder", source.Path, e.Places.Machine).Hintf("add -r to copy all in it")
	case mode.IsDir():
		return nil
	case nameOf(spelled) == "" || strings.HasSuffix(string(spelled), "/"):
		return api.Errorf(api.Usage, "%s on %s is not a folder", source.Path, e.Places.Machine).Hintf("leave out the last slash")
	case !mode.IsRegular():
		return api.Errorf(api.Usage, "%s on %s is a socket, FIFO or device", source.Path, e.Places.Machine).Hintf("to pass on a stream, pipe it through `ibeji run`")
	}
	return nil
}

// add lists an entry, and all under it.
func (s *Sources) add(top, at place.Place, in, dir int, name string, stat *unix.Stat_t) (err error) {
	next := entry{In: in, Mode: nofollow.Mode(stat), Time: stat.Mtim.Nano()}
	if in >= 0 {
		next.Name = name
	}
	var names []string
	switch next.Mode.Type() {
	case 0:
		next.Size = stat.Size
	case fs.ModeSymlink:
		next.Link, err = nofollow.ReadLink(dir, name)
	case fs.ModeDir:
		if dir, err = nofollow.OpenDir(dir, name); err == nil {
			defer unix.Close(dir)
			names, err = nofollow.List(dir)
		}
	default:
		s.Skipped.Add(at.Path)
		return nil
	}
	if err != nil {
		return err
	}
	in = len(s.Entries)
	s.Entries, s.paths = append(s.Entries, next), append(s.paths, at.Path)
	slices.Sort(names)
	for _, name := range names {
		stat, err := nofollow.Lstat(dir, name)
		inner := at.Child(name, nofollow.Mode(&stat).IsDir(), &stat)
		switch {
		case err != nil:
		case inner.Class == place.Forbidden:
			s.Skipped.Add(inner.Path)
		case !s.admits(top, inner):
			s.LeftOut.Add(inner.Path)
		case len(inner.Path)-len(top.Path) > maxPath:
			err = unix.ENAMETOOLONG
		default:
			err = s.add(top, inner, in, dir, name, &stat)
		}
		if err != nil && !nofollow.IsGone(err) {
			s.Problems.Add(fmt.Sprintf("%s (%v)", inner.Path, err))
		}
	}
	return nil
}

// Send sends what the other end wants, and returns what that made of it.
func (s *Sources) Send(conn *Conn) (api.Copied, error) {
	root, err := nofollow.Reach("/")
	if err != nil {
		return api.Copied{}, err
	}
	defer unix.Close(root)
	cursor := nofollow.Cursor{Root: root, NamesOnly: true}
	defer cursor.Close()
	open := func(i int) (*nofollow.File, error) { return cursor.OpenFile(s.paths[i][1:]) }

	conn.Send(message{Listing: &s.listing})
	wanted, err := s.hearVerdict(conn, open)
	if err != nil {
		return api.Copied{}, err
	}
	sender := transfer.NewSender(conn, &s.Done)
	for i, file := range s.Entries {
		if wanted[i] && file.Mode.IsRegular() && err == nil {
			err = sender.Send(transfer.Outgoing{Size: file.Size, Open: func() (*nofollow.File, error) { return open(i) }, Hashed: checkSteady, Latest: true})
		}
	}
	if err == nil {
		err = sender.Finish()
	}
	if err != nil {
		return api.Copied{}, err
	}
	return conn.Await(func(m message) *api.Copied { return m.Outcome })
}

func (s *Sources) hearVerdict(conn *Conn, open func(int) (*nofollow.File, error)) (wanted []bool, err error) {
	heard, err := conn.Await(func(m message) *verdict { return m.Verdict })
	if err != nil {
		return nil, err
	} else if len(heard.Wanted) != len(s.Entries) || !inOrder(heard.Held, len(s.Entries)) {
		return nil, transfer.ErrMalformed
	}
	for i, file := range s.Entries {
		if heard.Wanted[i] {
			s.Total.Add(file.Size)
		}
	}
	if len(heard.Held) == 0 {
		return heard.Wanted, nil
	}
	var same kept
	for _, theirs := range heard.Held {
		if own := hashAndClose(open(theirs.Entry)); own != "" && own == theirs.Hash {
			same.Entries, heard.Wanted[theirs.Entry] = append(same.Entries, theirs.Entry), false
			s.Done.Add(s.Entries[theirs.Entry].Size)
		}
	}
	conn.Send(message{Kept: &same})
	return heard.Wanted, nil
}

// inOrder reports whether each names a later entry than the last, so that none is hashed twice.
func inOrder(all []held, entries int) bool {
	for _, each := range slices.Backward(all) {
		if each.Entry < 0 || each.Entry >= entries {
			return false
		}
		entries = each.Entry
	}
	return true
}

// checkSteady withdraws a file that was rewritten as it was read. A log that has only grown passes.
func checkSteady(file *nofollow.File, sent transfer.Hash) error {
	// The size is asked for after the read, so that a file that has just grown is not taken for one of /proc.
	var beyond int
	if file.Opened.Size == 0 {
		beyond, _ = file.ReadAt(make([]byte, 1), 0)
	}
	now, err := file.Stat()
	if err == nil && beyond > 0 && now.Size == 0 {
		return errors.New("it does not tell its size, so use cat")
	} else if err == nil && now.Ctim != file.Opened.Ctim && hashOf(file) != string(sent[:]) {
		return transfer.ErrMismatch
	}
	return err
}

// hashOf covers as much as the file held when it was opened. It gives "" if that cannot be read.
func hashOf(file *nofollow.File) string {
	sum := sha256.New()
	if _, err := io.Copy(sum, io.NewSectionReader(file, 0, file.Opened.Size)); err != nil {
		return ""
	}
	return string(sum.Sum(nil))
}

func hashAndClose(file *nofollow.File, err error) string {
	if err != nil {
		return ""
	}
	defer file.Close()
	return hashOf(file)
}

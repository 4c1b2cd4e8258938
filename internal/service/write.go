package service

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"sync"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"ibeji/internal/api"
	"ibeji/internal/gate"
	"ibeji/internal/host"
	"ibeji/internal/nofollow"
	"ibeji/internal/op"
	"ibeji/internal/paths"
	"ibeji/internal/place"
	"ibeji/internal/text"
)

const (
	// maxEdited bounds a file that is edited, which is done in memory.
	maxEdited = 64 << 20
	// quoted is how much of an edit's text its prompt shows.
	quoted = 64 << 10
)

// fileWriter writes and edits single files.
type fileWriter struct {
	Files
	// mu keeps two edits, which agents send side by side, from undoing one another.
	mu sync.Mutex
}

func changeAction(summary string, at place.Place) (action gate.Action, err error) {
	action.Summary = summary
	if action.Needs, err = at.Needs(api.CanWrite); at.Class == place.Private {
		action.AddDetail("private", at.Path)
	} else if !at.InGit() {
		action.Folder = at.Folder().ForRule()
	}
	return action, err
}

func (w *fileWriter) planWrite(request api.WriteRequest) (op.Plan[api.Written], error) {
	at := w.Places.Find(string(request.Path))
	written := api.Written{Path: api.Raw(at.Path), Size: len(request.Content)}
	action, err := changeAction(fmt.Sprintf("write %s to %s", text.Size(int64(written.Size)), at.Path), at)
	// What it replaces is known only once its space has caught up, and is asked about then.
	return op.Plan[api.Written]{Action: gate.Action{Needs: action.Needs, Standing: true}, Do: func(ctx context.Context, call op.Call) (api.Written, error) {
		if strings.HasSuffix(string(request.Path), "/") {
			return written, api.Errorf(api.Usage, "%s names a folder", request.Path).Hintf("give the path of a file in it, and the folder is made too")
		}
		if err := call.Fits(at.Path, int64(written.Size)); err != nil {
			return written, err
		}
		w.catchUp(ctx, call, request.PathRequest, at)
		replaces := "nothing"
		if stat, missing := at.Stat(); missing == nil {
			replaces, written.Replaced = fmt.Sprintf("%s (%s)", at.Path, text.Size(stat.Size)), 1
		}
		action.AddDetail("replaces", replaces)
		if _, err := call.Admit(action); err != nil {
			return written, err
		}
		defer w.catchUp(ctx, call, request.PathRequest, at)
		w.mu.Lock()
		defer w.mu.Unlock()
		return written, at.Explain(w.put(at, string(request.Content), written.Replaced > 0))
	}}, err
}

func (w *fileWriter) planEdit(request api.EditRequest) (op.Plan[api.Written], error) {
	at := w.Places.Find(string(request.Path))
	action, err := changeAction("edit "+at.Path, at)
	action.Needs = append(action.Needs, api.CanRead)
	if action.Diff = text.Shorten(text.Diff(request.Old, request.New), quoted); request.All {
		action.AddDetail("where", "in every place that has that text")
	}
	do := func(ctx context.Context, call op.Call) (api.Written, error) {
		w.catchUp(ctx, call, request.PathRequest, at)
		defer w.catchUp(ctx, call, request.PathRequest, at)
		w.mu.Lock()
		defer w.mu.Unlock()
		content, count, err := w.edited(at, request)
		if err == nil {
			err = call.Fits(at.Path, int64(len(content)))
		}
		if err == nil {
			err = w.put(at, content, true)
		}
		return api.Written{Path: api.Raw(at.Path), Size: len(content), Replaced: count}, at.Explain(err)
	}
	if at.Class != place.Open {
		return op.Plan[api.Written]{Action: action, Do: do}, err
	}
	// Nobody is asked about an edit that could only fail, where telling so takes no more than reading.
	look, _ := readAction("read", false, at)
	return op.Plan[api.Written]{Action: look, Do: func(ctx context.Context, call op.Call) (api.Written, error) {
		w.catchUp(ctx, call, request.PathRequest, at)
		_, _, err := w.edited(at, request)
		if err == nil {
			_, err = call.Admit(action)
		}
		if err != nil {
			return api.Written{}, at.Explain(err)
		}
		return do(ctx, call)
	}}, err
}

func (w *fileWriter) edited(at place.Place, request api.EditRequest) (string, int, error) {
	var content []byte
	_, err := w.regular(at)
	if err == nil {
		err = at.In(func(dir int, name string) (err error) {
			content, err = nofollow.ReadFile(dir, name, maxEdited)
			return err
		})
	}
	if errors.Is(err, unix.EFBIG) {
		return "", 0, errTooLargeToEdit
	} else if err != nil {
		return "", 0, err
	}
	return replaceText(string(content), request)
}

var errTooLargeToEdit = &api.Error{Code: api.Usage, Message: "a file of more than 64 MiB cannot be edited", Hint: "use a command, such as sed"}

// replaceText keeps to the file's line endings, which the asker may not have seen.
func replaceText(content string, edit api.EditRequest) (string, int, error) {
	if crlf := strings.Count(content, "\r\n"); crlf > 0 && (crlf == strings.Count(content, "\n") || !strings.Contains(content, edit.Old)) {
		asCRLF := strings.NewReplacer("\r\n", "\r\n", "\n", "\r\n")
		// Texts that differ only in their line endings are meant to change those.
		if from, to := asCRLF.Replace(edit.Old), asCRLF.Replace(edit.New); from != to {
			edit.Old, edit.New = from, to
		}
	}
	switch count := strings.Count(content, edit.Old); {
	case edit.Old == "":
		return "", 0, api.Errorf(api.Usage, "the text to replace is empty").Hintf("give some of the file's text, or write the whole file")
	case count == 0 && !utf8.ValidString(content):
		return "", 0, api.Errorf(api.NotFound, "the text to replace is not in the file, which is not UTF-8, so nothing was changed").Hintf("convert it with iconv, or edit it with a command")
	case count == 0:
		return "", 0, api.Errorf(api.NotFound, "the text to replace is not in the file, so nothing was changed").Hintf("read the file again, and give the text exactly, spaces and all")
	case !edit.All && strings.Index(content, edit.Old) != strings.LastIndex(content, edit.Old):
		return "", 0, api.Errorf(api.Usage, "the text to replace is in the file %d times, so nothing was changed", max(count, 2)).Hintf("give more of the text around it, or ask to replace all")
	case len(content)+count*(len(edit.New)-len(edit.Old)) > maxEdited:
		return "", 0, errTooLargeToEdit
	default:
		return strings.ReplaceAll(content, edit.Old, edit.New), count, nil
	}
}

// put has the file appear whole or not at all. One that it replaces keeps its mode.
func (w *fileWriter) put(at place.Place, content string, mayReplace bool) error {
	stat, missing := w.regular(at)
	if missing != nil && !errors.Is(missing, fs.ErrNotExist) {
		return missing
	} else if err := makeFolders(at); err != nil {
		return err
	}
	return at.In(func(dir int, name string) error {
		staged, perm := paths.Staging+"-"+api.NewID(), uint32(0o666)
		if missing == nil {
			if perm = 0o600; unix.Faccessat(dir, name, unix.W_OK, 0) != nil {
				return unix.EACCES
			}
		}
		err := nofollow.Create(dir, staged, []byte(content), perm, func(file nofollow.Fd) error {
			if missing == nil {
				_ = unix.Fchmod(int(file), uint32(nofollow.Mode(&stat).Perm()))
			}
			return host.FlushAhead(int(file))
		})
		if err != nil {
			return err
		}
		defer unix.Unlinkat(dir, staged, 0) //nolint:errcheck // It is gone, unless the move has failed.
		if mayReplace {
			return unix.Renameat(dir, staged, dir, name)
		}
		return host.MoveIfFree(dir, staged, dir, name)
	})
}

func makeFolders(at place.Place) error {
	err := at.In(func(int, string) error { return nil })
	if !errors.Is(err, fs.ErrNotExist) || at.Err != nil {
		return err
	}
	at.Path = filepath.Dir(at.Path)
	if err := makeFolders(at); err != nil {
		return err
	}
	return at.In(func(dir int, name string) error { return unix.Mkdirat(dir, name, 0o777) })
}

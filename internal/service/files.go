package service

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"ibeji/internal/api"
	"ibeji/internal/gate"
	"ibeji/internal/nofollow"
	"ibeji/internal/op"
	"ibeji/internal/place"
	"ibeji/internal/search"
	"ibeji/internal/sftpd"
)

// listedAtOnce keeps an event of a listing far below the size of a frame.
const listedAtOnce = 256

// Files lists, reads and searches this machine's files, and serves SFTP.
type Files struct {
	Places *place.Map
}

// Register adds the operations to a table.
func (f Files) Register(table *op.Table) {
	op.Gated(table, api.List, f.reading("list", f.list))
	op.Gated(table, api.Read, f.reading("read", f.read))
	op.Gated(table, api.Search, f.planSearch)
	op.Gated(table, api.SFTP, func(api.None) (op.Plan[api.None], error) {
		action := gate.Action{Needs: []api.Capability{api.CanRead}, Summary: "list and read open files, for as long as an SFTP session lasts"}
		return op.Plan[api.None]{Action: action, Do: func(ctx context.Context, call op.Call) (api.None, error) {
			return api.None{}, sftpd.Serve(ctx, call, f.Places)
		}}, nil
	})
}

// readAction says all that reading some places grants. withPrivate takes in the private files under them.
func readAction(verb string, withPrivate bool, places ...place.Place) (gate.Action, error) {
	action := gate.Action{Needs: []api.Capability{api.CanRead}}
	var names []string
	for _, each := range places {
		if _, err := each.Needs(api.CanRead); err != nil {
			return action, err
		}
		if names = append(names, each.Path); each.Class == place.Private {
			action.AddDetail("private", each.Path)
		}
	}
	if action.Summary = verb + " " + strings.Join(names, ", "); withPrivate {
		action.AddDetail("private", "every private file in it too")
	}
	if len(action.Details) > 0 {
		action.Needs = append(action.Needs, api.CanPrivate)
	} else if len(places) == 1 {
		action.Folder = places[0].Folder().ForRule()
	}
	return action, nil
}

func (f Files) reading(verb string, do func(context.Context, op.Call, place.Place) error) func(api.PathRequest) (op.Plan[api.None], error) {
	return func(request api.PathRequest) (op.Plan[api.None], error) {
		at := f.Places.Find(string(request.Path))
		action, err := readAction(verb, false, at)
		return op.Plan[api.None]{Action: action, Do: func(ctx context.Context, call op.Call) (api.None, error) {
			return api.None{}, at.Explain(do(ctx, call, at))
		}}, err
	}
}

func (f Files) list(ctx context.Context, call op.Call, at place.Place) error {
	dir, err := at.Open(unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if errors.Is(err, unix.ENOTDIR) {
		stat, err := at.Stat()
		if err != nil {
			return err
		}
		return call.Emit([]api.FileInfo{describeFile(at, &stat)})
	} else if err != nil {
		return err
	}
	defer dir.Close()
	names, err := nofollow.List(int(dir))
	if err != nil {
		return err
	}
	slices.Sort(names)
	for some := range slices.Chunk(names, listedAtOnce) {
		infos := make([]api.FileInfo, 0, len(some))
		for _, name := range some {
			stat, err := nofollow.Lstat(int(dir), name)
			if nofollow.IsGone(err) {
				continue
			} else if err != nil {
				return err
			}
			info := describeFile(at.Child(name, nofollow.Mode(&stat).IsDir(), &stat), &stat)
			if info.Type == "link" {
				target, _ := nofollow.ReadLink(int(dir), name)
				info.Target = api.Raw(target)
			}
			infos = append(infos, info)
		}
		if err := errors.Join(context.Cause(ctx), call.Emit(infos)); err != nil {
			return err
		}
	}
	return nil
}

func describeFile(at place.Place, stat *unix.Stat_t) api.FileInfo {
	mode := nofollow.Mode(stat)
	info := api.FileInfo{Name: api.Raw(filepath.Base(at.Path)), Size: stat.Size, Modified: time.Unix(stat.Mtim.Unix()), Private: at.Class != place.Open}
	letter := "?"
	switch info.Type = "special"; mode.Type() {
	case 0:
		info.Type, letter = "file", "-"
	case fs.ModeDir:
		info.Type, letter = "dir", "d"
	case fs.ModeSymlink:
		info.Type, letter = "link", "l"
	}
	info.Mode = letter + mode.Perm().String()[1:]
	return info
}

func (f Files) read(ctx context.Context, call op.Call, at place.Place) error {
	stat, err := at.Stat()
	switch mode := nofollow.Mode(&stat); {
	case err != nil:
		return err
	case mode.IsDir():
		return api.Errorf(api.Usage, "%s on %s is a folder", at.Path, f.Places.Machine).Hintf("list it with `ibeji ls`")
	case !mode.IsRegular():
		return api.Errorf(api.Usage, "%s on %s is a socket, FIFO or device", at.Path, f.Places.Machine).Hintf("read it with `ibeji run -- cat`")
	}
	fd, err := at.Open(unix.O_RDONLY, 0)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), at.Path)
	defer file.Close()
	defer context.AfterFunc(ctx, func() { file.Close() })()
	// Hidden behind a plain Reader, the file cannot choose a smaller buffer.
	if _, err = io.CopyBuffer(call.Stdout, struct{ io.Reader }{file}, make([]byte, api.ChunkSize)); ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (f Files) planSearch(request api.SearchRequest) (op.Plan[api.Searched], error) {
	at := f.Places.Find(string(request.Path))
	action, err := readAction("search", request.Private, at)
	query, malformed := search.Compile(request)
	return op.Plan[api.Searched]{Action: action, Do: func(ctx context.Context, call op.Call) (api.Searched, error) {
		found, err := query.Run(ctx, at, f.Places.Spaces(), call.Stdout)
		return found, at.Explain(err)
	}}, errors.Join(err, malformed)
}

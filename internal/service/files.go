package service

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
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
	"ibeji/internal/space"
)

// listedAtOnce keeps an event of a listing far below the size of a frame.
const listedAtOnce = 256

// Files lists, reads, writes and searches this machine's files, and serves SFTP.
type Files struct {
	Places *place.Map
	Spaces *space.Manager
}

// catchUp only remarks on a failure: files can still be read and mended while their space is stuck.
func (f Files) catchUp(ctx context.Context, call op.Call, request api.PathRequest, at place.Place) {
	const longest = 10 * time.Second
	if within := f.Spaces.Holding(at.Path); request.InSync && within != nil && call.Who.Guest() == "" {
		ctx, cancel := context.WithTimeoutCause(ctx, longest, fmt.Errorf("%s is still syncing", within.Name))
		defer cancel()
		if err := within.Barrier(ctx, space.Wait{AllowConflicts: true}); err != nil {
			call.Noticef("%v, so the two machines may differ here", err)
		}
	}
}

// Register adds the operations to a table.
func (f Files) Register(table *op.Table) {
	table.Gated(api.List, func(request api.PathRequest) (op.Plan[api.None], error) {
		return f.reading("list", request, func(ctx context.Context, call op.Call, at place.Place) (api.None, error) {
			return api.None{}, f.list(ctx, call, at)
		})
	})
	table.Gated(api.Read, func(request api.ReadRequest) (op.Plan[api.Extent], error) {
		return f.reading("read", request.PathRequest, func(ctx context.Context, call op.Call, at place.Place) (api.Extent, error) {
			return f.read(ctx, call, at, request)
		})
	})
	writer := &fileWriter{Files: f}
	table.Gated(api.Write, writer.planWrite)
	table.Gated(api.Edit, writer.planEdit)
	table.Gated(api.Search, f.planSearch)
	table.Gated(api.SFTP, func(api.None) (op.Plan[api.None], error) {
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

func (f Files) reading[Reply any](verb string, request api.PathRequest, do func(context.Context, op.Call, place.Place) (Reply, error)) (op.Plan[Reply], error) {
	at := f.Places.Find(string(request.Path))
	action, err := readAction(verb, false, at)
	return op.Plan[Reply]{Action: action, Do: func(ctx context.Context, call op.Call) (Reply, error) {
		f.catchUp(ctx, call, request, at)
		reply, err := do(ctx, call, at)
		return reply, at.Explain(err)
	}}, err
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

// regular describes a place that has to be a file.
func (f Files) regular(at place.Place) (unix.Stat_t, error) {
	stat, err := at.Stat()
	switch mode := nofollow.Mode(&stat); {
	case err != nil:
	case mode.IsDir():
		err = api.Errorf(api.Usage, "%s on %s is a folder", at.Path, f.Places.Machine).Hintf("list it with `ibeji ls`")
	case !mode.IsRegular():
		err = api.Errorf(api.Usage, "%s on %s is a socket, FIFO or device", at.Path, f.Places.Machine).Hintf("use a command, through `ibeji run`")
	}
	return stat, err
}

func (f Files) read(ctx context.Context, call op.Call, at place.Place, request api.ReadRequest) (api.Extent, error) {
	stat, err := f.regular(at)
	if err != nil {
		return api.Extent{}, err
	}
	fd, err := at.Open(unix.O_RDONLY, 0)
	if err != nil {
		return api.Extent{}, err
	}
	file := os.NewFile(uintptr(fd), at.Path)
	defer file.Close()
	defer context.AfterFunc(ctx, func() { file.Close() })()
	extent := api.Extent{Offset: request.Offset, Size: stat.Size}
	if extent.Offset < 0 {
		extent.Offset = max(stat.Size+extent.Offset, 0)
	}
	if extent.Offset > 0 {
		if _, err := file.Seek(extent.Offset, io.SeekStart); err != nil {
			return extent, err
		}
	}
	source := bufio.NewReaderSize(file, api.ChunkSize)
	extent.Offset += skipLines(source, request.Line-1)
	if _, err = io.CopyBuffer(call.Stdout, io.LimitReader(source, cmp.Or(request.Limit, math.MaxInt64)), make([]byte, api.ChunkSize)); ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return extent, err
}

// skipLines returns how many bytes that took. A failure shows again in the next read.
func skipLines(source *bufio.Reader, lines int) (skipped int64) {
	for lines > 0 {
		line, err := source.ReadSlice('\n')
		if skipped += int64(len(line)); err == nil {
			lines--
		} else if !errors.Is(err, bufio.ErrBufferFull) {
			break
		}
	}
	return skipped
}

func (f Files) planSearch(request api.SearchRequest) (op.Plan[api.Searched], error) {
	at := f.Places.Find(string(request.Path))
	action, err := readAction("search", request.Private, at)
	query, malformed := search.Compile(request)
	return op.Plan[api.Searched]{Action: action, Do: func(ctx context.Context, call op.Call) (api.Searched, error) {
		f.catchUp(ctx, call, request.PathRequest, at)
		found, err := query.Run(ctx, at, f.Places.Spaces(), call.Stdout)
		return found, at.Explain(err)
	}}, errors.Join(err, malformed)
}

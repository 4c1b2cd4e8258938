package mcp

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"ibeji/internal/api"
	"ibeji/internal/paths"
	"ibeji/internal/text"
)

// maxPicture is what models take, once it has grown by a third in base64.
const maxPicture = 3_500_000

func (s *server) addFileTools() {
	addTool(s, "list_remote_dir", reads, "List a folder on the twin.", (*call).list)
	addTool(s, "read_remote_file", reads, "Read a page of a file on the twin, or see a PNG, JPEG, GIF or WebP picture.", (*call).read)
	addTool(s, "search_remote_files", reads,
		"Search the files in a folder on the twin, as ripgrep does: hidden, ignored and binary files are passed over.", (*call).search)
	addTool(s, "write_remote_file", overwrites,
		"Make or replace a text file on the twin, with its folders. In a space, write the file here instead.", (*call).write)
	addTool(s, "edit_remote_file", changes, "Replace an exact string in a file on the twin. It has to be there just once, unless replace_all is set.", (*call).edit)
	addTool(s, "copy_files", changes,
		"Copy a file or folder of any size to or from the twin, as cp -r does. Private files, such as .env, stay behind.", (*call).copy)
}

// spaceHere returns the space that the server was started in, and the twin's copy of that folder.
func (c *call) spaceHere(spaces []api.Space) (space api.Space, twinFolder string, found bool) {
	for _, space := range spaces {
		if relative, within := paths.Relative(c.Folder, string(space.Path)); within && strings.EqualFold(cmp.Or(c.client.Device, space.Twin), space.Twin) {
			return space, filepath.Join(string(space.TwinPath), relative), true
		}
	}
	return api.Space{}, "", false
}

// remote reads a path on the twin as `run` reads its --cwd.
func (c *call) remote(ctx context.Context, given string) (api.PathRequest, error) {
	device, path := api.RemotePath(given, c.Home)
	if err := c.aim(ctx, device); err != nil || filepath.IsAbs(path) || paths.NamesHome(path) {
		return api.PathRequest{Path: api.Raw(path), InSync: true}, err
	}
	spaces, err := api.Spaces.Call(ctx, c.client, api.SpacesRequest{})
	_, start, _ := c.spaceHere(spaces)
	return api.PathRequest{Path: api.Raw(cmp.Or(start, "~") + "/" + path), InSync: true}, err
}

type listArguments struct {
	Path   string `json:"path,omitempty"`
	Offset int    `json:"offset,omitempty" jsonschema:"Entries to skip"`
	on
}

func (c *call) list(ctx context.Context, arguments listArguments) error {
	request, err := c.remote(ctx, arguments.Path)
	if err != nil {
		return err
	}
	var lines []string
	total, skipped := 0, max(arguments.Offset, 0)
	if _, err := api.List.Stream(ctx, c.client, request, api.Streams{Event: api.OnEvent(func(files []api.FileInfo) error {
		for _, file := range files {
			if total++; total > skipped && len(lines) < pageSize {
				lines = append(lines, describeFile(file))
			}
		}
		return nil
	})}); err != nil {
		return err
	}
	joined, count := fitLines(lines)
	if next := skipped + count; next < total {
		joined += fmt.Sprintf("\n[%d more: call again with offset %d]", total-next, next)
	}
	c.say("%s", cmp.Or(joined, "no entries"))
	return nil
}

func describeFile(file api.FileInfo) string {
	line := string(file.Name)
	switch file.Type {
	case "dir":
		line += "/"
	case "link":
		line += " -> " + string(file.Target)
	case "file":
		line += "\t" + text.Size(file.Size)
	}
	if file.Private {
		line += "\t(private)"
	}
	return line
}

type readArguments struct {
	Path   string `json:"path"`
	Line   int    `json:"line,omitempty" jsonschema:"Start at this line, unless offset is given"`
	Offset int64  `json:"offset,omitempty" jsonschema:"Start at this byte; if negative, that far from the end"`
	Base64 bool   `json:"base64,omitempty" jsonschema:"Get the exact bytes"`
	on
}

func (c *call) read(ctx context.Context, arguments readArguments) error {
	path, err := c.remote(ctx, arguments.Path)
	if err != nil {
		return err
	}
	request := api.ReadRequest{PathRequest: path, Offset: arguments.Offset, Limit: pageSize + 1}
	if arguments.Offset == 0 {
		request.Line = arguments.Line
	}
	if slices.Contains([]string{".png", ".jpg", ".jpeg", ".gif", ".webp"}, strings.ToLower(filepath.Ext(arguments.Path))) && !arguments.Base64 {
		request.Limit = maxPicture
	}
	var content bytes.Buffer
	extent, err := api.Read.Stream(ctx, c.client, request, api.Streams{Stdout: &content})
	if err != nil {
		return err
	}
	data := content.Bytes()
	kind := http.DetectContentType(data)
	isPicture := slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, kind)
	if isPicture && extent.Offset == 0 && !arguments.Base64 {
		return c.showPicture(ctx, request, data, extent.Size)
	}
	shown, remarks := showFile(data, extent, arguments.Base64)
	// Apart from the remarks, so that pages can be joined.
	if shown != "" {
		c.say("%s", shown)
	}
	if len(remarks) > 0 {
		c.say("[%s]", strings.Join(remarks, "; "))
	}
	return nil
}

// showPicture is given as much of it as has been read.
func (c *call) showPicture(ctx context.Context, request api.ReadRequest, start []byte, size int64) error {
	kind, picture := http.DetectContentType(start), bytes.NewBuffer(start)
	if size > maxPicture {
		c.say("[a picture (%s) of %s, and only those up to %s are shown: make a smaller one with a command]", kind, text.Size(size), text.Size(maxPicture))
		return nil
	} else if int64(len(start)) < size {
		request.Offset, request.Limit = int64(len(start)), size-int64(len(start))
		if _, err := api.Read.Stream(ctx, c.client, request, api.Streams{Stdout: picture}); err != nil {
			return err
		}
	}
	c.content = append(c.content, &sdk.ImageContent{Data: picture.Bytes(), MIMEType: kind})
	return nil
}

// showFile returns a page of what was read, and all that a model has to know of it.
func showFile(data []byte, extent api.Extent, exact bool) (shown string, remarks []string) {
	if len(data) == 0 {
		return "", []string{fmt.Sprintf("that is at or past the end of the file, which has %d bytes", extent.Size)}
	}
	if whole := fromCharacter(data); extent.Offset > 0 && !exact {
		data, extent.Offset = whole, extent.Offset+int64(len(data)-len(whole))
	}
	p := firstPage(data, false, pageSize)
	switch {
	case exact:
		p = page{size: min(len(data), base64.StdEncoding.DecodedLen(pageSize))}
		p.text, remarks = base64.StdEncoding.EncodeToString(data[:p.size]), []string{"in base64"}
	case p.binary > p.size/2 || strings.Contains(kindOf(data), "utf-16"):
		return "", []string{fmt.Sprintf("binary: %s, %d bytes; a command such as iconv may make text of it, copy_files fetches it, and base64 gives its bytes", kindOf(data), extent.Size)}
	case p.spelled:
		remarks = append(remarks, spelledRemark)
	}
	if p.stripped {
		remarks = append(remarks, "terminal escapes were removed")
	}
	if next := extent.Offset + int64(p.size); p.size < len(data) {
		remarks = append(remarks, fmt.Sprintf("bytes %d to %d of %d: call again with offset %[2]d for more", extent.Offset, next, max(extent.Size, next)))
	}
	return p.text, remarks
}

type searchArguments struct {
	Pattern    string `json:"pattern" jsonschema:"An RE2 regular expression"`
	Path       string `json:"path,omitempty"`
	Glob       string `json:"glob,omitempty" jsonschema:"Only such files, as *.go"`
	Literal    bool   `json:"literal,omitempty"`
	IgnoreCase bool   `json:"ignore_case,omitempty"`
	Context    int    `json:"context,omitempty" jsonschema:"Lines around each match"`
	FilesOnly  bool   `json:"files_only,omitempty"`
	Names      bool   `json:"names,omitempty" jsonschema:"Match file names, not contents"`
	All        bool   `json:"all,omitempty" jsonschema:"Hidden and ignored files too"`
	Offset     int    `json:"offset,omitempty" jsonschema:"Lines of the result to skip"`
	on
}

func (c *call) search(ctx context.Context, arguments searchArguments) error {
	// Files finish in any order, so pages can follow one another only if all matches are fetched and sorted.
	const maxMatches, width, maxContext = 5000, 300, 20
	path, err := c.remote(ctx, arguments.Path)
	if err != nil {
		return err
	}
	request := api.SearchRequest{
		PathRequest: path, Pattern: api.Raw(arguments.Pattern), Literal: arguments.Literal, IgnoreCase: arguments.IgnoreCase, Names: arguments.Names,
		FilesOnly: arguments.FilesOnly, Context: min(arguments.Context, maxContext), Hidden: arguments.All, NoIgnore: arguments.All, Limit: maxMatches, Width: width,
	}
	if arguments.Glob != "" {
		request.Globs = []string{arguments.Glob}
	}
	var matches []api.Match
	found, err := api.Search.Stream(ctx, c.client, request, api.Streams{Stdout: &api.MatchReader{Take: func(match api.Match) { matches = append(matches, match) }}})
	if err != nil {
		return err
	}
	slices.SortStableFunc(matches, func(a, b api.Match) int { return cmp.Compare(a.Path, b.Path) })
	skipped := min(max(arguments.Offset, 0), len(matches))
	var lines []string
	for _, match := range matches[skipped:min(len(matches), skipped+pageSize)] {
		lines = append(lines, describeMatch(arguments.Path, match))
	}
	joined, count := fitLines(lines)
	if found.Cut {
		joined += fmt.Sprintf("\n[these are some of more than %d matches: narrow the pattern, path or glob]", maxMatches)
	} else if count == 0 && len(matches) > 0 {
		joined = fmt.Sprintf("[that offset is past the end of the %d matches]", found.Matches)
	} else if next := skipped + count; next < len(matches) {
		joined += fmt.Sprintf("\n[%d matches in all: narrow the search, or call again with offset %d]", found.Matches, next)
	}
	c.say("%s", cmp.Or(joined, "no match"))
	c.sayPassedOver("private, so not searched", found.LeftOut)
	c.sayPassedOver("could not be searched", found.Problems)
	return nil
}

// describeMatch spells the path so that read_remote_file takes it.
func describeMatch(searched string, match api.Match) string {
	path, mark := string(match.Path), ":"
	if path == "" || searched == "" {
		path = searched + path
	} else {
		path = strings.TrimSuffix(searched, "/") + "/" + path
	}
	if match.Line == 0 {
		return path
	} else if match.Context {
		mark = "-"
	}
	line := strings.TrimSuffix(string(match.Text), "\r")
	return fmt.Sprint(path, mark, match.Line, mark, render([]byte(line)).text)
}

func (c *call) sayPassedOver(why string, some api.Some) {
	if some.Count > 0 {
		c.say("[%s: %s]", why, text.Shorten(text.Visible(some.Brief().String()), 500))
	}
}

type writeArguments struct {
	Path    string `json:"path"`
	Content string `json:"content"`
	on
}

func (c *call) write(ctx context.Context, arguments writeArguments) error {
	path, err := c.remote(ctx, arguments.Path)
	if err != nil {
		return err
	}
	written, err := api.Write.Call(ctx, c.client, api.WriteRequest{PathRequest: path, Content: api.Raw(arguments.Content)})
	if errors.Is(err, api.ErrTooLarge) {
		return api.ErrTooLarge.Hintf("write it here, and use copy_files")
	} else if err == nil {
		c.say("%s %s (%d bytes)", map[bool]string{false: "made", true: "replaced"}[written.Replaced > 0], text.Visible(string(written.Path)), written.Size)
	}
	return err
}

type editArguments struct {
	Path       string `json:"path"`
	OldString  string `json:"old_string"`
	NewString  string `json:"new_string"`
	ReplaceAll bool   `json:"replace_all,omitempty"`
	on
}

func (c *call) edit(ctx context.Context, arguments editArguments) error {
	path, err := c.remote(ctx, arguments.Path)
	if err != nil {
		return err
	}
	written, err := api.Edit.Call(ctx, c.client, api.EditRequest{PathRequest: path, Old: arguments.OldString, New: arguments.NewString, All: arguments.ReplaceAll})
	if err == nil {
		c.say("changed %s in %s", text.Counted(written.Replaced, "place"), text.Visible(string(written.Path)))
	}
	return err
}

type copyArguments struct {
	Direction  string `json:"direction" jsonschema:"upload (to the twin) or download"`
	LocalPath  string `json:"local_path"`
	RemotePath string `json:"remote_path"`
	on
}

func (c *call) copy(ctx context.Context, arguments copyArguments) error {
	if err := api.OneOf("direction", arguments.Direction, []string{"upload", "download"}); err != nil {
		return err
	}
	there, err := c.remote(ctx, arguments.RemotePath)
	if err != nil {
		return err
	}
	here := api.Raw(arguments.LocalPath)
	if !filepath.IsAbs(arguments.LocalPath) && !paths.NamesHome(arguments.LocalPath) {
		here = api.Raw(c.Folder) + "/" + here
	}
	request := api.CopyRequest{Sources: []api.Raw{here}, Destination: there.Path, Device: c.client.Device, Recursive: true, OpenHere: true}
	if request.Download = arguments.Direction == "download"; request.Download {
		request.Sources, request.Destination = []api.Raw{there.Path}, here
	}
	var progress api.Progress
	copied, err := api.Copy.Stream(ctx, c.client, request, api.Streams{Event: api.OnEvent(func(now api.Progress) error {
		progress = now
		return nil
	})})
	if errors.Is(err, errNoReply) {
		return api.Errorf(api.Deadline, "the copy is not finished: %s of %s has arrived", text.Size(progress.Done), text.Size(progress.Total)).
			Hintf("Make the same call again, and it goes on from there.")
	} else if err != nil {
		return err
	}
	c.sayLines([]string{fmt.Sprintf("copied %s (%s) to %s on %s, replacing %d",
		text.Counted(copied.Files, "file"), text.Size(copied.Bytes), strings.Join(api.Strings[string](copied.Landed), ", "), copied.Device, copied.Replaced)}, "")
	c.sayPassedOver("private, so left behind", copied.LeftOut)
	c.sayPassedOver("cannot be copied", copied.Skipped)
	return nil
}

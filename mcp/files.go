package mcp

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"ibeji/internal/api"
	"ibeji/internal/paths"
	"ibeji/internal/text"
)

func (s *server) addFileTools() {
	s.addTool("list_remote_dir", reads, "List a folder on the twin.", (*call).list)
	s.addTool("read_remote_file", reads, "Read a page of a file on the twin, or see a PNG, JPEG, GIF or WebP picture.", (*call).read)
	s.addTool("search_remote_files", reads,
		"Search the files in a folder on the twin, as ripgrep does: hidden, ignored and binary files are passed over.", (*call).search)
	s.addTool("write_remote_file", overwrites,
		"Make or replace a text file on the twin, with its folders. In a space, write the file here instead.", (*call).write)
	s.addTool("edit_remote_file", changes, "Replace an exact string in a file on the twin. It has to be there just once, unless replace_all is set.", (*call).edit)
	s.addTool("copy_files", changes,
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

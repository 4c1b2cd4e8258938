package mcp

import (
	"context"
	"errors"
	"fmt"

	"ibeji/internal/api"
	"ibeji/internal/paths"
	"ibeji/internal/text"
)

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
	} else if err != nil {
		return err
	}
	verb := "made"
	if written.Replaced > 0 {
		verb = "replaced"
	}
	c.say("%s %s (%d bytes)", verb, text.Visible(string(written.Path)), written.Size)
	return nil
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
	if arguments.LocalPath == "" || arguments.RemotePath == "" {
		return api.Errorf(api.Usage, "a copy needs both local_path and remote_path").Hintf("For the working folder, give \".\".")
	}
	there, err := c.remote(ctx, arguments.RemotePath)
	if err != nil {
		return err
	}
	here := api.Raw(arguments.LocalPath)
	if !paths.NamesHome(arguments.LocalPath) {
		if here, err = api.LocalPath(arguments.LocalPath, c.Folder); err != nil {
			return err
		}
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
		text.Counted(copied.Files, "file"), text.Size(copied.Bytes), text.List(copied.Landed, ", "), copied.Device, copied.Replaced)}, "")
	c.sayPassedOver("private, so left behind", copied.LeftOut)
	c.sayPassedOver("cannot be copied", copied.Skipped)
	return nil
}

package mcp

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"ibeji/internal/api"
	"ibeji/internal/text"
)

// maxPicture is what models take, once it has grown by a third in base64.
const maxPicture = 3_500_000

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
	// More than a page shows that the file goes on, even once the rest of a character is left off its start.
	request := api.ReadRequest{PathRequest: path, Offset: arguments.Offset, Limit: pageSize + utf8.UTFMax}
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
	if !arguments.Base64 && c.startsInCharacter(ctx, path, extent.Offset, data) {
		whole := fromCharacter(data)
		data, extent.Offset = whole, extent.Offset+int64(len(data)-len(whole))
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

// startsInCharacter looks at what comes before, since in an old encoding the same byte is a character of its own.
func (c *call) startsInCharacter(ctx context.Context, path api.PathRequest, offset int64, data []byte) bool {
	if offset == 0 || len(data) == 0 || utf8.RuneStart(data[0]) {
		return false
	}
	var before bytes.Buffer
	size := min(offset, utf8.UTFMax-1)
	_, err := api.Read.Stream(ctx, c.client, api.ReadRequest{PathRequest: path, Offset: offset - size, Limit: size}, api.Streams{Stdout: &before})
	around := append(before.Bytes(), data[:len(data)-len(fromCharacter(data))]...)
	_, last := utf8.DecodeLastRune(around)
	return err == nil && last > len(around)-before.Len()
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

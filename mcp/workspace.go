package mcp

import (
	"context"
	"net/url"
	"path/filepath"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

const rootsTime = 2 * time.Second

// workspace is the real path of the folder that the agent works in. Editors start a
// user's servers in home or at the top, and name their workspace only as a root.
//
//nolint:staticcheck // Roots are deprecated, but they are what those editors have.
func (s *server) workspace(ctx context.Context, request *sdk.CallToolRequest) string {
	home, _ := filepath.EvalSymlinks(s.Home)
	if can := request.ClientCapabilities(); s.Folder != home && s.Folder != "/" || can == nil || can.RootsV2 == nil {
		return s.Folder
	}
	ctx, cancel := context.WithTimeout(ctx, rootsTime)
	defer cancel()
	listed, err := request.Session.ListRoots(ctx, nil)
	if err != nil || len(listed.Roots) == 0 || listed.Roots[0] == nil {
		return s.Folder
	}
	if root, err := url.Parse(listed.Roots[0].URI); err == nil && root.Scheme == "file" && filepath.IsAbs(root.Path) {
		if folder, err := filepath.EvalSymlinks(root.Path); err == nil {
			return folder
		}
	}
	return s.Folder
}

package mcp

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"ibeji/internal/api"
)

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
	// After a bare DEVICE:, a slash would start from the root and not from home.
	if device, _ := api.SplitDevice(searched); path == "" || searched == "" || device != "" && searched == device+":" {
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

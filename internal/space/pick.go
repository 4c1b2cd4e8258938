package space

import (
	"path"
	"slices"

	"ibeji/internal/api"
	"ibeji/sync/plan"
)

// readings is what a path in a request can mean: from where the caller stands or, failing that, from the root.
func readings(request api.SpaceRequest, given api.Raw) []string {
	return []string{path.Join(string(request.From), string(given)), path.Clean(string(given))}
}

// pick returns the items that a request's paths name, or all if it has none.
func pick[Item any](items []Item, request api.SpaceRequest, pathsOf func(Item) []api.Raw, missing func(api.Raw) error) ([]Item, error) {
	if len(request.Paths) == 0 {
		return items, nil
	}
	wanted := make([]bool, len(items))
	wantAllIn := func(top string) (found bool) {
		for i, item := range items {
			if slices.ContainsFunc(pathsOf(item), func(own api.Raw) bool { return top == "." || plan.Within(string(own), top) }) {
				wanted[i], found = true, true
			}
		}
		return found
	}
	for _, given := range request.Paths {
		if !slices.ContainsFunc(readings(request, given), wantAllIn) {
			return nil, missing(given)
		}
	}
	picked := []Item{}
	for i, item := range items {
		if wanted[i] {
			picked = append(picked, item)
		}
	}
	return picked, nil
}

package space

import (
	"path"
	"slices"
	"strings"

	"ibeji/internal/api"
	"ibeji/sync/plan"
)

// readings is what a path in a request can mean: from where the caller stands or, failing that, from the root.
// One that starts with "." says where it starts from.
func readings(request api.SpaceRequest, given api.Raw) []string {
	fromHere := path.Join(string(request.From), string(given))
	if first, _, _ := strings.Cut(string(given), "/"); first == "." {
		return []string{fromHere}
	}
	return []string{fromHere, path.Clean(string(given))}
}

// pick returns the items that a request's paths name, or all if it has none.
func pick[Item any](items []Item, request api.SpaceRequest, pathsOf func(Item) []api.Raw, missing func(api.Raw) error) ([]Item, error) {
	if len(request.Paths) == 0 {
		return items, nil
	}
	// within has the items that are at each path, or under it.
	within := map[string][]int{}
	for i, item := range items {
		for _, own := range pathsOf(item) {
			for top := string(own); top != ""; top = plan.Parent(top) {
				within[top] = append(within[top], i)
			}
		}
		within["."] = append(within["."], i)
	}
	wanted := make([]bool, len(items))
	wantAllIn := func(top string) (found bool) {
		for _, i := range within[top] {
			wanted[i], found = true, true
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

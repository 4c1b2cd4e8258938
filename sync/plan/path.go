package plan

import (
	"maps"
	"slices"
	"strings"
)

// Split returns a path's folder and name.
func Split(path string) (dir, name string) {
	i := strings.LastIndexByte(path, '/')
	return path[:max(i, 0)], path[i+1:]
}

// Parent returns a path's folder.
func Parent(path string) string {
	dir, _ := Split(path)
	return dir
}

// Join is the reverse of Split.
func Join(dir, name string) string {
	if dir == "" {
		return name
	}
	return dir + "/" + name
}

// Within reports whether path is top, or lies under it.
func Within(path, top string) bool {
	return top == "" || strings.HasPrefix(path, top) && (len(path) == len(top) || path[len(top)] == '/')
}

// WithinAny reports whether path is one of tops, or lies under one.
func WithinAny(path string, tops map[string]bool) bool {
	for !tops[path] && path != "" {
		path = Parent(path)
	}
	return tops[path]
}

// Tops returns, in order, the paths that lie under none of the others.
func Tops(paths map[string]bool) []string {
	if paths[""] {
		return []string{""}
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(paths)), func(path string) bool { return WithinAny(Parent(path), paths) })
}

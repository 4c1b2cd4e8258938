package plan

import (
	"fmt"
	"strings"
)

const conflictMark = ".conflict-from-"

// conflictName returns where the nth version from a device is set aside:
// main.go becomes main.conflict-from-desktop.go.
func conflictName(path, device string, n int) string {
	dir, name := Split(path)
	extension := ""
	if dot := strings.LastIndexByte(name, '.'); dot > 0 && !strings.HasPrefix(name[dot:], conflictMark) {
		name, extension = name[:dot], name[dot:]
	}
	if n > 1 {
		device = fmt.Sprintf("%s-%d", device, n)
	}
	return Join(dir, name+conflictMark+device+extension)
}

// Original returns the path that a conflict copy stands beside, and whether path is one.
func Original(path string) (string, bool) {
	dir, name := Split(path)
	mark := strings.LastIndex(name, conflictMark)
	if mark < 1 {
		return path, false
	}
	extension := ""
	if dot := strings.IndexByte(name[mark+1:], '.'); dot >= 0 {
		extension = name[mark+1+dot:]
	}
	return Join(dir, name[:mark]+extension), true
}

// IsFrom reports whether a path is named as a device's version.
func IsFrom(path, device string) bool {
	_, name := Split(path)
	return strings.Contains(name, conflictMark+device)
}

// Unmarked returns a path as it would be had nothing in it been set aside.
func Unmarked(path string) string {
	if !strings.Contains(path, conflictMark) {
		return path
	}
	names := strings.Split(path, "/")
	for i := range names {
		for marked := true; marked; {
			names[i], marked = Original(names[i])
		}
	}
	return strings.Join(names, "/")
}

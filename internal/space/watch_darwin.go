//go:build cgo

package space

import "ibeji/sync/watch/hints"

var systemWatcher = hints.Open
